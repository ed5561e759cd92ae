"""Where the shipped data and the cache lie."""

import os
from pathlib import Path

from threeclocks.errors import BadInput

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds the data inside the package; a checkout holds it at the top.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent

TASKS = _DATA / "tasks"
SANDBOXES = _DATA / "sandboxes"
SQL = _DATA / "traces" / "sql"
DEFAULT_DB = Path("traces/traces.duckdb")
HOME_LOGS_DB = Path("~/.local/share/threeclocks/logs.duckdb")


def resolved(path: Path | str) -> Path:
    """A path that the user typed, made absolute, with `~` expanded and links followed."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def sandbox_names() -> list[str]:
    """The names of the bundled sandboxes."""
    return sorted(folder.name for folder in SANDBOXES.iterdir() if folder.is_dir())


def db_words(db: Path) -> list[str]:
    """What a suggested command needs, to find the same database."""
    return [] if db == DEFAULT_DB else ["--db", str(db)]


def logs_db() -> Path:
    """Where `logs` keeps its database: with the user's data, since it is about no one folder."""
    if data := os.environ.get("XDG_DATA_HOME"):
        return Path(data, "threeclocks", "logs.duckdb")
    return HOME_LOGS_DB.expanduser()


def cache(name: str) -> Path:
    """An owner-only folder for things that can be made again."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    top = Path(os.environ.get("THREECLOCKS_CACHE") or home / "threeclocks")
    try:
        top.mkdir(mode=0o700, parents=True, exist_ok=True)
        (top / name).mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"{top}: the cache folder cannot be written ({error.strerror}). "
            "Set THREECLOCKS_CACHE to a folder that can."
        ) from None
    return top / name
