"""What the database has of the logs already, and bringing that up to date."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.span import Value, trial_id_of
from threeclocks.store import tables
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.logs.selection import REST_RUN, RUN, Selection
from threeclocks.store.ingest.runs import conditions_json, start_and_end
from threeclocks.store.queries.rows import fetch_records, field_names

_OF_LOGS = f"run_id IN {(RUN, REST_RUN)}"
_RUN_NAMES = {RUN: "agents' logs", REST_RUN: "agents' logs, not selected"}


@dataclass(frozen=True, slots=True)
class FileState:
    """A row of `_store.log_files`: a file as it was when it was last read."""

    places: str  # the digests of its path and of the folders above it
    size_bytes: int
    modified_ns: int
    with_content: bool
    source: str | None  # None, as are the ids, if it is no log of an agent that we know
    thread_id: str | None
    parent_id: str | None
    issues: str  # JSON: {IngestIssue: count}

    def is_current(self, status: os.stat_result, *, content: bool) -> bool:
        """Whether the file is unchanged, and was read with its content if that is wanted now."""
        if content and not self.with_content:
            return False
        return self.size_bytes == status.st_size and self.modified_ns == status.st_mtime_ns


@dataclass(slots=True)
class StoredRequest:
    """A trial that was made from a request."""

    trace_id: str
    run_id: str
    arm: str
    task: str
    repeat: int
    start_ns: int
    thread_id: str
    folders: str
    size: int
    with_content: bool


def file_states(connection: DuckDBPyConnection) -> dict[str, FileState]:
    sql = f"SELECT {', '.join(field_names(FileState))} FROM _store.log_files"
    return {state.places: state for state in fetch_records(connection, FileState, sql)}


def save_file_states(connection: DuckDBPyConnection, states: Sequence[FileState]) -> None:
    if not states:
        return
    places = json.dumps([state.places for state in states])
    connection.execute(
        f"DELETE FROM _store.log_files WHERE places IN {tables.STRING_LIST}", [places]
    )
    tables.insert(connection, "log_files", [{"run_id": RUN, **asdict(state)} for state in states])


def requests(connection: DuckDBPyConnection) -> dict[str, StoredRequest]:
    sql = f"""
        SELECT trace_id, run_id, arm, task, repeat, start_ns, more[1] AS thread_id,
            more[2] AS folders, more[3]::BIGINT AS size, more[4]::BOOLEAN AS with_content
        FROM (
            SELECT *, json_extract_string(attributes, [
                '$."{names.LOG_THREAD}"', '$."{names.LOG_FOLDERS}"', '$."{names.LOG_SIZE}"',
                '$."{names.KEEPS_CONTENT}"']) AS more
            FROM _store.spans WHERE operation = 'trial' AND {_OF_LOGS})
        ORDER BY start_ns, trace_id"""
    return {row.trace_id: row for row in fetch_records(connection, StoredRequest, sql)}


def traces_of_calls(connection: DuckDBPyConnection) -> dict[str, str]:
    """For each stored call's id, the id of its trace."""
    sql = f"SELECT span_id, trace_id FROM _store.spans WHERE {_OF_LOGS} AND operation = 'chat'"
    return dict(connection.execute(sql).fetchall())


def tool_seconds(connection: DuckDBPyConnection) -> dict[str, list[float]]:
    """The times of each stored command or tool."""
    sql = f"""
        SELECT coalesce(command, tool), list((end_ns - start_ns) / 1e9) FROM _store.spans
        WHERE {_OF_LOGS} AND operation = 'execute_tool' GROUP BY ALL"""
    return dict(connection.execute(sql).fetchall())


def call_times(
    connection: DuckDBPyConnection,
) -> list[tuple[str | None, str | None, str | None, list[int], list[float]]]:
    """For each model, speed and tier: the output tokens and the seconds of its stored calls."""
    return connection.execute(
        f"""SELECT model, attributes ->> '$."{names.SPEED}"',
            attributes ->> '$."{names.SERVICE_TIER}"',
            list(output_tokens), list((end_ns - start_ns) / 1e9)
        FROM _store.spans
        WHERE {_OF_LOGS} AND output_tokens IS NOT NULL AND cost_is_partial IS NULL
        GROUP BY ALL"""
    ).fetchall()


def select(
    connection: DuckDBPyConnection, stored: Iterable[StoredRequest], selection: Selection
) -> None:
    """Moves each request that is in the wrong run."""
    moves: dict[str, list[str]] = {RUN: [], REST_RUN: []}
    for request in stored:
        run_id = selection.run_of(
            request.thread_id, request.start_ns, request.folders, request.task
        )
        if run_id != request.run_id:
            request.run_id = run_id
            moves[run_id].append(trial_id_of(request.trace_id))
    for run_id, trial_ids in moves.items():
        if trial_ids:
            tables.move_trials(connection, trial_ids, run_id)


def write_runs(
    connection: DuckDBPyConnection, stored: Collection[StoredRequest], issues: Mapping[str, int]
) -> None:
    """Writes the first and last span of both runs anew. `logs` becomes the latest run.

    If that would change nothing it is skipped, since any write makes DuckDB pack many rows again.
    """
    starts = _run_attributes(stored, issues)
    rows = connection.execute(
        f"""SELECT attributes FROM _store.spans WHERE operation = 'run'
        QUALIFY bool_or({_OF_LOGS}) OVER (ORDER BY start_ns) ORDER BY start_ns"""
    ).fetchall()  # the runs of logs, and any later ones
    if [json.loads(attributes) for (attributes,) in rows] == starts:
        return
    connection.execute(
        f"DELETE FROM _store.spans WHERE {_OF_LOGS} AND operation IN ('run', 'run_end')"
    )
    for start in starts:
        run_id = str(start[names.RUN_ID])
        tables.add_spans(connection, run_id, start_and_end(digest(run_id), start, now_ns()))


def _commonest_first(words: Iterable[str]) -> list[str]:
    return [word for word, _ in Counter(sorted(words)).most_common()]


def _run_attributes(
    stored: Collection[StoredRequest], issues: Mapping[str, int]
) -> list[dict[str, Value]]:
    """The attributes of each run's first span, those of `logs` last."""
    starts = []
    for run_id in (REST_RUN, RUN):
        trials = [request for request in stored if request.run_id == run_id]
        if not trials and run_id == REST_RUN:
            continue
        arms = _commonest_first(trial.arm for trial in trials)
        models_by_arm = {arm: arm.partition("/")[2] or None for arm in arms}
        tasks = _commonest_first(trial.task for trial in trials)
        start: dict[str, Value] = {
            names.RUN_ID: run_id,
            names.RUN_NAME: _RUN_NAMES[run_id],
            names.RUN_KIND: names.LOGS,
            names.KEEPS_CONTENT: any(trial.with_content for trial in trials),
            names.CONDITIONS: conditions_json(models_by_arm, tasks),
            names.INGEST_ISSUES: json.dumps(issues if run_id == RUN else {}, sort_keys=True),
        }
        starts.append(start)
    return starts
