"""What a run that goes on has done so far."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from threeclocks.runner.schedule import TrialBlock, TrialSpec
from threeclocks.runner.state import RunState


@dataclass(frozen=True)
class ResumeState:
    """What a run has done so far. A new run has done nothing."""

    # For each block, whether each arm that has run it was accepted.
    done: Mapping[TrialBlock, Mapping[str, bool]] = field(default_factory=dict)
    begun_blocks: Collection[TrialBlock] = ()  # those with a trial of the current extension
    extension: int = 0  # k, if the trials to come are the run's k-th extension
    spent_usd: float = 0
    unpriced_calls: int = 0
    estimated_usd: float = 0  # what the budget was charged for those, beyond `spent_usd`
    answered: Collection[tuple[str, str]] = ()  # the arms and agents that have had a reply
    judged_tasks: Mapping[str, Collection[str]] = field(default_factory=dict)  # of each arm
    interrupted_tasks: Mapping[str, Collection[str]] = field(default_factory=dict)

    @property
    def trials_done(self) -> int:
        return sum(len(arms) for arms in self.done.values())

    def restore(self, state: RunState) -> None:
        """Sets a new `state` to the counts and the spending so far."""
        state.done = self.trials_done
        state.accepted = sum(sum(arms.values()) for arms in self.done.values())
        state.spent_usd = self.spent_usd
        state.estimated_usd = self.estimated_usd
        state.unpriced_calls = self.unpriced_calls

    def with_spending(self, state: RunState) -> "ResumeState":
        """The same, with what the run has spent by now."""
        return replace(
            self,
            spent_usd=state.spent_usd,
            estimated_usd=state.estimated_usd,
            unpriced_calls=state.unpriced_calls,
        )

    def splits_block(self, spec: TrialSpec) -> bool:
        """Whether other arms of the trial's block ran before the stop."""
        return spec.block in self.begun_blocks

    def is_done(self, spec: TrialSpec) -> bool:
        """Whether the run has this trial already. Running it again is a check of the drift."""
        return spec.arm.name in self.done.get(spec.block, ())

    def last_repeat(self, arm: str) -> int:
        """The highest repeat that the arm has done, or 0."""
        return max((block.repeat for block, arms in self.done.items() if arm in arms), default=0)
