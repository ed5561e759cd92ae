"""What a run that is to be resumed or extended has done so far."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks.errors import BadInput
from threeclocks.results.progress import KeptWork, StoredVerdict
from threeclocks.spans import names
from threeclocks.spans.names import Outcome
from threeclocks.store.database import reading
from threeclocks.store.journal import running_elsewhere
from threeclocks.store.queries import lookup, records
from threeclocks.store.queries.records import RunRecord
from threeclocks.store.queries.rows import fetch_records
from threeclocks.store.queries.run.judging import kept_work

_VERDICTS = """
SELECT trial_id, task, repeat, concurrency, arm, outcome = 'accepted' AS accepted,
    coalesce(extension, 0) AS extension, coalesce(drift_check, false) AS checks_drift,
    fingerprints ->> 'task' AS task_fingerprint, fingerprints ->> 'recipe' AS recipe
FROM (
    SELECT * REPLACE (try_cast(fingerprints AS JSON) AS fingerprints)
    FROM _store.spans WHERE run_id = ? AND operation = 'trial' AND outcome IN ?
)
ORDER BY start_ns
"""


@dataclass(frozen=True, slots=True)
class StoredProgress:
    """What a run has finished and spent, as the database has it."""

    run: RunRecord
    live: bool
    verdicts: list[StoredVerdict]
    estimated_usd: float  # what the budget was charged for unpriced calls, beyond their cost
    answered: list[tuple[str, str]]  # the arms and agents that have had a reply
    judged_tasks: dict[str, list[str]]  # of each arm
    interrupted_tasks: dict[str, list[str]]
    kept: list[KeptWork]


def resumable_progress(db: Path, run: str | None) -> StoredProgress:
    """The progress of `run`, by default the latest. Raises BadInput if it cannot go on."""
    with reading(db) as opened:
        run_id = lookup.run_id(opened.connection, run)
        was_ingested = lookup.is_from_a_file(opened.connection, run_id)
    if was_ingested:
        raise BadInput(
            f"Run {run_id} was ingested, and someone else's settings would spend your keys. "
            "Resume or extend it where it began, or name another."
        )
    progress = stored_progress(db, run_id)
    if not progress.run.conditions.is_experiment:
        raise BadInput(
            f"Run {run_id} is no experiment, so it cannot be resumed or extended. Name another."
        )
    if progress.live:
        raise running_elsewhere(run_id)
    return progress


def stored_progress(db: Path, run: str | None) -> StoredProgress:
    """The progress of `run`, by default the latest."""
    with reading(db) as opened:
        run_id = lookup.run_id(opened.connection, run)
        (record,) = records.runs(opened.connection, run_id)
        counting = [str(outcome) for outcome in Outcome if outcome.counts]
        verdicts = fetch_records(opened.connection, StoredVerdict, _VERDICTS, [run_id, counting])
        estimated = estimated_usd(opened.connection, run_id)
        answered = opened.connection.execute(
            "SELECT DISTINCT arm, agent FROM calls WHERE run_id = ? AND ok", [run_id]
        ).fetchall()
        judged = _tasks(opened.connection, run_id, [Outcome.ACCEPTED, Outcome.REJECTED])
        interrupted = _tasks(opened.connection, run_id, [Outcome.INTERRUPTED])
        kept = kept_work(opened.connection, run_id) if record.conditions.judge else []
    is_live = run_id in opened.live_runs
    return StoredProgress(record, is_live, verdicts, estimated, answered, judged, interrupted, kept)


def estimated_usd(connection: DuckDBPyConnection, run_id: str) -> float:
    """What a run's budget was charged for unpriced calls, beyond their cost."""
    ((usd,),) = connection.execute(
        "SELECT sum(greatest(estimated_usd - coalesce(cost_usd, 0), 0)) FROM ("
        f"SELECT (attributes ->> '$.\"{names.ESTIMATED_USD}\"')::DOUBLE AS estimated_usd, "
        "cost_usd FROM _store.spans WHERE run_id = ? AND operation = 'chat' "
        "AND copied IS NULL)",
        [run_id],
    ).fetchall()
    return float(usd or 0)


def _tasks(
    connection: DuckDBPyConnection, run_id: str, outcomes: list[str]
) -> dict[str, list[str]]:
    """For each arm, the tasks on which it has had one of `outcomes`."""
    result = connection.execute(
        "SELECT arm, list(DISTINCT task) FROM _store.spans "
        "WHERE run_id = ? AND operation = 'trial' AND outcome IN ? GROUP BY arm",
        [run_id, [str(outcome) for outcome in outcomes]],
    )
    return dict(result.fetchall())
