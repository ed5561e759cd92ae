"""What came out differently when a run's work was judged again."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from threeclocks.analysis.results import Result
from threeclocks.spans.names import Outcome
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.run.rejudged import CopiedTrial
from threeclocks.text import count, listed


@dataclass(frozen=True, slots=True)
class RejudgedTrial(Result):
    """A trial of a rejudged run, beside what it was before."""

    trial_id: str
    copy_of: str  # the trial in which the work was really done
    task: str
    arm: str
    repeat: int
    outcome: str | None
    attempts: int | None
    earlier_outcome: str
    earlier_attempts: int
    lacks_attempt: bool  # now rejected, it would have had another attempt
    not_rejudged: str | None  # why it could not be judged again


@dataclass(frozen=True, slots=True)
class Rejudged(Result):
    """What `rejudge` made of the run `source`."""

    source: str
    trials: int  # that were taken over
    sentence: str
    changed: tuple[RejudgedTrial, ...]  # those with another outcome, or fewer attempts
    not_rejudged: tuple[RejudgedTrial, ...]


def summary(data: RunData) -> Rejudged | None:
    """None for a run that `rejudge` did not make."""
    source = data.run.conditions.rejudge_of
    if source is None:
        return None
    trials = _copied(data)
    changed = [
        trial
        for trial in trials
        if not trial.not_rejudged
        and (trial.outcome, trial.attempts) != (trial.earlier_outcome, trial.earlier_attempts)
    ]
    return Rejudged(
        source=source,
        trials=len(trials),
        sentence=_sentence(source, len(trials), changed),
        changed=tuple(changed),
        not_rejudged=tuple(trial for trial in trials if trial.not_rejudged),
    )


def caveat(data: RunData, arms: Collection[str]) -> list[str]:
    """The sentence for an answer about these arms, if some of their trials were cut short."""
    lacking = [trial for trial in _copied(data) if trial.lacks_attempt and trial.arm in arms]
    if not lacking:
        return []
    whose = listed(sorted({trial.arm for trial in lacking}))
    return [
        f"The accepted rate of {whose} may be too low: {count(len(lacking), 'trial')} rejected "
        "afterwards would have had another attempt."
    ]


def warnings(data: RunData) -> Iterator[str]:
    """Where the new verdicts fall short of running the trials again."""
    trials = _copied(data)
    if lacking := Counter(trial.arm for trial in trials if trial.lacks_attempt):
        whose = listed([f"{arm} {number:,}" for arm, number in lacking.most_common()])
        yield (
            f"{count(lacking.total(), 'trial')} rejected afterwards would have had "
            f"another attempt ({whose}). That lowers the accepted rate, and leaves out the time "
            "and cost of trying again."
        )
    not_rejudged = [trial for trial in trials if trial.not_rejudged]
    errors = sum(trial.outcome == Outcome.ERROR for trial in not_rejudged)
    if errors:
        yield (
            f"{count(errors, 'trial')} could not be judged again, and the old verdict no "
            "longer holds. Such a trial is set aside as an error until the run is resumed."
        )
    if standing := len(not_rejudged) - errors:
        yield f"The old verdict stands for {count(standing, 'trial')} with no new one."


def _copied(data: RunData) -> list[RejudgedTrial]:
    return [
        _beside_earlier(trial, data.copies[trial.trial_id])
        for trial in data.trials
        if trial.trial_id in data.copies and not trial.set_aside
    ]


def _beside_earlier(trial: TrialRecord, copy: CopiedTrial) -> RejudgedTrial:
    return RejudgedTrial(
        trial_id=trial.trial_id,
        copy_of=copy.copy_of,
        task=trial.task,
        arm=trial.arm,
        repeat=trial.repeat,
        outcome=trial.outcome,
        attempts=trial.attempts,
        earlier_outcome=copy.earlier_outcome,
        earlier_attempts=copy.earlier_attempts,
        lacks_attempt=copy.lacks_attempt,
        not_rejudged=copy.not_rejudged,
    )


def _sentence(source: str, trials: int, changed: list[RejudgedTrial]) -> str:
    kinds = Counter(_kind_of_change(trial) for trial in changed)
    what = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common())
    return (
        f"This is run {source} judged again, with no work paid for twice. "
        f"Of its {count(trials, 'trial')}, {what or 'none came out differently'}."
    )


def _kind_of_change(trial: RejudgedTrial) -> str:
    if trial.outcome == trial.earlier_outcome:
        return "changed in attempts only"
    return f"went from {trial.earlier_outcome} to {trial.outcome}"
