"""What earlier trials took, for the forecast of a run."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans.conditions import ArmConditions, Conditions
from threeclocks.store.queries.rows import fetch_dicts


@dataclass(frozen=True, slots=True)
class Past:
    """The earlier trials of one task by one arm, in one run and at one concurrency."""

    run_id: str
    task: str
    task_fingerprint: str | None
    arm_fingerprint: str | None
    trials: int
    accepted: int
    seconds: float  # in all, with held time and teardown, since those occupy the concurrency too
    cost_usd: float | None  # None with any unpriced call
    mean_log_s: float | None  # the mean of the log seconds of the accepted trials
    sum_of_squares: float  # of those logs about their mean
    models: tuple[str, ...]  # the main agent's, then the sub-agents', then any external agent


_PAST = """
SELECT arm, run_id, task,
    fingerprints ->> 'task' AS task_fingerprint,
    fingerprints ->> 'arm' AS arm_fingerprint,
    count(*) AS trials,
    count(log_s) AS accepted,
    sum(task_s + held_s + coalesce(teardown_s, 0)) AS seconds,
    if(sum(unpriced_calls) = 0, sum(cost_usd), NULL) AS cost_usd,
    avg(log_s) AS mean_log_s,
    coalesce(var_pop(log_s) * count(log_s), 0) AS sum_of_squares
FROM (
    SELECT *, CASE WHEN outcome = 'accepted' THEN ln(greatest(task_s, 1e-9)) END AS log_s
    FROM trials
    WHERE counts AND NOT copied
        AND run_id IN (SELECT run_id FROM runs WHERE kind IN ('experiment', 'rejudge'))
)
GROUP BY arm, run_id, task, task_fingerprint, arm_fingerprint, concurrency ORDER BY ALL
"""


def agent_label(name: str | None, command: str | None) -> str:
    """A label that tells an external agent from ours, and from another, on the same model."""
    return f"agent {name or command}"


def past(connection: DuckDBPyConnection) -> list[Past]:
    """The trials that count, of every experiment in the database."""
    models = {}
    for run_id, stored in connection.execute("SELECT run_id, conditions FROM runs").fetchall():
        for arm in Conditions.from_json(stored).arms:
            models[run_id, arm.name] = _models(arm)
    history = []
    for row in fetch_dicts(connection, _PAST):
        arm_name = row.pop("arm")
        history.append(Past(**row, models=models.get((row["run_id"], arm_name), ())))
    return history


def _models(arm: ArmConditions) -> tuple[str, ...]:
    labels = [model.name for model in arm.models.values() if model.name]
    if arm.external_agent:
        labels.append(agent_label(arm.external_agent.name, arm.external_agent.command))
    return tuple(labels)
