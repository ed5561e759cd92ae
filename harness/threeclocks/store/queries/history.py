"""What earlier trials took, for the forecast of a run."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans.conditions import ArmConditions, Conditions
from threeclocks.store.queries.rows import fetch_dicts


@dataclass(frozen=True, slots=True)
class Past:
    """The earlier trials of one task by one arm, in one run and at one concurrency."""

    run_id: str
    arm: str
    task: str
    task_fingerprint: str | None
    arm_fingerprint: str | None
    limits_fingerprint: str | None
    trials: int
    accepted: int
    seconds: float  # in all, with held time and teardown, since those occupy the concurrency too
    costs_usd: list[float]  # of the trials that have no unpriced call
    mean_log_s: float | None  # the mean of the log seconds of the accepted trials
    sum_of_squares: float  # of those logs about their mean
    models: tuple[str, ...]  # the main agent's, then the sub-agents', then any external agent


_PAST = """
SELECT arm, run_id, task,
    fingerprints ->> 'task' AS task_fingerprint,
    fingerprints ->> 'arm' AS arm_fingerprint,
    fingerprints ->> 'limits' AS limits_fingerprint,
    count(*) AS trials,
    count(log_s) AS accepted,
    sum(task_s + held_s + coalesce(teardown_s, 0)) AS seconds,
    coalesce(list(cost_usd) FILTER (unpriced_calls = 0), []) AS costs_usd,
    avg(log_s) AS mean_log_s,
    coalesce(var_pop(log_s) * count(log_s), 0) AS sum_of_squares
FROM (
    SELECT *, CASE WHEN outcome = 'accepted' THEN ln(greatest(task_s, 1e-9)) END AS log_s
    FROM trials
    WHERE counts AND if($1 IS NULL, NOT copied, run_id = $1)
        AND run_id IN (SELECT run_id FROM runs WHERE kind IN ('experiment', 'rejudge'))
)
GROUP BY arm, run_id, task, task_fingerprint, arm_fingerprint, limits_fingerprint, concurrency
ORDER BY ALL
"""


def agent_label(name: str | None, command: str | None) -> str:
    """A label that tells an external agent from ours, and from another, on the same model."""
    return f"agent {name or command}"


def past(connection: DuckDBPyConnection, only_run: str | None = None) -> list[Past]:
    """The trials that count, of every experiment in the database or of one.

    A trial that `rejudge` copied is in its own run, and among all the experiments only once.
    """
    models = {}
    for run_id, stored in connection.execute("SELECT run_id, conditions FROM runs").fetchall():
        for arm in Conditions.from_json(stored).arms:
            models[run_id, arm.name] = _models(arm)
    return [
        Past(**row, models=models.get((row["run_id"], row["arm"]), ()))
        for row in fetch_dicts(connection, _PAST, [only_run])
    ]


def _models(arm: ArmConditions) -> tuple[str, ...]:
    labels = [model.name for model in arm.models.values() if model.name]
    if arm.external_agent:
        labels.append(agent_label(arm.external_agent.name, arm.external_agent.command))
    return tuple(labels)
