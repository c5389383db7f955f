"""Render the Jinja files in `templates/`, with user-supplied text escaped.

Callers name a template with a string literal, because a stage's code fingerprint finds the
templates that it depends on by that literal.
"""

import base64
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
# An underscore inside a word does not start emphasis, so it is left unescaped.
MARKDOWN_SPECIAL_CHARACTERS = re.compile(r"[\\`*\[\]<>|&$~#]|\b_|_\b")


def render_template(template_name: str, **variables: object) -> str:
    """Render a template. Values are escaped as Markdown in `.md` files, and otherwise as HTML.

    Args:
        template_name: The template's path relative to `TEMPLATE_DIRECTORY`.
        variables: The template's variables. Using an undefined one raises an exception.
    """
    is_markdown = template_name.endswith(".md")
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=not is_markdown,
        finalize=escape_markdown if is_markdown else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["percent"] = format_percent
    environment.filters["thousands"] = "{:,}".format
    environment.filters["count_of"] = format_count
    environment.filters["base64"] = encode_base64
    return environment.get_template(template_name).render(variables)


def format_percent(fraction: float) -> str:
    """Format a fraction in percent with one decimal and no percent sign: 0.929 gives "92.9"."""
    return f"{100 * fraction:.1f}"


def format_count(count: int, noun: str) -> str:
    """Format a count with a noun whose plural ends in "s": "1 epoch" or "1,200 images"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def encode_base64(content: bytes) -> str:
    """Encode `content` for a `data:` URL."""
    return base64.b64encode(content).decode()


def escape_markdown(value: object) -> str:
    """Convert `value` to text that Markdown renders literally."""
    return MARKDOWN_SPECIAL_CHARACTERS.sub(r"\\\g<0>", str(value))
