"""Where a database and its journals lie, and keeping that place private."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB, resolved
from threeclocks.text import printable, wrapped

_MARK = "# threeclocks keeps prompts and code here, which do not belong in git.\n"


def locate(db: Path | str) -> Path:
    """The one spelling of a database's path, so that every process finds the same journals."""
    return resolved(db)


def journals(db: Path) -> Path:
    """The folder of the database's journals."""
    return db.with_name(f"{db.name}.journals")


def wal(db: Path) -> Path:
    """DuckDB's write-ahead log."""
    return db.with_name(f"{db.name}.wal")


def page(db: Path, run_id: str) -> Path:
    """Where a run's HTML goes when no file is named."""
    return db.with_name(f"{db.name}.{quote(run_id, safe='')}.html")


def holds_data(db: Path) -> bool:
    """Whether the file has anything in it. An empty one, as `mktemp` leaves, is yet to be made."""
    return os.path.isfile(db) and os.path.getsize(db) > 0


def sizes_and_times(db: Path) -> dict[Path, tuple[int, int]]:
    """The size and the time of the last change of the file and its log, where they exist."""
    by_path = {}
    for path in (db, wal(db)):
        with suppress(FileNotFoundError):
            status = path.stat()
            by_path[path] = (status.st_size, status.st_mtime_ns)
    return by_path


def is_database(path: Path) -> bool:
    """Whether `path` is a DuckDB file or, if it cannot be read, is named like one."""
    if os.path.isfile(path) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            return file.read(12)[8:] == b"DUCK"
    return path.suffix == ".duckdb"


def unwritable(db: Path, why: str | None) -> BadInput:
    """The error for a database that cannot be written."""
    return BadInput(
        f"{db}: the database cannot be written ({why}). Give --db a file in a folder that can."
    )


def open_elsewhere(db: Path) -> BadInput:
    """The error for a database that has to be written now, and that someone else holds."""
    return BadInput(f"{db}: another program has it open. Close it, and try again.")


def refuse_folder(db: Path, option: str = "--db") -> None:
    """Raises BadInput if the path that `option` gave for a database is a folder."""
    if os.path.isdir(db):
        raise BadInput(
            f"{db}: this is a folder. Give {option} a file, such as {db / DEFAULT_DB.name}."
        )


def refuse_database(output: Path) -> None:
    """Raises BadInput if the file of --output is a database."""
    if is_database(output):
        raise BadInput(f"{output}: --output would overwrite a database. Give it another file.")


def check_writable(db: Path) -> None:
    """Raises BadInput if `prepare` or a fold would fail. Creates nothing."""
    refuse_folder(db)
    if "?" in str(db):
        raise unwritable(db, "DuckDB takes a ? in a path for the start of a URL's query")
    if os.path.exists(db) and not (os.path.isfile(db) and os.access(db, os.R_OK | os.W_OK)):
        raise unwritable(db, "it is not a file that you may change")
    for wanted in (db.parent, journals(db)):
        folder = next(path for path in (wanted, *wanted.parents) if os.path.lexists(path))
        if not os.path.isdir(folder):
            raise unwritable(db, f"{folder} is not a folder")
        if not os.access(folder, os.W_OK | os.X_OK):
            raise unwritable(db, f"you may not write in {folder}")
        if len(os.fsencode(journals(db).name)) > os.pathconf(folder, "PC_NAME_MAX"):
            raise unwritable(db, "its name is too long")


def prepare(db: Path) -> None:
    """Makes the folders. One that holds other people's files is left as it is."""
    is_first = not journals(db).exists() and not holds_data(db)
    if not db.parent.exists() or _is_ours(db):
        _make_private(db.parent)
    elif is_first:
        note = (
            f"note: {printable(str(db))} will hold prompts and code. Only you can read it, but its "
            "folder is not threeclocks' own, so keep it out of git yourself."
        )
        logging.getLogger("threeclocks").warning(wrapped(note))
    _make_private(journals(db))


def _is_ours(db: Path) -> bool:
    """Whether the database's folder holds only threeclocks' files, and so may be made private."""
    ignore = db.parent / ".gitignore"
    try:
        entries = os.listdir(db.parent)
        marked = ignore.is_file() and ignore.read_bytes().startswith(_MARK.strip().encode())
    except OSError:
        return False
    others = {name for name in entries if not name.startswith(db.name) and ".duckdb" not in name}
    if marked:
        return others <= {".gitignore", "sql"}
    return not others and db.parent.name == DEFAULT_DB.parent.name and db.parent != Path.cwd()


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):  # someone else's, or a file system without modes
        folder.chmod(0o700)
    with suppress(FileExistsError), open(folder / ".gitignore", "x") as ignore:
        ignore.write(f"{_MARK}*\n")


def sync(folder: Path) -> None:
    """Makes a new name in `folder` outlast a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # not every file system can
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
