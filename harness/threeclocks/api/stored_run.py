"""Reading what a run's report is computed from. It imports no analysis, so it can begin at once."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from threeclocks.api.arguments import as_tuple
from threeclocks.store.database import reading
from threeclocks.store.queries import excluded, lookup, records
from threeclocks.store.queries.records import Purpose, RunData


class StoredRun(NamedTuple):
    """A run's records, and what the database said as they were read."""

    data: RunData
    is_live: bool
    notes: tuple[str, ...]


def read_run(
    run: str | None,
    db: Path,
    *,
    exclude: str | Iterable[str] = (),
    purpose: Purpose = "report",
    or_probe: bool = False,
) -> StoredRun:
    """The run whose id starts with `run`, by default the latest."""
    with reading(db) as opened:
        run_id = lookup.run_id(opened.connection, run, or_probe=or_probe)
        exclude_tasks(opened.connection, exclude, [run_id])
        data = records.run_data(opened.connection, run_id, purpose)
    return StoredRun(data, run_id in opened.live_runs, opened.warnings)


def exclude_tasks(
    connection: DuckDBPyConnection, patterns: str | Iterable[str], run_ids: Iterable[str]
) -> None:
    """Has this connection's reports leave out the tasks of these runs that `--exclude` names."""
    patterns = as_tuple(patterns)
    if patterns:
        runs = [records.runs(connection, run_id)[0] for run_id in run_ids]
        tasks = {task for run in runs for task in run.conditions.tasks}
        excluded.exclude(connection, patterns, tasks)
