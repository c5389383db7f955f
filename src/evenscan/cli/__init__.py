"""The Typer app and the entry point of the `evenscan` command.

Each command imports its implementation when it runs, so that `--help` and the other commands
start quickly. Results go to stdout, and log messages to stderr.
"""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from evenscan.cli.options import (
    AssignmentsOption,
    JsonOption,
    QuietOption,
    SourceArgument,
    SourceOption,
    VerboseOption,
    add_logging_options,
)
from evenscan.errors import UserError
from evenscan.utils.cpu_count import limit_native_threads
from evenscan.utils.garbage_collection import suspend_gc

app = typer.Typer(
    help="Train, evaluate and serve classifiers for class-imbalanced medical images. "
    "Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def declare_app_options(verbose: VerboseOption = False, quiet: QuietOption = False) -> None:
    """Accept the logging flags before the command name. `add_logging_options` applies them."""


@app.command("init")
@add_logging_options
def run_init_command(
    project_directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="The project directory. It may already exist.")
    ],
) -> None:
    """Create a project that is ready for `dvc repro`."""
    from evenscan.cli.init import init_project

    init_project(project_directory)


@app.command("use")
@add_logging_options
def run_use_command(
    recipe: Annotated[
        str, typer.Argument(help="A recipe name, such as quick, laptop, study, retrain or paper.")
    ],
    source: SourceOption = None,
    assignments: AssignmentsOption = None,
    smoke: Annotated[
        bool,
        typer.Option("--smoke", help="Use minimal data and training budgets, for a smoke test."),
    ] = False,
) -> None:
    """Write a recipe to params.yaml and estimate its runtime."""
    from evenscan.cli.use import use_recipe

    use_recipe(recipe, source, assignments or [], smoke=smoke)


@app.command("run")
@add_logging_options
def run_run_command(
    recipe: Annotated[
        str,
        typer.Option("--recipe", metavar="NAME", help="Write this recipe to params.yaml first."),
    ] = "",
    source: SourceOption = None,
) -> None:
    """Run the pipeline with `dvc repro` and print its results."""
    from evenscan.cli.run import run_pipeline

    if recipe or source:
        from evenscan.cli.use import use_recipe

        use_recipe(recipe, source)
    raise typer.Exit(run_pipeline())


@app.command("inspect")
@add_logging_options
def run_inspect_command(
    source: SourceArgument, assignments: AssignmentsOption = None, as_json: JsonOption = False
) -> None:
    """Summarize a data source without training."""
    from evenscan.cli.inspect import inspect_source

    inspect_source(source, assignments or [], as_json)


@app.command("predict")
@add_logging_options
def run_predict_command(
    input_paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Image files or directories of images.")
    ],
    model_uri: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="URI",
            help="A model directory, or an MLflow URI such as models:/NAME@champion.",
        ),
    ] = "models/champion",
    csv_path: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE.csv", help="Write the predictions to this file, not to stdout."
        ),
    ] = None,
    html_path: Annotated[
        Path | None,
        typer.Option(
            "--html", metavar="FILE.html", help="Write a gallery with heatmaps to this file."
        ),
    ] = None,
) -> None:
    """Classify images with a trained model."""
    from evenscan.cli.predict import predict_files

    raise typer.Exit(predict_files(input_paths, model_uri, csv_path, html_path))


@app.command("evaluate")
@add_logging_options
def run_evaluate_command(
    source: SourceArgument,
    model_uri: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="URI",
            help="A registered version, such as models:/NAME/3. Defaults to the champion.",
        ),
    ] = None,
    label_mappings: Annotated[
        list[str] | None,
        typer.Option(
            "--label",
            metavar="OLD=NEW",
            help="Map the source's label OLD to the model's class NEW. Repeatable.",
        ),
    ] = None,
    assignments: AssignmentsOption = None,
    other_patients: Annotated[
        bool,
        typer.Option(
            "--other-patients",
            help="Treat the source's patient IDs as unrelated to equal IDs in this project.",
        ),
    ] = False,
    external: Annotated[
        bool,
        typer.Option(
            "--external",
            help="Exclude duplicates of any image in this project, not only of training data.",
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Evaluate a registered model on another data source.

    Images that overlap with the data that the model was fitted on are excluded.
    """
    with suspend_gc():
        from evenscan.cli.evaluate import evaluate_source

    evaluate_source(
        source,
        model_uri,
        label_mappings or [],
        assignments or [],
        other_patients,
        external,
        as_json,
    )


@app.command("promote")
@add_logging_options
def run_promote_command(
    version_number: Annotated[
        int, typer.Argument(metavar="VERSION", help="The number of a registered model version.")
    ],
) -> None:
    """Make a model version the champion, or roll back to it."""
    with suspend_gc():
        from evenscan.cli.promote import promote_version

    promote_version(version_number)


@app.command("stage", hidden=True)
@add_logging_options
def run_stage_command(
    stage_name: Annotated[str, typer.Argument(metavar="NAME", help="A stage of dvc.yaml.")],
) -> None:
    """Run one pipeline stage. dvc.yaml calls this command."""
    from evenscan.cli.stage import run_dvc_stage

    run_dvc_stage(stage_name)


def main() -> None:
    """Run the app, and report errors that the user can fix without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Class names may contain characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    limit_native_threads()
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        from evenscan.cli.error_messages import describe_environment_error

        description = describe_environment_error(error)
        if description is None:
            raise
        sys.exit(f"Error: {description} Then run the same command again: completed work is kept.")
