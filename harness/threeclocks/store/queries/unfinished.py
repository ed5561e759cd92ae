"""The trials that have steps and no end: they are running, or were killed."""

from dataclasses import dataclass
from datetime import datetime

from duckdb import DuckDBPyConnection

from threeclocks.store.queries.excluded import IS_EXCLUDED
from threeclocks.store.queries.rows import fetch_records


@dataclass(frozen=True, slots=True)
class UnfinishedTrial:
    """What the steps of a trial say of it. Its set-up has the task, unless an older release ran."""

    trial_id: str
    arm: str
    task: str | None
    repeat: int | None
    concurrency: int | None
    started_at: datetime
    so_far_s: float  # to its latest step
    calls: int
    priced_usd: float
    unpriced_calls: int
    is_running: bool


# A run writes a `run` span only while no trial is in flight. So a trial that began before the
# latest one was killed, even if its run has been resumed and is going.
_TRIALS = f"""
WITH steps AS (
    SELECT trial_id, any_value(arm) AS arm, any_value(task) AS task, any_value(repeat) AS repeat,
        any_value(concurrency) AS concurrency, min(start_ns) AS first_ns, max(end_ns) AS last_ns
    FROM _store.spans
    WHERE run_id = $1 AND trial_id NOT IN (SELECT trial_id FROM _store.clocks WHERE run_id = $1)
        AND trial_id IS NOT NULL
    GROUP BY trial_id
), spent AS (
    SELECT trial_id, sum(calls) AS calls, sum(priced_usd) AS priced_usd,
        sum(unpriced_calls) AS unpriced_calls
    FROM _store.spending WHERE run_id = $1 AND NOT ended GROUP BY trial_id
)
SELECT trial_id, coalesce(arm, '') AS arm, task, repeat, concurrency,
    make_timestamp(first_ns // 1000) AS started_at, (last_ns - first_ns) / 1e9 AS so_far_s,
    coalesce(calls, 0) AS calls, coalesce(priced_usd, 0) AS priced_usd,
    coalesce(unpriced_calls, 0) AS unpriced_calls,
    $2 AND first_ns >= (
        SELECT coalesce(max(start_ns), 0) FROM _store.spans WHERE run_id = $1 AND operation = 'run'
    ) AS is_running
FROM steps LEFT JOIN spent USING (trial_id) WHERE NOT {IS_EXCLUDED} ORDER BY first_ns, trial_id
"""


def unfinished_trials(
    connection: DuckDBPyConnection, run_id: str, *, live: bool
) -> list[UnfinishedTrial]:
    """In the order in which they started. `live` is whether the run is going."""
    return fetch_records(connection, UnfinishedTrial, _TRIALS, [run_id, live])
