"""Writing a run's HTML page. It is not left to `emit`, since it may hold prompts and be opened."""

import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from threeclocks.cli.emit import print_notes
from threeclocks.errors import BadInput
from threeclocks.store import folder
from threeclocks.text import printable

if TYPE_CHECKING:
    from threeclocks.analysis.compare.gates import Gate


def write_page(
    run: str | None,
    db: Path,
    output: Path | None,
    *,
    content: bool,
    open_browser: bool,
    gate: "Gate | None",
    exclude: Sequence[str] = (),
) -> None:
    """Writes a run's page. With `open_browser` it always goes to a file, which is then opened."""
    from threeclocks.api.html import page_of

    run_id, html = page_of(run, db, content=content, gate=gate, exclude=exclude)
    if not open_browser:
        write_html(html, run_id, db, output, private=content)
        return
    import webbrowser

    path = _write_to_file(html, run_id, db, output, private=content)
    if not webbrowser.open(path.resolve().as_uri()):
        print_notes([f"no browser was found. Open {path} in one."])


def write_html(
    html: str, name: str, db: Path, output: Path | None, *, private: bool = False
) -> None:
    """Writes a page to `output`, to stdout if that is a pipe, or else beside the database."""
    if output or sys.stdout.isatty():
        _write_to_file(html, name, db, output, private=private)
    else:
        _write_to_stdout(html)


def save_page_beside_database(run_id: str, db: Path) -> Path:
    """Writes the whole page, and returns its path."""
    from threeclocks.api.html import report_html

    path = folder.page(folder.locate(db), run_id)
    _save(report_html(run_id, db=db), path, private=True)
    return path


def _write_to_file(html: str, name: str, db: Path, output: Path | None, *, private: bool) -> Path:
    """Writes the page to `output`, or else beside the database, and then prints where that is."""
    path = output or folder.page(folder.locate(db), name)
    _save(html, path, private=private)
    if not output:
        print(printable(str(path)))
    return path


def _write_to_stdout(html: str) -> None:
    """Writes UTF-8 bytes: in any other encoding the page's scripts would not match their hashes."""
    try:
        sys.stdout.buffer.write(html.encode())
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _cannot_write("stdout", error) from None


def _save(html: str, path: Path, *, private: bool) -> None:
    """Writes the file. A `private` one can be read by its owner alone."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600 if private else 0o666)
        with open(descriptor, "wb") as file:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                if private:
                    os.fchmod(descriptor, 0o600)  # or a file that existed would keep its mode
                file.truncate()
            file.write(html.encode())
    except OSError as error:
        raise _cannot_write(str(path), error) from None


def _cannot_write(target: str, error: OSError) -> BadInput:
    return BadInput(
        f"{target}: the page cannot be written ({error.strerror}). Give --output another file."
    )
