"""The database as the rest of threeclocks sees it: check it, fold into it, read from it."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.errors import BadInput
from threeclocks.store import folder, folding, journal, schema
from threeclocks.store.connection import (
    DatabaseLocked,
    open_to_read,
    open_to_write,
    patiently,
    sole_writer,
)

_WRITE_ERRORS = (
    OSError,
    duckdb.IOException,
    duckdb.TransactionException,
    duckdb.FatalException,
    duckdb.OutOfMemoryException,
)


@dataclass(frozen=True, slots=True)
class Reading:
    """A read-only connection that has every span written so far."""

    connection: DuckDBPyConnection
    live_runs: frozenset[str]
    warnings: tuple[str, ...] = ()


def check(db: Path) -> None:
    """Raises BadInput unless a run's spans could be kept in `db`. Creates nothing there."""
    db = folder.locate(db)
    folder.check_writable(db)
    if not folder.holds_data(db):
        return
    try:
        patiently(lambda: _is_current(db))
    except DatabaseLocked:
        # If it changes even while it is copied, the check is skipped: a journal does not need it.
        with (
            suppress(DatabaseLocked, OSError),
            private_copy(db) as copy,
            open_to_read(copy) as connection,
        ):
            schema.version(connection, db)


def fold(db: Path) -> bool:
    """Moves the journals into the database, and says whether that could be done now.

    A failure loses nothing: readers still see the spans, and a later command moves them.
    """
    try:
        with writing(folder.locate(db)):
            return True
    except (DatabaseLocked, *_WRITE_ERRORS):
        return False


@contextmanager
def writing(db: Path) -> Iterator[DuckDBPyConnection]:
    """The one writable connection, with the journals folded in. Raises DatabaseLocked."""
    if folder.holds_data(db):
        # Opening to write replays the log, so a file must first prove to be ours.
        patiently(lambda: _is_current(db))
    else:
        folder.prepare(db)
    with _interruptible(), sole_writer(db):
        for left_by_a_killed_writer in folder.journals(db).glob("scratch*"):
            shutil.rmtree(left_by_a_killed_writer)
        if not folder.holds_data(db):
            with scratch(db) as new:
                _create(new)
                install(new, db)
        with patiently(lambda: open_to_write(db)) as connection:
            schema.migrate(connection, schema.version(connection, db))
            # What DuckDB spills holds content too, and its cache would grow with the database.
            connection.execute(
                "SET temp_directory = ?", [str(folder.journals(db) / "scratch-spill")]
            )
            connection.execute("SET memory_limit = '512MB'")
            for path in folding.fold_journals(connection, db, into=db):
                path.unlink(missing_ok=True)
            yield connection


@contextmanager
def transaction(connection: DuckDBPyConnection, db: Path) -> Iterator[None]:
    """A transaction of the sole writer. After an error, closing the connection undoes it."""
    folding.begin(connection, db)
    yield
    connection.commit()


@contextmanager
def reading(db: Path) -> Iterator[Reading]:
    """Opens the database to read. Keep it short: nobody can fold while it is open."""
    db = folder.locate(db)
    require(db)
    live_runs = journal.live_runs(db)
    with _interruptible(), ExitStack() as stack:
        warnings: tuple[str, ...] = ()
        try:
            connection = stack.enter_context(_open_current(db))
        except (DatabaseLocked, *_WRITE_ERRORS) as error:
            why = "is open elsewhere" if isinstance(error, DatabaseLocked) else "cannot be written"
            connection = stack.enter_context(_current_copy(db))
            warnings = (f"{db.name} {why}, so this comes from a copy of it and from its journals.",)
        stack.callback(connection.interrupt)  # or closing would wait for a query left by Ctrl-C
        yield Reading(connection, live_runs, warnings)


def exists(db: Path) -> bool:
    """Whether `db` has a database or a journal to read."""
    return folder.holds_data(db) or bool(journal.paths(db))


