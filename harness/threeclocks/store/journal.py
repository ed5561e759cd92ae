"""A run's own append-only file of spans, so that it never waits for DuckDB's lock."""

import fcntl
import os
import threading
from collections import deque
from pathlib import Path
from types import TracebackType
from typing import Self
from urllib.parse import quote, unquote

from threeclocks.errors import BadInput
from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.store import folder, otlp

# Inside a text its quotes would be escaped, so only the attribute itself can match.
_NOTE = f'"{names.ERROR_TYPE}","value":{{"stringValue":"{names.UNFINISHED}"}}'.encode()


class Journal:
    """A run's file of spans. While it is open it is locked, which shows that the run is live."""

    def __init__(self, db: Path, run_id: str) -> None:
        self._db = folder.locate(db)
        self._run_id = run_id
        # A name is never used twice, so how far a fold has read in it stays true.
        name = f"{quote(run_id, safe='')}.{os.urandom(6).hex()}.jsonl"
        self.path = folder.journals(self._db) / name
        self._added: deque[bytes] = deque()
        self._unwritten = bytearray()
        self._writing = threading.Lock()
        self._descriptor = -1

    def __enter__(self) -> Self:
        folder.check_writable(self._db)
        try:
            self._create()
        except OSError as error:
            self._close()
            raise folder.unwritable(self._db, error.strerror) from None
        of_this_run = (path for path in paths(self._db) if run_of(path) == self._run_id)
        if any(path != self.path and is_live(path) for path in of_this_run):
            self.path.unlink()
            self._close()
            raise running_elsewhere(self._run_id)
        return self

    def _create(self) -> None:
        folder.prepare(self._db)
        # It gets its name only once it is locked: a fold removes a journal that nobody holds.
        unnamed = self.path.with_suffix(".new")
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
        self._descriptor = os.open(unnamed, flags, 0o600)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            os.write(self._descriptor, b"\n")  # a full disk shows here, before anything is spent
            os.ftruncate(self._descriptor, 0)
            unnamed.rename(self.path)
        finally:
            unnamed.unlink(missing_ok=True)
        folder.sync(self.path.parent)

    def add(self, span: Span) -> None:
        """Keeps the span in memory until the next `flush`."""
        self._added.append(otlp.encode(span))

    def flush(self) -> None:
        """Hands what was added to the OS. After an OSError the next flush goes on from there."""
        with self._writing:
            while self._added:
                self._unwritten += self._added.popleft()
            while self._unwritten:
                del self._unwritten[: os.write(self._descriptor, self._unwritten)]

    def sync(self) -> None:
        """Flushes, and waits for the disk. It may be called from another thread."""
        self.flush()
        os.fsync(self._descriptor)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.sync()
        finally:
            self._close()

    def _close(self) -> None:
        with self._writing:
            if self._descriptor >= 0:
                os.close(self._descriptor)
            self._descriptor = -1


def running_elsewhere(run_id: str) -> BadInput:
    """The error for a run whose journal another process holds."""
    return BadInput(f"Run {run_id} is running in another process. Let it end, or stop it first.")


def is_note(line: bytes) -> bool:
    """Whether a journal's line notes a request ahead of its sending. A later line replaces it."""
    return _NOTE in line


def paths(db: Path) -> list[Path]:
    """The database's journals."""
    return sorted(folder.journals(db).glob("*.*.jsonl"))


def run_of(path: Path) -> str:
    """The id of the run that wrote a journal."""
    return unquote(path.name.rsplit(".", 2)[0])


def is_live(path: Path) -> bool:
    """Whether a process still has the journal open to write."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def live_runs(db: Path) -> frozenset[str]:
    """The ids of the runs that are still going."""
    return frozenset(run_of(path) for path in paths(db) if is_live(path))
