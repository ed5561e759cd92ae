"""The figures of one task for one arm."""

from dataclasses import dataclass

from threeclocks.analysis.grouping import total_cost
from threeclocks.analysis.results import Distribution, Result
from threeclocks.analysis.stats.intervals import distribution
from threeclocks.store.queries.records import TrialRecord


@dataclass(frozen=True, slots=True)
class TaskSummary(Result):
    """One task for one arm at one level of concurrency, over the trials that count."""

    task: str
    arm: str
    concurrency: int
    trials: int
    accepted: int | None
    task_s: Distribution
    all_task_s: Distribution
    cost_usd: float | None
    unpriced_calls: int


def task_summary(trials: list[TrialRecord]) -> TaskSummary:
    """The figures of `trials`, which share their task, arm and concurrency."""
    timed = [trial for trial in trials if not trial.untimed]
    judged = all(trial.outcome for trial in trials)
    cost_usd, unpriced_calls = total_cost(trials)
    return TaskSummary(
        task=trials[0].task,
        arm=trials[0].arm,
        concurrency=trials[0].concurrency,
        trials=len(trials),
        accepted=sum(trial.accepted for trial in trials) if judged else None,
        task_s=distribution([trial.task_s for trial in timed if trial.accepted]),
        all_task_s=distribution([trial.task_s for trial in timed]),
        cost_usd=cost_usd,
        unpriced_calls=unpriced_calls,
    )
