"""Opening DuckDB: with our settings, and with a short wait for whoever holds it."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks import disk
from threeclocks.errors import BadInput
from threeclocks.store import folder, schema

T = TypeVar("T")
WAIT_S = 2.0

_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
}
_WRITING = _SETTINGS | {
    "storage_compatibility_version": "v1.0.0",  # so that anyone's DuckDB can open the file
}


class DatabaseLocked(Exception):
    """Someone else has the database open."""


def open_to_read(db: Path) -> DuckDBPyConnection:
    return _open(db, read_only=True, settings=_SETTINGS)


def open_to_write(db: Path) -> DuckDBPyConnection:
    return _open(db, read_only=False, settings=_WRITING)


def _open(db: Path, *, read_only: bool, settings: dict[str, str]) -> DuckDBPyConnection:
    try:
        # Without the prefix DuckDB takes a name that ends in .json or .csv for a file of data.
        connection = duckdb.connect(f"duckdb:{db}", read_only=read_only, config=dict(settings))
    except duckdb.Error as error:
        # The first is another process; the others are another connection of this one.
        if any(
            message in str(error)
            for message in ("set lock on file", "different configuration", "file handle conflict")
        ):
            raise DatabaseLocked from None
        if disk.is_full(error):
            raise OSError(str(error)) from None
        if "not a valid DuckDB database" in str(error) or "sqlite" in str(error).lower():
            raise schema.foreign(db) from None
        raise BadInput(
            f"{db}: the database cannot be opened ({error}). Give --db another file."
        ) from None
    # In a notebook without ipywidgets, DuckDB has no progress bar and refuses even to turn it off.
    with suppress(duckdb.InvalidInputException):
        connection.execute("SET enable_progress_bar = false")
    return connection


def patiently(attempt: Callable[[], T]) -> T:
    """Calls `attempt`, and tries again for WAIT_S seconds while the database is locked."""
    deadline = time.monotonic() + WAIT_S
    while True:
        try:
            return attempt()
        except DatabaseLocked:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


@contextmanager
def sole_writer(db: Path) -> Iterator[None]:
    """Holds our own lock. DuckDB's covers neither threads, nor making or replacing the file."""
    folder.journals(db).mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder.journals(db) / "lock", os.O_RDWR | os.O_CREAT, 0o600)

    def lock() -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DatabaseLocked from None

    try:
        patiently(lock)
        yield
    finally:
        os.close(descriptor)
