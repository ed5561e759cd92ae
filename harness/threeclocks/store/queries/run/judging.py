"""How a run's work was judged: by which rules, by its judge, and by people."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from threeclocks.results.progress import KeptWork
from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.rows import exact_sum, fetch_records


@dataclass(frozen=True, slots=True)
class RubricVerdict:
    """One verdict of the judge."""

    trial_id: str
    passed: bool
    second_opinion: bool | None


@dataclass(frozen=True, slots=True)
class JudgingData:
    """All of it is empty for a run with no document, no judge and no people's verdicts."""

    rules: Mapping[str, int] = field(default_factory=dict)  # of each trial with facts, by its id
    by_people: Mapping[str, bool] = field(default_factory=dict)  # whether they accept that trial
    verdicts: list[RubricVerdict] = field(default_factory=list)
    kept: list[KeptWork] = field(default_factory=list)
    calls: int = 0
    priced_usd: float = 0
    unpriced_calls: int = 0


_RULES = f"""
SELECT trial_id, min(coalesce(try_cast(attributes ->> '$."{names.RULES}"' AS INTEGER), 1))
FROM _store.spans WHERE run_id = ? AND name = 'criterion facts' GROUP BY trial_id
"""
_PEOPLE = f"""
SELECT trial_id, try_cast(attributes ->> '$."{names.PERSON_ACCEPTS}"' AS BOOLEAN) AS accepts
FROM _store.spans WHERE run_id = ? AND operation = 'trial' AND accepts IS NOT NULL
"""
_VERDICTS = f"""
SELECT trial_id, try_cast(attributes ->> '$."{names.PASSED}"' AS BOOLEAN) AS passed,
    try_cast(attributes ->> '$."{names.SECOND_OPINION}"' AS BOOLEAN) AS second_opinion
FROM _store.spans
WHERE run_id = ? AND name = 'criterion {names.RUBRIC}' AND passed IS NOT NULL
    AND attributes ->> '$."{names.DETAIL}"' IS DISTINCT FROM '{names.NOTHING_CHANGED}'
"""
_CALLS = f"""
SELECT count(*), coalesce({exact_sum("cost_usd")}, 0), count(*) FILTER (unpriced)
FROM calls WHERE run_id = ? AND agent = '{names.JUDGE_AGENT}' AND trial_id IS NULL
"""
# The latest such trial of each block and arm, unless another has a verdict by now.
_KEPT = f"""
SELECT trial_id, task, repeat, concurrency, arm, fingerprints ->> 'task' AS task_fingerprint
FROM trials waiting
WHERE run_id = $1 AND NOT counts AND set_aside IS NULL AND trial_id IN (
    SELECT trial_id FROM _store.spans
    WHERE run_id = $1 AND name = 'criterion {names.RUBRIC}' AND error_type IS NOT NULL
        AND json_exists(content, '$."{names.RUBRIC_WORK}"')
) AND NOT EXISTS (
    FROM trials done WHERE done.run_id = $1 AND done.counts
        AND (done.task, done.repeat, done.concurrency, done.arm)
            = (waiting.task, waiting.repeat, waiting.concurrency, waiting.arm)
)
QUALIFY row_number() OVER (PARTITION BY task, repeat, concurrency, arm ORDER BY started_at DESC) = 1
ORDER BY started_at
"""


def judging_data(
    connection: DuckDBPyConnection, run_id: str, conditions: Conditions
) -> JudgingData:
    rules = dict(connection.execute(_RULES, [run_id]).fetchall())
    by_people = {}
    if conditions.rejudge_of:
        by_people = dict(connection.execute(_PEOPLE, [run_id]).fetchall())
    if conditions.judge is None:
        return JudgingData(rules, by_people)
    [(calls, priced_usd, unpriced_calls)] = connection.execute(_CALLS, [run_id]).fetchall()
    verdicts = fetch_records(connection, RubricVerdict, _VERDICTS, [run_id])
    kept = kept_work(connection, run_id)
    return JudgingData(rules, by_people, verdicts, kept, calls, priced_usd, unpriced_calls)


def kept_work(connection: DuckDBPyConnection, run_id: str) -> list[KeptWork]:
    """The trials whose work waits for the judge."""
    return fetch_records(connection, KeptWork, _KEPT, [run_id])
