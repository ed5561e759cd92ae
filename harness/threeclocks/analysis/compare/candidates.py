"""All the candidates of a run against its base: the comparisons, the choice, and the next step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from threeclocks.analysis.compare.pairs import Comparison, compare_in_run
from threeclocks.analysis.decide import looks, next_step
from threeclocks.analysis.decide.choice import choose
from threeclocks.analysis.decide.results import Choice, NextStep
from threeclocks.analysis.overview import RunSummary
from threeclocks.store.queries.records import RunData


class Contest(NamedTuple):
    """What a report says of its candidates. It is empty for a run with one arm or no verdicts."""

    comparisons: tuple[Comparison, ...] = ()
    choices: tuple[Choice, ...] = ()
    allowance: str | None = None
    next_step: NextStep | None = None


def contest(data: RunData, run: RunSummary, arms: Sequence[str], levels: Sequence[int]) -> Contest:
    """The first of `arms` is the base."""
    conditions, candidates = data.run.conditions, arms[1:]
    step = next_step.to_finish(run, data)
    if not candidates or data.run.accepted is None:
        return Contest(next_step=step)

    def is_ahead(level: int, arm: str, rival: str) -> bool:
        comparison = compare_in_run(data, rival, arm, level, candidates=len(candidates))
        return comparison.decision.ratio.verdict == "better"

    comparisons, choices = [], []
    for level in levels:
        decisions = {}
        for arm in candidates:
            comparison = compare_in_run(data, arms[0], arm, level, candidates=len(candidates))
            comparisons.append(replace(comparison, concurrency=level))
            decisions[arm] = comparison.decision
        choice = choose(conditions, level, arms[0], decisions, partial(is_ahead, level))
        choices.append(choice)
        if step is None and choice.verdict == "undecided" and run.status == "complete":
            step = next_step.to_decide(decisions[choice.arm], arms[0], choice.arm, data)
    allowance = None
    if any(comparison.scope for comparison in comparisons):
        allowance = looks.allowance(conditions, len(candidates))
    return Contest(tuple(comparisons), tuple(choices), allowance, step)
