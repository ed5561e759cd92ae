"""The experiment that is forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from threeclocks.spans.conditions import DecisionRule


@dataclass(frozen=True, slots=True)
class Design:
    """What a forecast needs to know of an experiment."""

    tasks: Mapping[str, str]  # the fingerprint of each
    arms: Mapping[str, tuple[str, tuple[str, ...]]]  # the fingerprint and the models of each
    repeats: int
    concurrency: Sequence[int]
    limits_fingerprint: str | None = None
    has_judge: bool = False
    budget_usd: float | None = None
    interleaved: bool = True
    rule: DecisionRule = field(default_factory=DecisionRule)
    looks: tuple[int, ...] = ()
    extensions: int = 0
    # For a run that goes on: each arm's trials still to run for each task, and what it has spent.
    new_trials: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    spent_usd: float = 0

    def trials_by_task(self, arm: str) -> Mapping[str, int]:
        if self.new_trials:
            return self.new_trials.get(arm, {})
        return dict.fromkeys(self.tasks, self.repeats * len(self.concurrency))

    def trials_of(self, arm: str) -> int:
        return sum(self.trials_by_task(arm).values())
