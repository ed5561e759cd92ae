"""A private copy of a database that keeps up with its journals, for a reader that stays for hours.

The database itself is never opened, so nothing is written to it and nobody waits for its lock.
"""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks.store import database, folder, folding, journal, schema
from threeclocks.store.connection import DatabaseLocked, open_to_write, patiently
from threeclocks.store.database import Reading

# A run that is going changes the file again and again, with spans that its journal also has.
# Copying a large file each time would take time from its clocks.
_COPY_WHILE_LIVE_S = 60


@dataclass(frozen=True, slots=True)
class _JournalState:
    path: Path
    size: int
    is_live: bool


@dataclass(frozen=True, slots=True)
class _State:
    """What can be known of a database without opening it."""

    inode: int | None
    files: dict[Path, tuple[int, int]]
    journals: tuple[_JournalState, ...]


class Mirror:
    """The copy of `db`, kept in the folder `place`. Use it from one thread."""

    def __init__(self, db: Path, place: Path) -> None:
        self.db = folder.locate(db)
        self._place = place
        self._resources = ExitStack()
        self._copy: tuple[Path, DuckDBPyConnection] | None = None
        self._copied_at = 0.0
        self._held = _State(None, {}, ())

    def version(self, run_id: str | None = None) -> str:
        """A text that changes when `read` may give something new, of that run or of any."""
        state = self._state()
        journals = [
            entry for entry in state.journals if run_id in (None, journal.run_of(entry.path))
        ]
        return repr((state.inode, state.files, journals))

    def read(self) -> Reading:
        """Every span written so far. Raises DatabaseLocked if the file does not hold still."""
        database.require(self.db)
        return patiently(self._catch_up)

    def _catch_up(self) -> Reading:
        state = self._state()
        if self._copy is None or state != self._held:
            try:
                if self._copy is None or not self._can_follow(state):
                    self._copy = self._copy_again()
                path, connection = self._copy
                with suppress(FileNotFoundError):
                    folding.fold_journals(connection, self.db, into=path)
                if not all(entry.path.exists() for entry in state.journals):
                    raise DatabaseLocked  # folded by someone else, perhaps after we copied
            except BaseException:
                self._copy = None
                raise
            self._held = state
        live_runs = {journal.run_of(entry.path) for entry in state.journals if entry.is_live}
        return Reading(self._copy[1], frozenset(live_runs))

    def _copy_again(self) -> tuple[Path, DuckDBPyConnection]:
        self._resources.close()
        path = self._resources.enter_context(database.private_copy(self.db, self._place))
        connection = self._resources.enter_context(open_to_write(path))
        connection.execute("SET threads = 1")
        schema.migrate(connection, schema.version(connection, self.db))
        self._copied_at = time.monotonic()
        return path, connection

    def _can_follow(self, state: _State) -> bool:
        """Whether the journals alone bring the copy up to `state`."""
        return state.files == self._held.files and self._is_same_database(state)

    def _is_same_database(self, state: _State) -> bool:
        """Whether the file has not been replaced, and no journal has been folded and removed."""
        paths = {entry.path for entry in state.journals}
        has_every_journal = all(entry.path in paths for entry in self._held.journals)
        return has_every_journal and self._held.inode in (None, state.inode)

    def _state(self) -> _State:
        """The state to catch up with. While a run is going, a change to the file may wait."""
        journals = []
        for path in journal.paths(self.db):
            with suppress(FileNotFoundError):
                is_live = journal.is_live(path)  # asked first, as a fold does
                journals.append(_JournalState(path, path.stat().st_size, is_live))
        inode = self.db.stat().st_ino if folder.holds_data(self.db) else None
        state = _State(inode, folder.sizes_and_times(self.db), tuple(journals))
        followed = {entry.path for entry in self._held.journals}
        follows_a_run = any(entry.is_live and entry.path in followed for entry in journals)
        is_recent = time.monotonic() - self._copied_at < _COPY_WHILE_LIVE_S
        if self._copy and follows_a_run and is_recent and self._is_same_database(state):
            return _State(self._held.inode, self._held.files, state.journals)
        return state
