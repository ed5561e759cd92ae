"""Arms that an extension added later than their base, and how the base drifted in between."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from threeclocks.analysis.compare.shift import Shift, not_ruled_out, ratio_in_words, shift
from threeclocks.analysis.results import Result
from threeclocks.analysis.stats.matchup import by_block
from threeclocks.store.queries.records import TASK_CHANGED, TrialRecord
from threeclocks.text import count, listed


@dataclass(frozen=True, slots=True)
class NotInterleaved(Result):
    """Two arms of a run, some of whose trials ran in different extensions of it."""

    arm: str
    base: str
    pairs: int  # of the same task and repeat
    pairs_apart: int


@dataclass(frozen=True, slots=True)
class Drift(Result):
    """An extension's fresh trials of the base, against its older ones."""

    arm: str
    extension: int
    trials: int
    shift: Shift
    sentence: str


def not_interleaved(
    trials: Sequence[TrialRecord], base: str, candidates: Sequence[str]
) -> Iterator[NotInterleaved]:
    """An entry for each candidate that has a trial from another extension than the base's."""
    of_base = by_block(trial for trial in trials if trial.arm == base)
    for arm in candidates:
        of_arm = by_block(trial for trial in trials if trial.arm == arm)
        blocks = of_base.keys() & of_arm.keys()
        if apart := sum(of_base[block].extension != of_arm[block].extension for block in blocks):
            yield NotInterleaved(arm, base, len(blocks), apart)


def drifts(trials: Sequence[TrialRecord]) -> Iterator[Drift]:
    """One for each extension that checked the drift."""
    checks = [trial for trial in trials if trial.checks_drift and trial.has_own_outcome]
    for arm, extension in sorted({(trial.arm, trial.extension) for trial in checks}):
        fresh = [replace(trial, counts=True) for trial in checks if trial.extension == extension]
        older = [trial for trial in trials if trial.arm == arm and trial.extension < extension]
        change = shift(older, fresh)
        yield Drift(arm, extension, len(fresh), change, _about_drift(arm, len(fresh), change))


def caveat(late: Sequence[NotInterleaved], measured: Sequence[Drift]) -> list[str]:
    """The sentence for a report's answer, if an arm was not interleaved with the base."""
    if not late:
        return []
    arms, base = listed([entry.arm for entry in late]), late[0].base
    if measured and measured[-1].shift.moved:
        return [f"This may mislead, since {measured[-1].arm} drifted before {arms} ran."]
    if not measured:
        checked = "Drift was not checked"
    elif measured[-1].shift.can_tell:
        checked = f"No drift was found, though {not_ruled_out(measured[-1].shift)}"
    else:
        checked = "Too few fresh trials checked for drift"
    return [f"Not interleaved: {arms} ran at another time than {base}. {checked}."]


def warnings(
    trials: Sequence[TrialRecord], late: Sequence[NotInterleaved], measured: Sequence[Drift]
) -> Iterator[str]:
    for entry in late:
        warning = (
            f"{entry.arm} was not interleaved with {entry.base}: in {entry.pairs_apart:,} of "
            f"{count(entry.pairs, 'pair')} of trials, one was added later by --extend. If a "
            "provider's speed changed in between, that looks like a difference between the arms, "
            "and the intervals do not allow for it."
        )
        if not measured:
            warning += " When you add an arm, --drift N checks for that."
        yield warning
    yield from (drift.sentence for drift in measured)
    if superseded := [trial for trial in trials if trial.set_aside == TASK_CHANGED]:
        tasks = listed(sorted({trial.task for trial in superseded}))
        yield (
            f"A changed task's old trials are set aside, {len(superseded):,} in all: {tasks}. "
            "They are in the run's cost, and in no other figure."
        )


def _about_drift(arm: str, trials: int, change: Shift) -> str:
    checks = f"{count(trials, 'fresh trial')} of {arm}"
    if change.moved:
        return (
            f"{arm} has drifted, by {checks} against its older ones: {', '.join(change.moved)}. "
            "An arm that was added with them is compared with the older ones. To be sure, run "
            "both in a new experiment."
        )
    ratio = ratio_in_words(change.time_per_accepted_ratio)
    if not change.can_tell:
        return f"With {checks}, drift cannot be told from chance: time per accepted task {ratio}."
    return (
        f"No drift shows in {checks}: time per accepted task {ratio} against its older ones. "
        "A drift within that interval is not ruled out."
    )
