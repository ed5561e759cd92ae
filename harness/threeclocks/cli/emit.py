"""The one way in which a command's result is written."""

import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from threeclocks.cli.options import Format, check_output
from threeclocks.errors import BadInput
from threeclocks.text import WIDTH, printable, wrapped

if TYPE_CHECKING:
    from threeclocks.report.document import Document

_NARROWEST_TERMINAL = 72


def emit(
    document: "Document",
    format: str = Format.TEXT,
    output: Path | None = None,
    *,
    full: bool = False,
) -> None:
    """Writes `document` in `format`, to the file `output` or else to stdout.

    With `full`, text and Markdown show all of it at once, and not its short form.
    """
    from threeclocks.report.formats import csv, json, markdown

    if full:
        document = replace(document, short_form=None)
    match Format(format):
        case Format.TEXT:
            text = _render_for_terminal(document, is_stdout=output is None)
        case Format.MARKDOWN:
            text = markdown.render(document)
        case Format.CSV:
            text = csv.render(document)
        case Format.JSON:
            text = json.render(document)
    _write(text, output)


def is_text_on_stdout(format: str, output: Path | None) -> bool:
    """Whether a person reads the result where the command runs."""
    return format == Format.TEXT and output is None


def print_notes(notes: Iterable[str]) -> None:
    """Prints to stderr what the result itself has no place for."""
    for note in notes:
        print(wrapped(f"note: {printable(note)}"), file=sys.stderr)


def end_progress() -> None:
    """Leaves a blank line between a run's progress and its result."""
    print(file=sys.stderr)


def _render_for_terminal(document: "Document", *, is_stdout: bool) -> str:
    from threeclocks.report.formats import terminal

    if not is_stdout or not sys.stdout.isatty():
        return terminal.render(document)
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST_TERMINAL), WIDTH)
    return terminal.render(document, colour=colour, width=width)


def _write(text: str, output: Path | None) -> None:
    # It is checked a second time, since the command may have made its database at that path.
    file = check_output(output)
    try:
        if file:
            file.write_text(text, encoding="utf-8")
        else:
            encoding = sys.stdout.encoding or "utf-8"
            sys.stdout.write(text.encode(encoding, "replace").decode(encoding))
            sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(
            f"{file or 'stdout'}: the result cannot be written ({error.strerror}). "
            "Give --output another file."
        ) from None
