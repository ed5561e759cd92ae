"""The sentences that a run's report leads with."""

from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.decide.choice import best_first
from threeclocks.analysis.decide.results import Choice
from threeclocks.analysis.decide.wording import at_concurrency
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.spans.names import LOGS
from threeclocks.store.queries.records import RunRecord
from threeclocks.text import count

NO_REQUEST_SELECTED = (
    "This run is empty, since the last `threeclocks logs` selected no request. "
    "To select them all: threeclocks logs --since all"
)
_NO_VERDICT = (
    "Nothing judged this work, so the accepted rate, and the time and cost per accepted task, "
    "are unknown."
)
_LARGEST_PHASES = 3
_MOST_ARMS_IN_A_SHORT_ANSWER = 4
MOST_DECISIONS_IN_WORDS = 3  # with more candidates than this, a table has them all


def of_run(
    run: RunRecord,
    arms: Sequence[ArmSummary],
    comparisons: Sequence[Comparison],
    choices: Sequence[Choice],
    *,
    is_sweep: bool,
    short: bool = False,
) -> list[str]:
    """The decisions, or a sentence for each arm where there is nothing to compare.

    A `short` answer leaves the decisions' figures to a table, and speaks of few arms.
    """
    judged = run.accepted is not None
    if not run.trials and run.kind == LOGS:
        return [NO_REQUEST_SELECTED]
    if not run.trials:
        return ["No trial has reached a verdict." if judged else "No trial has ended."]
    if not judged:
        ended = [arm for arm in arms if arm.trials]
        if short and len(ended) > _MOST_ARMS_IN_A_SHORT_ANSWER:
            return [_NO_VERDICT]
        return [*map(_of_unjudged_arm, ended), _NO_VERDICT]
    if comparisons:
        return [
            at_concurrency(choice.concurrency, sentence) if is_sweep else sentence
            for choice in choices
            for sentence in _of_choice(choice, comparisons, short=short)
        ]
    if is_sweep:
        return [f"At concurrency {arm.concurrency}, {_of_arm(arm)}" for arm in arms]
    return [_of_arm(arm) for arm in arms]


def _of_choice(choice: Choice, comparisons: Sequence[Comparison], *, short: bool) -> list[str]:
    """The choice, and then the decisions with the best first. Of many, only the best."""
    decisions = {
        comparison.candidate: comparison.decision
        for comparison in comparisons
        if comparison.concurrency == choice.concurrency
    }
    ranked = best_first(decisions)
    best = decisions[ranked[0]]
    if len(ranked) == 1:
        return [best.claim if short else best.sentence]
    if short:
        # Only the claim says what the swap would give up.
        return [best.claim, choice.sentence] if choice.verdict == "swap" else [choice.sentence]
    if len(ranked) > MOST_DECISIONS_IN_WORDS:
        ranked = ranked[:1]
    return [choice.sentence, *(decisions[arm].sentence for arm in ranked)]


def _of_arm(arm: ArmSummary) -> str:
    if not arm.trials:
        return f"{arm.arm} has no finished trial."
    accepted = f"{arm.arm} got {arm.accepted:,} of {count(arm.trials, 'trial')} accepted"
    if not arm.accepted:
        return f"{accepted}, and spent {_spent(arm)}."
    time = units.at_least(arm.time_per_accepted_s.value, arm.untimed_trials)
    cost_usd = arm.cost_per_accepted_usd.value
    cost = units.cost(cost_usd, arm.unpriced_calls, unknown="an unknown cost")
    return f"{accepted}, at {time} and {cost} per accepted task."


def _of_unjudged_arm(arm: ArmSummary) -> str:
    """Time, cost and where the time went, for trials that have no verdict."""
    task_s = arm.mean_task_s or 0
    calls = count(round((arm.mean_calls or 0) * arm.trials), "call")
    person = units.seconds(arm.mean_person_s)
    if arm.trials == 1:
        sentence = f"{arm.arm} took {units.seconds(task_s)} and spent {_spent(arm)} on {calls}"
    else:
        sentence = (
            f"{arm.arm} took a mean of {units.seconds(task_s)} in {count(arm.trials, 'trial')}, "
            f"and spent {_spent(arm)} in all on {calls}"
        )
        person += " a trial"
    phases = [(seconds, phase) for phase, seconds in arm.phases.items() if seconds]
    largest = sorted(phases, reverse=True)[:_LARGEST_PHASES]
    if shares := [f"{units.percent(seconds / task_s)} {phase}" for seconds, phase in largest]:
        sentence += f": {', '.join(shares)}"
    if arm.mean_person_s:
        return f"{sentence}. Another {person}, waiting for the person, is outside the clocks."
    return f"{sentence}."


def _spent(arm: ArmSummary) -> str:
    return units.cost(arm.cost_usd, arm.unpriced_calls, unknown="an unknown sum")
