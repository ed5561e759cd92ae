"""How far a run's verdicts can be trusted: its judge against itself, and against people."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from threeclocks.analysis import units
from threeclocks.analysis.results import Result
from threeclocks.analysis.warnings import is_same_model
from threeclocks.spans.conditions import Conditions
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import FACT_RULES
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.text import count, listed

_FEW_REPEATS = 10  # second opinions say little below this
_STEADY = 0.9  # a judge that agrees with itself less often is worth a warning


@dataclass(frozen=True, slots=True)
class JudgeSummary(Result):
    """The model that checked the rubrics."""

    model: str | None
    verdicts: int
    asked_twice: int
    agreed_with_itself: int
    unjudged_trials: int  # whose work is kept for it
    calls: int
    cost_usd: float | None  # in the run's total, and in no arm's
    unpriced_calls: int
    sentence: str


@dataclass(frozen=True, slots=True)
class PersonVerdict(Result):
    """A person's verdict on a trial, beside that of its criteria."""

    trial_id: str
    task: str
    arm: str
    accepted: bool
    person_accepts: bool


@dataclass(frozen=True, slots=True)
class PeopleSummary(Result):
    """The verdicts of `rejudge --verdicts`. They change no figure."""

    trials: int
    agreed: int
    verdicts: tuple[PersonVerdict, ...]
    sentence: str


def judge_summary(data: RunData) -> JudgeSummary | None:
    judge, judging = data.run.conditions.judge, data.judging
    if judge is None:
        return None
    counted = {trial.trial_id for trial in data.trials if trial.counts}
    verdicts = [verdict for verdict in judging.verdicts if verdict.trial_id in counted]
    twice = [verdict for verdict in verdicts if verdict.second_opinion is not None]
    agreed = sum(verdict.passed == verdict.second_opinion for verdict in twice)
    cost_usd = known_cost(judging.priced_usd, judging.unpriced_calls)
    spent = units.cost(cost_usd, judging.unpriced_calls, unknown="an unknown sum")
    sentence = (
        f"The judge, {judge.name}, gave {count(len(verdicts), 'verdict')}, and this run spent "
        f"{spent} on it, which is in no arm's cost."
    )
    if twice:
        sentence += f" Asked again about {len(twice):,}, it agreed with itself on {agreed:,}"
        sentence += ", which is too few to trust it by." if len(twice) < _FEW_REPEATS else "."
    return JudgeSummary(
        model=judge.name,
        verdicts=len(verdicts),
        asked_twice=len(twice),
        agreed_with_itself=agreed,
        unjudged_trials=len(judging.kept),
        calls=judging.calls,
        cost_usd=cost_usd,
        unpriced_calls=judging.unpriced_calls,
        sentence=sentence,
    )


def people_summary(data: RunData) -> PeopleSummary | None:
    by_people = data.judging.by_people
    verdicts = [
        PersonVerdict(
            trial.trial_id, trial.task, trial.arm, trial.accepted, by_people[trial.trial_id]
        )
        for trial in data.trials
        if trial.counts and trial.trial_id in by_people
    ]
    if not verdicts:
        return None
    too_kind = sum(verdict.accepted and not verdict.person_accepts for verdict in verdicts)
    too_strict = sum(verdict.person_accepts and not verdict.accepted for verdict in verdicts)
    agreed = len(verdicts) - too_kind - too_strict
    sentence = (
        f"People agree with {agreed:,} of the {count(len(verdicts), 'verdict')} that they gave."
    )
    if agreed < len(verdicts):
        sentence += (
            f" They reject {too_kind:,} of the accepted trials, and accept {too_strict:,} of the "
            "others. The figures here do not use their verdicts."
        )
    return PeopleSummary(len(verdicts), agreed, tuple(verdicts), sentence)


def warnings(data: RunData, arms: Iterable[str]) -> Iterator[str]:
    """What speaks against the verdicts on these arms."""
    arms = set(arms)
    trials = [trial for trial in data.trials if trial.counts and trial.arm in arms]
    if len(rules_of(trials, data.judging.rules)) > 1:
        yield about_rules(data.run.run_id)
    if (summary := judge_summary(data)) is None:
        return
    if summary.unjudged_trials:
        yield (
            f"The judge gave no verdict on {count(summary.unjudged_trials, 'trial')}. That work is "
            "kept, and `threeclocks run --resume` has it judged without running the agent again."
        )
    if summary.agreed_with_itself < _STEADY * summary.asked_twice:
        changed = summary.asked_twice - summary.agreed_with_itself
        yield (
            f"The judge changed its verdict on {changed:,} of the {summary.asked_twice:,} that it "
            "was asked about twice, so the accepted rates are partly chance. Make the rubric's "
            "items plainer, or choose a stronger judge."
        )
    if own := [arm for arm in arms_on_the_judge(data.run.conditions) if arm in arms]:
        yield (
            f"The judge, {summary.model}, is also the model of {listed(own)}. Models tend to "
            "favour their own work, so choose a judge that no arm uses."
        )


def arms_on_the_judge(conditions: Conditions) -> list[str]:
    judge = conditions.judge.name if conditions.judge else None
    return [
        arm.name
        for arm in conditions.arms
        if judge and any(is_same_model(judge, model.name or "") for model in arm.models.values())
    ]


def rules_of(trials: Iterable[TrialRecord], rules: Mapping[str, int]) -> set[int]:
    """The versions of the rules for facts under which these trials were judged."""
    return {rules[trial.trial_id] for trial in trials if trial.trial_id in rules}


def about_rules(older_run: str) -> str:
    return (
        "The documents were judged under different rules: those before version "
        f"{FACT_RULES} took a fact that is only denied as stated. "
        f"`threeclocks rejudge {older_run}` brings those verdicts up to date."
    )
