"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import update_wrapper
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from evenscan.cli.logging_setup import log_to_stderr, resolve_log_level

SOURCE_HELP = "Data source: a directory, a zip archive, a CSV or xlsx manifest, kaggle or phantom."

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
SourceOption = Annotated[str | None, typer.Option("--data", metavar="SOURCE", help=SOURCE_HELP)]
AssignmentsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Override a parameter by its dotted key. VALUE is YAML. Repeatable.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the complete result as JSON.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", help="Also log debug messages.")]
QuietOption = Annotated[
    bool, typer.Option("--quiet", help="Show only warnings, errors and the result.")
]


def add_logging_options(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that it accepts --verbose and --quiet, and logs to stderr.

    The flags may also precede the command name, where the app's callback declares them.
    """

    def run_command(
        *,
        context: typer.Context,
        verbose: VerboseOption = False,
        quiet: QuietOption = False,
        **arguments: Any,
    ) -> None:
        app_options = context.find_root().params
        level = resolve_log_level(
            verbose=verbose or app_options["verbose"], quiet=quiet or app_options["quiet"]
        )
        with log_to_stderr(level):
            command(**arguments)

    # Typer builds a command's options from its signature, so that must list both sets.
    command_signature = signature(command)
    added_parameters = [
        parameter
        for parameter in signature(run_command).parameters.values()
        if parameter.kind is Parameter.KEYWORD_ONLY
    ]
    update_wrapper(run_command, command)
    run_command.__signature__ = command_signature.replace(  # type: ignore[attr-defined]
        parameters=[*command_signature.parameters.values(), *added_parameters]
    )
    return run_command
