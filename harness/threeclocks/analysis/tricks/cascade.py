"""A cascade of two arms, from trials already run: the cheap one, and the dear one if it fails.

It follows the rules of `escalate` with `fresh = true`, so that such an arm can confirm it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison, compare
from threeclocks.analysis.decide.looks import alpha_of
from threeclocks.analysis.decide.terms import Terms
from threeclocks.analysis.decide.wording import at_concurrency, points, ratio_text
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.overview import about_simulation
from threeclocks.analysis.results import Estimate, Result, Scope
from threeclocks.analysis.stats.matchup import by_block
from threeclocks.analysis.stats.sample import Sample, accepted_rate, per_accepted
from threeclocks.analysis.tricks.signs import ASSUMES_A_CHECK
from threeclocks.errors import BadInput, nearest
from threeclocks.spans.names import Outcome
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.queries.run.tricks import AttemptRow
from threeclocks.text import count

CASCADE = "cascade"


@dataclass(frozen=True, slots=True)
class PolicyFigures(Result):
    """The cascade, or one of its arms alone, over the same tasks and repeats."""

    arm: str
    predicted: bool
    trials: int
    accepted_rate: Estimate
    time_per_accepted_s: Estimate
    cost_per_accepted_usd: Estimate  # unknown if any call had no price
    mean_task_s: float | None
    mean_cost_usd: float | None


@dataclass(frozen=True, slots=True)
class CascadeAtLevel(Result):
    """The prediction at one level of concurrency."""

    concurrency: int
    scope: Scope | None
    escalated_share: Estimate
    cascade: PolicyFigures
    cheap: PolicyFigures
    dear: PolicyFigures
    against_dear: Comparison
    against_cheap: Comparison


@dataclass(frozen=True, slots=True)
class CascadePrediction(Result):
    """What `threeclocks whatif --cascade` shows."""

    run: str
    name: str | None
    simulated: bool
    cheap: str
    dear: str
    confidence: float
    answer: tuple[str, ...]
    assumes: tuple[str, ...]
    levels: tuple[CascadeAtLevel, ...]
    warnings: tuple[str, ...]


def predict_cascade(
    run: RunRecord,
    trials: Sequence[TrialRecord],
    later_attempts: Sequence[AttemptRow],
    arms: Sequence[str],
    notes: Sequence[str] = (),
) -> CascadePrediction:
    """`arms` are the cheap one and the dear one. Raises BadInput if they have no task in common."""
    cheap, dear = _checked_arms(run, trials, arms)
    first, second = (by_block(trial for trial in trials if trial.arm == arm) for arm in arms)
    blocks = sorted(first.keys() & second.keys())
    if not blocks:
        raise BadInput(
            f"--cascade: {cheap} and {dear} have finished no task in common in run {run.run_id}. "
            "Finish the run with `threeclocks run --resume`."
        )
    attempts = grouped(later_attempts, lambda row: row.trial_id)
    pairs = [(first[block], second[block]) for block in blocks]
    by_level = grouped(pairs, lambda pair: pair[0].concurrency)
    levels = [_at_level(run, by_level[level], attempts) for level in sorted(by_level)]
    warnings = [*about_simulation(run.simulated), *notes]
    if unpaired := len(first.keys() ^ second.keys()):
        warnings.append(
            f"It leaves out {count(unpaired, 'trial')} with no partner in the other arm."
        )
    if any(level.cascade.mean_cost_usd is None for level in levels):
        warnings.append("Some trials' cost is not known in full, so the cascade's is unknown.")
    if any(level.scope is None for level in levels):
        warnings.append("There are too few trials for intervals. Add tasks or repeats.")
    return CascadePrediction(
        run=run.run_id,
        name=run.name,
        simulated=run.simulated,
        cheap=cheap,
        dear=dear,
        confidence=1 - alpha_of(run.conditions),
        answer=tuple(_answer(levels)),
        assumes=_assumptions(cheap, dear, _dear_attempts(run)),
        levels=tuple(levels),
        warnings=tuple(warnings),
    )


def _checked_arms(
    run: RunRecord, trials: Sequence[TrialRecord], arms: Sequence[str]
) -> tuple[str, str]:
    if len(arms) != 2 or arms[0] == arms[1]:
        raise BadInput("--cascade: takes two different arms, the cheap one first, as small,large.")
    if run.accepted is None:
        raise BadInput(
            f"--cascade: the trials of run {run.run_id} have no verdicts, so nothing says when to "
            "escalate. Name an experiment's run."
        )
    known = {*run.conditions.arm_names, *(trial.arm for trial in trials)}
    for arm in arms:
        if arm not in known:
            raise BadInput(f"--cascade: run {run.run_id} has no arm '{arm}'. {nearest(arm, known)}")
    return arms[0], arms[1]


def _dear_attempts(run: RunRecord) -> int:
    """The cheap arm has had one of the run's attempts."""
    return max((run.conditions.attempts or 1) - 1, 1)


