"""A decision's intervals as they stood while the trials came in, for someone who watches a run.

Only a planned look decides. The intervals between looks have the same level, but each one that is
read is another chance to be fooled, for which that level does not allow.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from threeclocks.analysis.decide.rule import GOAL_FIGURES
from threeclocks.analysis.decide.terms import terms_in_run, trials_of_arms
from threeclocks.analysis.results import Estimate
from threeclocks.analysis.stats.matchup import FigureName, Matchup, by_block
from threeclocks.store.queries.records import RunData, TrialRecord

_MOST_POINTS = 20  # beside the looks and the latest


@dataclass(frozen=True, slots=True)
class Interim:
    """The figures that a decision rests on, from the first `trials` of its two arms.

    They carry no verdict, since between looks there is none.
    """

    trials: int
    ratio: Estimate
    rate_diff: Estimate
    is_look: bool


def narrowing(data: RunData, base: str, candidate: str, concurrency: int) -> list[Interim]:
    """The last has every trial so far, and so has the figures of the report's decision."""
    conditions = data.run.conditions
    arms = {*conditions.arm_names, *(trial.arm for trial in data.trials)}
    terms = terms_in_run(
        conditions,
        base,
        candidate,
        complete=data.run.status == "complete",
        levels=[concurrency],
        candidates=len(arms) - 1,
    )
    base_trials, candidate_trials = terms.at_last_look(
        *trials_of_arms(data.trials, base, candidate, concurrency)
    )
    blocks = _blocks_in_order(
        [*by_block(base_trials).values(), *by_block(candidate_trials).values()]
    )

    # An extension changes the level and the plan, so the looks before it cannot be drawn again.
    planned_looks = () if conditions.extensions else terms.looks
    looks = {
        done
        for done in range(1, len(blocks))
        if blocks[done - 1][0].repeat in planned_looks
        and blocks[done][0].repeat > blocks[done - 1][0].repeat
    }
    if not any(arm.blocks for arm in terms.missing(base_trials, candidate_trials)):
        looks.add(len(blocks))

    def figure(matchup: Matchup, name: FigureName) -> Estimate:
        difference = matchup.contrast(name, terms.rule.scope).difference(terms.decision_alpha)
        return Estimate(difference.value, difference.low, difference.high)

    interims = []
    for done in sorted({*_evenly(len(blocks)), *looks} - {0}):
        trials = [trial for block in blocks[:done] for trial in block]
        matchup = Matchup(*trials_of_arms(trials, base, candidate, concurrency))
        ratio = figure(matchup, GOAL_FIGURES[terms.rule.goal])
        rate_diff = figure(matchup, "accepted_rate_diff")
        interims.append(Interim(len(trials), ratio, rate_diff, is_look=done in looks))
    return interims


def _blocks_in_order(trials: Sequence[TrialRecord]) -> list[list[TrialRecord]]:
    """The trials of each task and repeat, round by round and in the order in which they began."""
    blocks: dict[tuple[str, int], list[TrialRecord]] = {}
    for trial in sorted(trials, key=lambda trial: (trial.repeat, trial.started_at or datetime.min)):
        blocks.setdefault((trial.task, trial.repeat), []).append(trial)
    return list(blocks.values())


def _evenly(total: int) -> Iterator[int]:
    """Counts up to `total`. The step is a power of two, so that the points stay as it grows."""
    step = 2 ** math.ceil(math.log2(max(total / _MOST_POINTS, 1)))
    yield from range(step, total, step)
    yield total
