"""SQL for the trials of a run that count for their arm, and for what happened in them."""

from collections.abc import Iterator
from typing import Any

from duckdb import DuckDBPyConnection

from threeclocks.spans.names import MAIN_AGENT, Outcome
from threeclocks.store.queries.excluded import IS_EXCLUDED
from threeclocks.store.queries.rows import fetch_dicts

Group = tuple[str, int]  # an arm's name, and one level of concurrency

_COUNTING_OUTCOMES = ", ".join(f"'{outcome}'" for outcome in Outcome if outcome.counts)

# Put this before a query whose first parameter is a run's id. Each of the three tables has the
# columns `arm_name` and `level`, which make a Group. A trial that nothing judged counts too.
WITH_COUNTED = f"""
WITH counted_trials AS (
    SELECT trial_id, coalesce(arm, '') AS arm_name, coalesce(concurrency, 1) AS level,
        coalesce(task, '') AS task_name
    FROM _store.spans
    WHERE run_id = $1 AND operation = 'trial'
        AND (outcome IN ({_COUNTING_OUTCOMES}) OR outcome IS NULL)
        AND trial_id NOT IN (SELECT trial_id FROM _store.set_aside WHERE run_id = $1)
        AND NOT {IS_EXCLUDED}
), counted_spans AS NOT MATERIALIZED (
    SELECT *, (end_ns - start_ns) / 1e9 AS seconds
    FROM _store.spans JOIN counted_trials USING (trial_id)
    WHERE run_id = $1
), main_calls AS (
    SELECT * FROM calls JOIN counted_trials USING (trial_id)
    WHERE run_id = $1 AND ok AND agent = '{MAIN_AGENT}'
)
"""


def fetch_with_groups(
    connection: DuckDBPyConnection, sql: str, run_id: str
) -> Iterator[tuple[Group, dict[str, Any]]]:
    """Each row's Group and its other columns, for a query that follows WITH_COUNTED."""
    for row in fetch_dicts(connection, WITH_COUNTED + sql, [run_id]):
        yield (row.pop("arm_name"), row.pop("level")), row