def _at_level(
    run: RunRecord,
    pairs: Sequence[tuple[TrialRecord, TrialRecord]],
    attempts: Mapping[str, Sequence[AttemptRow]],
) -> CascadeAtLevel:
    alpha = alpha_of(run.conditions)
    cheap, dear = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    cascade, escalated = [], set()
    for of_cheap, of_dear in pairs:
        trial = _up_to(1, of_cheap, attempts[of_cheap.trial_id])
        limit_s = run.conditions.time_limit_s
        has_time = limit_s is None or trial.task_s < limit_s
        if trial.outcome in (Outcome.REJECTED, Outcome.LIMIT) and has_time:
            escalated.add(trial.trial_id)
            second = _up_to(_dear_attempts(run), of_dear, attempts[of_dear.trial_id])
            trial = _one_after_the_other(trial, second, limit_s)
        cascade.append(replace(trial, arm=CASCADE))
    sample = Sample(cascade, alpha)
    terms = Terms(run.conditions.decide, alpha, decision_alpha=alpha)
    return CascadeAtLevel(
        concurrency=cascade[0].concurrency,
        scope=sample.scope,
        escalated_share=sample.share(lambda trial: trial.trial_id in escalated, lambda _: 1),
        cascade=_figures(cascade, alpha, predicted=True),
        cheap=_figures(cheap, alpha, predicted=False),
        dear=_figures(dear, alpha, predicted=False),
        against_dear=compare(dear[0].arm, dear, CASCADE, cascade, terms),
        against_cheap=compare(cheap[0].arm, cheap, CASCADE, cascade, terms),
    )


def _up_to(attempts: int, trial: TrialRecord, later: Sequence[AttemptRow]) -> TrialRecord:
    """The trial as it stood after so many attempts."""
    dropped = [row for row in later if row.attempt > attempts]
    if not dropped:
        return trial
    dropped_s = sum(row.task_s for row in dropped)
    dropped_usd = sum(row.priced_usd for row in dropped)
    dropped_usd += (trial.hardware_usd or 0) * dropped_s / trial.task_s
    return replace(
        trial,
        outcome=Outcome.REJECTED,
        task_s=trial.task_s - dropped_s,
        agent_s=trial.agent_s - sum(row.agent_s for row in dropped),
        cost_usd=None if trial.cost_usd is None else max(trial.cost_usd - dropped_usd, 0),
        calls=trial.calls - sum(row.calls for row in dropped),
        unpriced_calls=trial.unpriced_calls - sum(row.unpriced_calls for row in dropped),
    )


def _one_after_the_other(
    first: TrialRecord, second: TrialRecord, limit_s: float | None
) -> TrialRecord:
    """Both as one trial. If the time limit cuts the second, its cost is cut in proportion."""
    outcome, share = second.outcome, 1.0
    if limit_s is not None and first.task_s + second.task_s > limit_s:
        outcome, share = Outcome.LIMIT, (limit_s - first.task_s) / second.task_s
    both = (first, second)
    return replace(
        first,
        outcome=outcome,
        task_s=first.task_s + share * second.task_s,
        agent_s=first.agent_s + share * second.agent_s,
        cost_usd=(first.cost_usd or 0) + share * (second.cost_usd or 0),
        calls=first.calls + second.calls,
        unpriced_calls=first.unpriced_calls + second.unpriced_calls,
        untimed=first.untimed or second.untimed,
        has_cost_bound=all(trial.has_cost_bound for trial in both if trial.unpriced_calls),
    )


def _figures(trials: Sequence[TrialRecord], alpha: float, *, predicted: bool) -> PolicyFigures:
    sample = Sample(trials, alpha)
    time, mean_s, cost, mean_usd = Estimate(), None, Estimate(), None
    if not any(trial.untimed for trial in trials):
        time = per_accepted(sample, lambda trial: trial.task_s)
        mean_s = sum(trial.task_s for trial in trials) / len(trials)
    if not any(trial.unpriced_calls or trial.cost_usd is None for trial in trials):
        cost = per_accepted(sample, lambda trial: trial.cost_usd or 0)
        mean_usd = sum(trial.cost_usd or 0 for trial in trials) / len(trials)
    rate = accepted_rate(sample)
    return PolicyFigures(trials[0].arm, predicted, len(trials), rate, time, cost, mean_s, mean_usd)


def _answer(levels: Sequence[CascadeAtLevel]) -> Iterator[str]:
    for level in levels:
        cascade, cheap, dear = level.cascade, level.cheap.arm, level.dear.arm
        comparison = level.against_dear.on_these_tasks
        sentence = (
            f"Trying {cheap} first and then {dear} would get "
            f"{units.percent(cascade.accepted_rate.value)} accepted: "
            f"{units.percent(level.escalated_share.value)} of the trials would go on to {dear}."
        )
        ratios = [
            ratio_text(comparison.time_per_accepted_ratio, "the time"),
            ratio_text(comparison.cost_per_accepted_ratio, "the cost"),
        ]
        if known := " and ".join(filter(None, ratios)):
            sentence += (
                f" Against {dear} alone on these tasks, that is {known} per accepted task, and "
                f"{points(comparison.accepted_rate_diff.value or 0)} points of accepted rate."
            )
        yield at_concurrency(level.concurrency, sentence) if len(levels) > 1 else sentence


def _assumptions(cheap: str, dear: str, dear_attempts: int) -> tuple[str, ...]:
    return (
        f"This is a prediction, and {ASSUMES_A_CHECK}",
        f"{cheap} gets one attempt. If that is rejected or reaches a limit, {dear} gets "
        f"{count(dear_attempts, 'attempt')} in a clean workspace, with no word of the first.",
        f"{dear} then does what it did alone on the same task and repeat, within one time limit "
        "for both.",
    )
