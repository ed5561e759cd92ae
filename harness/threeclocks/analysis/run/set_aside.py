"""The trials that count for no arm, and the trial that is most worth a look."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from threeclocks.analysis.grouping import grouped, total_cost
from threeclocks.analysis.results import Result
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import Outcome
from threeclocks.store.queries.excluded import EXCLUDED
from threeclocks.store.queries.records import (
    DRIFT_CHECK,
    JUDGED_LATER,
    TASK_CHANGED,
    RunData,
    TrialRecord,
)

_REASONS = {
    EXCLUDED: "--exclude leaves its task out",
    TASK_CHANGED: "the run now has another version of the task",
    JUDGED_LATER: "it was judged on resuming, and a copy with that verdict counts in its place",
    DRIFT_CHECK: "it only repeats an older trial, to check for drift",
}


@dataclass(frozen=True, slots=True)
class SetAside(Result):
    """Trials that count for no arm. `outcome` is why: their own, or one of `trials.set_aside`."""

    arm: str
    outcome: str
    trials: int
    reason: str | None  # the commonest
    cost_usd: float | None
    unpriced_calls: int


@dataclass(frozen=True, slots=True)
class Suggestion(Result):
    """A trial to look at with `threeclocks show`."""

    trial_id: str
    why: str


def set_aside(data: RunData) -> Iterable[SetAside]:
    """One entry for each arm and outcome that does not count, then the unfinished trials."""
    uncounted = [trial for trial in data.trials if not trial.counts]
    groups = grouped(uncounted, lambda trial: (trial.arm, trial.set_aside or str(trial.outcome)))
    for (arm, outcome), trials in sorted(groups.items()):
        [(reason, _)] = Counter(trial.reason for trial in trials).most_common(1)
        cost_usd, unpriced_calls = total_cost(trials)
        yield SetAside(
            arm, outcome, len(trials), _REASONS.get(outcome, reason), cost_usd, unpriced_calls
        )
    for row in data.unfinished:
        cost_usd = known_cost(row.priced_usd, row.unpriced_calls)
        yield SetAside(row.arm, "unfinished", row.trials, None, cost_usd, row.unpriced_calls)


def worth_a_look(trials: Sequence[TrialRecord]) -> Suggestion | None:
    """The slowest trial of the most worrying kind that the run has."""
    trials = [trial for trial in trials if not trial.set_aside]
    for why, outcomes in (
        ("a trial that broke", {Outcome.ERROR}),
        ("the slowest trial not accepted", {Outcome.REJECTED, Outcome.LIMIT, Outcome.FAILED}),
        ("the slowest trial", {Outcome.ACCEPTED, None}),
        ("a trial that was interrupted", {Outcome.INTERRUPTED}),
    ):
        if matching := [trial for trial in trials if trial.outcome in outcomes]:
            return Suggestion(max(matching, key=lambda trial: trial.task_s).trial_id, why)
    return None
