"""The terms on which two arms are compared: the rule, the confidence level, and the plan."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from threeclocks.analysis.decide.looks import alpha_of, total_alpha
from threeclocks.analysis.stats.intervals import ALPHA
from threeclocks.analysis.stats.matchup import Block, Missing, by_block
from threeclocks.spans.conditions import Conditions, DecisionRule
from threeclocks.store.queries.records import TrialRecord


@dataclass(frozen=True, slots=True)
class ArmTerms:
    """What a decision needs to know of an arm, beyond its trials."""

    runs_on: str | None = None  # its model, and any external agent
    planned: Collection[Block] = ()  # empty if its run is complete
    time_limit_s: float | None = None


@dataclass(frozen=True, slots=True)
class Terms:
    """The defaults are those of one comparison, planned beforehand, in a complete run."""

    rule: DecisionRule = field(default_factory=DecisionRule)
    alpha: float = ALPHA  # of each figure's own interval
    decision_alpha: float = ALPHA  # which also allows for the other candidates
    next_alpha: float = ALPHA / 2  # what `decision_alpha` would be after one more extension
    looks: tuple[int, ...] = ()
    base: ArmTerms = field(default_factory=ArmTerms)
    candidate: ArmTerms = field(default_factory=ArmTerms)

    def at_last_look(
        self, base: Iterable[TrialRecord], candidate: Iterable[TrialRecord]
    ) -> tuple[list[TrialRecord], list[TrialRecord]]:
        """The trials to compare. Those that the base ran after a candidate was dropped are not."""
        base, candidate = list(base), list(candidate)
        last = self._last_look(base, candidate)
        if last is None:
            return base, candidate
        return (
            [trial for trial in base if trial.repeat <= last],
            [trial for trial in candidate if trial.repeat <= last],
        )

    def missing(
        self, base: Sequence[TrialRecord], candidate: Sequence[TrialRecord]
    ) -> tuple[Missing, Missing]:
        """What each arm lacks of its plan, or in a run with looks, of the look that is next."""
        last = self._last_look(base, candidate)

        def of_arm(arm: ArmTerms, trials: Sequence[TrialRecord]) -> Missing:
            blocks = sorted(set(arm.planned) - by_block(trials).keys())
            due = [block for block in blocks if last is None or block[1] <= last]
            return Missing(due, arm.time_limit_s)

        return of_arm(self.base, base), of_arm(self.candidate, candidate)

    def _last_look(
        self, base: Sequence[TrialRecord], candidate: Sequence[TrialRecord]
    ) -> int | None:
        begun = min(max((trial.repeat for trial in arm), default=0) for arm in (base, candidate))
        return next((look for look in self.looks if look >= begun), None)


def trials_of_arms(
    trials: Iterable[TrialRecord], base: str, candidate: str, concurrency: int
) -> tuple[list[TrialRecord], list[TrialRecord]]:
    """The base's trials and the candidate's, at one level of concurrency."""
    at_level = [trial for trial in trials if trial.concurrency == concurrency]
    return (
        [trial for trial in at_level if trial.arm == base],
        [trial for trial in at_level if trial.arm == candidate],
    )


def terms_in_run(
    conditions: Conditions,
    base: str,
    candidate: str,
    *,
    complete: bool,
    levels: Collection[int],
    candidates: int = 1,
) -> Terms:
    """The terms for two arms of one run, at these `levels` of concurrency."""
    return Terms(
        rule=conditions.decide,
        alpha=alpha_of(conditions),
        decision_alpha=alpha_of(conditions, candidates),
        next_alpha=total_alpha(conditions.extensions + 1, candidates),
        looks=conditions.looks,
        base=arm_terms(conditions, base, complete=complete, levels=levels),
        candidate=arm_terms(conditions, candidate, complete=complete, levels=levels),
    )


def arm_terms(
    conditions: Conditions, name: str, *, complete: bool, levels: Collection[int]
) -> ArmTerms:
    planned = []
    if not complete:
        repeats = range(1, (conditions.repeats or 0) + 1)
        planned = [
            (task, repeat, level)
            for task in conditions.tasks
            for repeat in repeats
            for level in levels
        ]
    return ArmTerms(runs_on(conditions, name), planned, conditions.time_limit_s)


def runs_on(conditions: Conditions, name: str) -> str | None:
    """An arm's model, after its external agent if it has a named one."""
    arm = conditions.arm(name)
    if arm is None:
        return None
    if arm.external_agent and arm.external_agent.name and arm.model.name:
        return f"{arm.external_agent.name} on {arm.model.name}"
    return arm.model.name