def require(db: Path) -> None:
    """Raises BadInput unless `db` has a database or a journal to read."""
    folder.refuse_folder(db)
    try:
        if exists(db):
            return
    except OSError as error:
        raise BadInput(f"{db}: cannot be read ({error.strerror}). Give --db another.") from None
    raise BadInput(
        f"{db}: there is no database here. Make one with `threeclocks demo` or "
        "`threeclocks run FILE`, or name yours with --db."
    )


@contextmanager
def scratch(db: Path) -> Iterator[Path]:
    """A path where the sole writer can build a file, which `install` then puts in place."""
    directory = folder.journals(db) / "scratch"
    directory.mkdir(mode=0o700)
    try:
        yield directory / "new.duckdb"
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def install(new: Path, db: Path) -> None:
    """Puts the file `new` in the place of `db`, in one step."""
    new.chmod(0o600)
    new.replace(db)
    folder.sync(db.parent)


@contextmanager
def _interruptible() -> Iterator[None]:
    """Gives back the KeyboardInterrupt that DuckDB turns into a RuntimeError during a query."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _create(path: Path) -> None:
    with open_to_write(path) as connection:
        schema.migrate(connection, 0)
        connection.execute("CHECKPOINT")


def _open_current(db: Path) -> DuckDBPyConnection:
    """A connection to read with, once the database is migrated and has its journals folded in."""
    if folder.holds_data(db):
        with ExitStack() as stack:
            connection = stack.enter_context(patiently(lambda: open_to_read(db)))
            if _is_up_to_date(connection, db):
                stack.pop_all()
                return connection
    with writing(db):  # opening it to write does both
        pass
    return patiently(lambda: open_to_read(db))


def _is_current(db: Path) -> bool:
    with open_to_read(db) as connection:
        return _is_up_to_date(connection, db)


def _is_up_to_date(connection: DuckDBPyConnection, db: Path) -> bool:
    """Whether the database has the newest format, and everything in its journals."""
    if schema.version(connection, db) < len(schema.MIGRATIONS):
        return False
    return not folding.is_behind(connection, db)


@contextmanager
def _current_copy(db: Path) -> Iterator[DuckDBPyConnection]:
    """A connection to a private copy, migrated and with the journals folded in."""

    def attempt() -> tuple[ExitStack, Path]:
        with ExitStack() as stack:
            before = journal.paths(db)
            copy = stack.enter_context(private_copy(db))
            with open_to_write(copy) as connection:
                schema.migrate(connection, schema.version(connection, db))
                with suppress(FileNotFoundError):
                    folding.fold_journals(connection, db, into=copy)
            if not all(path.exists() for path in before):
                raise DatabaseLocked  # folded by someone else, perhaps after we copied
            return stack.pop_all(), copy

    try:
        stack, copy = patiently(attempt)
    except DatabaseLocked:
        raise BadInput(f"{db}: another program is writing to it. Try again shortly.") from None
    except _WRITE_ERRORS as error:
        raise BadInput(
            f"{db}: it can be neither used nor copied ({error}). Close the program that has it "
            "open, or set TMPDIR to a folder with room."
        ) from None
    with stack, open_to_read(copy) as connection:
        yield connection


@contextmanager
def private_copy(db: Path, place: Path | None = None) -> Iterator[Path]:
    """A copy under `place`. Raises DatabaseLocked if the database changed while it was copied."""
    with tempfile.TemporaryDirectory(prefix="threeclocks-", dir=place) as directory:
        copy, before = Path(directory) / db.name, folder.sizes_and_times(db)
        if folder.holds_data(db):
            # In a process of its own: closing the file in ours would drop a lock that we hold.
            done = subprocess.run(["cp", *before, directory], capture_output=True, text=True)
            if folder.sizes_and_times(db) != before:
                raise DatabaseLocked
            if done.returncode:
                raise OSError(done.stderr.strip())
            for path in Path(directory).iterdir():
                path.chmod(0o600)
        else:
            _create(copy)
        yield copy
