"""Bringing the database up to date with the logs. Only files that have changed are read."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks.places import resolved
from threeclocks.store import database
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs import files, stored
from threeclocks.store.ingest.logs.conversations import (
    conversations,
    main_thread_id,
    read_conversation,
)
from threeclocks.store.ingest.logs.files import LogFile
from threeclocks.store.ingest.logs.merging import RequestMerger
from threeclocks.store.ingest.logs.pace import FitPace
from threeclocks.store.ingest.logs.selection import Selection, folder_digests
from threeclocks.store.ingest.logs.stored import FileState
from threeclocks.store.ingest.otlp.trials import Price

# A batch is written, and kept even if the command is then stopped, once it has this much.
_BATCH_CALLS = 20_000
_BATCH_CONTENT_BYTES = 50 * 10**6
_READ_AGAIN = -1  # a size that no file has, so that the next command takes the file for changed


@dataclass(frozen=True, slots=True)
class LogsWanted:
    """What to read, and what to report on."""

    places: Sequence[Path]
    since_ns: int
    project: str | None  # a folder, or the name of a project as the report shows it
    content: bool


@dataclass(frozen=True, slots=True)
class LogsRead:
    """What was found in the places that were wanted."""

    files: int  # with those that were read earlier, and may be gone
    requests: int  # of any time and project
    last_request_ns: int | None


def read(
    connection: DuckDBPyConnection,
    db: Path,
    wanted: LogsWanted,
    fit: FitPace,
    price: Price,
    on_progress: Callable[[int, int], None],
) -> LogsRead:
    """Reads what is new, and makes the run `logs` of what is wanted. Progress is in bytes."""
    states = stored.file_states(connection)
    paths = {_digests_of(path): path for path in files.candidates(wanted.places)}
    changed = _changed(paths, states, wanted.content)
    states |= changed
    place_digests = {digest(str(place)) for place in wanted.places}
    wanted_states = [
        state for state in states.values() if not place_digests.isdisjoint(state.places.split())
    ]
    thread_ids = {state.thread_id for state in wanted_states if state.thread_id}
    if not thread_ids:
        return LogsRead(files=0, requests=0, last_request_ns=None)
    folder = None if wanted.project is None else digest(str(resolved(wanted.project)))
    selection = Selection(thread_ids, wanted.since_ns, folder, wanted.project)

    requests = stored.requests(connection)
    if groups := _conversations_to_read(paths, states, changed):
        merger = RequestMerger(connection, requests, selection, fit, price, wanted.content)
        _read_all(connection, db, groups, states, merger, wanted.content, on_progress)
    issues: Counter[str] = Counter()
    for state in wanted_states:
        issues.update(json.loads(states[state.places].issues))
    with database.transaction(connection, db):
        stored.save_file_states(
            connection, [state for state in changed.values() if not state.thread_id]
        )
        stored.select(connection, requests.values(), selection)
        stored.write_runs(connection, requests.values(), issues)
    starts_ns = [
        request.start_ns for request in requests.values() if request.thread_id in thread_ids
    ]
    return LogsRead(
        files=sum(state.thread_id is not None for state in wanted_states),
        requests=len(starts_ns),
        last_request_ns=max(starts_ns, default=None),
    )


def _digests_of(path: Path) -> str:
    """The file's key among the stored states, which is `FileState.places`."""
    return f"{digest(str(path))} {folder_digests(str(path.parent))}"


def _changed(
    paths: Mapping[str, Path], states: Mapping[str, FileState], content: bool
) -> dict[str, FileState]:
    """The new state of each file that is not as it was, taken before the file is read."""
    changed = {}
    for places, path in paths.items():
        try:
            status = os.stat(path)
            before = states.get(places)
            if before and before.is_current(status, content=content):
                continue
            file = files.identified(path) if path.is_file() else None
        except FileNotFoundError:  # the agent has just deleted it
            continue
        except OSError:
            issues = json.dumps({IngestIssue.UNREADABLE_LOG: 1})
            before = states.get(places) or FileState(
                places, 0, 0, content, None, None, None, issues
            )
            changed[places] = replace(before, size_bytes=_READ_AGAIN, issues=issues)
            continue
        changed[places] = FileState(
            places=places,
            size_bytes=status.st_size,
            modified_ns=status.st_mtime_ns,
            with_content=content,
            source=file.source.name if file else None,
            thread_id=file.thread_id if file else None,
            parent_id=file.parent_id if file else None,
            issues="{}",
        )
    return changed


def _conversations_to_read(
    paths: Mapping[str, Path], states: Mapping[str, FileState], changed: Mapping[str, FileState]
) -> list[list[LogFile]]:
    """The files of each conversation in which a file has changed, the oldest first."""
    parents = {
        state.thread_id: state.parent_id
        for state in states.values()
        if state.thread_id and state.parent_id
    }
    main_ids = {
        main_thread_id(state.thread_id, parents) for state in changed.values() if state.thread_id
    }
    log_files = []
    for state in sorted(states.values(), key=lambda state: state.modified_ns):
        is_there = state.thread_id and state.places in paths
        if is_there and main_thread_id(str(state.thread_id), parents) in main_ids:
            source = files.SOURCES[str(state.source)]
            log_files.append(
                LogFile(paths[state.places], source, str(state.thread_id), state.parent_id)
            )
    return conversations(log_files, parents)


def _read_all(
    connection: DuckDBPyConnection,
    db: Path,
    groups: Sequence[Sequence[LogFile]],
    states: dict[str, FileState],
    merger: RequestMerger,
    content: bool,
    on_progress: Callable[[int, int], None],
) -> None:
    def size_bytes(group: Sequence[LogFile]) -> int:
        return sum(states[_digests_of(file.path)].size_bytes for file in group)

    total_bytes, done_bytes, written_bytes = sum(map(size_bytes, groups)), 0, 0
    batch: list[FileState] = []
    for group in groups:
        issues: defaultdict[LogFile, Counter[str]] = defaultdict(Counter)
        for work in read_conversation(group, issues, content=content):
            merger.add(work)
        done_bytes += size_bytes(group)
        for file in group:
            state = replace(states[_digests_of(file.path)], issues=json.dumps(issues[file]))
            if issues[file][IngestIssue.UNREADABLE_LOG]:
                state = replace(state, size_bytes=_READ_AGAIN)
            states[state.places] = state
            batch.append(state)
        is_full = merger.pending_calls >= _BATCH_CALLS
        holds_much_content = content and done_bytes - written_bytes >= _BATCH_CONTENT_BYTES
        if is_full or holds_much_content or group is groups[-1]:
            with database.transaction(connection, db):
                merger.write()
                stored.save_file_states(connection, batch)
            batch, written_bytes = [], done_bytes
        on_progress(done_bytes, total_bytes)
