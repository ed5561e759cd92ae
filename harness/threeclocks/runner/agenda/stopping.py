"""Dropping the trials of the arms that are decided, at a run's planned looks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.schedule import Round, only

# Given a repeat, the candidates that the stored trials up to it decide, each with a sentence.
Decide = Callable[[int], Mapping[str, str]]


@dataclass
class Stopping:
    """Which arms of a run go on after each look."""

    looks: Sequence[int]
    base: str
    candidates: Sequence[str]
    decide: Decide
    dropped: set[str] = field(default_factory=set)

    def look(self, after_repeat: int, resumed: ResumeState) -> dict[str, str]:
        """Drops the candidates that are now decided, and returns the sentence of each."""
        # An arm that has trials beyond this look is not dropped. The report counts those trials,
        # and so could disagree with a decision that was made without them.
        newly_decided = {
            arm: sentence
            for arm, sentence in self.decide(after_repeat).items()
            if arm not in self.dropped and resumed.last_repeat(arm) <= after_repeat
        }
        self.dropped.update(newly_decided)
        if self.dropped.issuperset(self.candidates):
            self.dropped.add(self.base)
        return newly_decided

    def still_to_run(self, rounds: Sequence[Round]) -> list[Round]:
        return only(rounds, lambda spec: spec.arm.name not in self.dropped)


def split_at(rounds: Sequence[Round], look: int) -> tuple[list[Round], list[Round]]:
    """The trials that come before a look, and those that come after it."""
    before = only(rounds, lambda spec: spec.repeat <= look)
    return before, only(rounds, lambda spec: spec.repeat > look)
