"""A candidate against its base: every figure in both scopes, and the decision."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threeclocks.analysis.decide.decision import decide
from threeclocks.analysis.decide.results import Decision
from threeclocks.analysis.decide.terms import Terms, terms_in_run, trials_of_arms
from threeclocks.analysis.results import Difference, Result, Scope
from threeclocks.analysis.stats import power
from threeclocks.analysis.stats.intervals import MARGIN, widest_scope
from threeclocks.analysis.stats.matchup import FIGURE_NAMES, Cell, FigureName, Matchup, cell_of
from threeclocks.analysis.stats.power import Needed
from threeclocks.spans.conditions import DecisionScope
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.text import count


@dataclass(frozen=True, slots=True)
class OnTheseTasks(Result):
    """A comparison's figures, with intervals for running these same tasks again."""

    task_ratio: Difference
    agent_ratio: Difference
    time_per_accepted_ratio: Difference
    agent_per_accepted_ratio: Difference
    cost_per_accepted_ratio: Difference
    accepted_rate_diff: Difference


@dataclass(frozen=True, slots=True)
class Comparison(Result):
    """Candidate ÷ base, or candidate − base, over the tasks that both arms ran.

    The intervals of its own figures are for `scope`, the widest that the sample can speak for.
    """

    base: str
    candidate: str
    concurrency: int | None
    decision: Decision
    pairs: int
    accepted_pairs: int
    tasks_both_ran: int
    tasks_both_passed: int  # what `task_ratio` and `agent_ratio` are over
    scope: Scope | None
    confidence: float
    warnings: tuple[str, ...]
    base_accepted_rate: float | None
    candidate_accepted_rate: float | None
    task_ratio: Difference
    agent_ratio: Difference
    time_per_accepted_ratio: Difference
    agent_per_accepted_ratio: Difference  # the same, less setup and checks
    cost_per_accepted_ratio: Difference
    accepted_rate_diff: Difference
    on_these_tasks: OnTheseTasks
    more_tasks: Mapping[str, int | None]  # that would decide each figure, if its value holds
    more_repeats: Mapping[str, int | None]  # in their place


class Pair(NamedTuple):
    """A trial of each arm, on one task and at one level of concurrency."""

    base: TrialRecord
    candidate: TrialRecord

    @property
    def accepted(self) -> bool:
        """Whether both were accepted."""
        return self.base.accepted and self.candidate.accepted


def compare_in_run(
    data: RunData, base: str, candidate: str, concurrency: int, *, candidates: int = 1
) -> Comparison:
    """Two arms of a run, by its own rule. The decision allows for so many `candidates`."""
    terms = terms_in_run(
        data.run.conditions,
        base,
        candidate,
        complete=data.run.status == "complete",
        levels=[concurrency],
        candidates=candidates,
    )
    base_trials, candidate_trials = trials_of_arms(data.trials, base, candidate, concurrency)
    return compare(base, base_trials, candidate, candidate_trials, terms)


def compare(
    base: str,
    base_trials: Iterable[TrialRecord],
    candidate: str,
    candidate_trials: Iterable[TrialRecord],
    terms: Terms | None = None,
) -> Comparison:
    """Compares the trials of the arm named `candidate` with those of `base`."""
    terms = terms or Terms()
    base_trials, candidate_trials = terms.at_last_look(base_trials, candidate_trials)
    matchup, alpha = Matchup(base_trials, candidate_trials), terms.alpha
    pairs, scope = paired(matchup), widest_scope(matchup.scope)

    def figures(scope: DecisionScope) -> dict[str, Difference]:
        return {name: matchup.contrast(name, scope).difference(alpha) for name in FIGURE_NAMES}

    needed: dict[str, Needed] = {
        name: _to_settle(matchup, name, scope, alpha) for name in FIGURE_NAMES
    }
    levels = {trial.concurrency for trial in (*base_trials, *candidate_trials)}
    base_rate, candidate_rate = matchup.accepted_rates if pairs else (None, None)
    return Comparison(
        base=base,
        candidate=candidate,
        concurrency=levels.pop() if len(levels) == 1 else None,
        decision=decide(base, base_trials, candidate, candidate_trials, terms, matchup),
        pairs=len(pairs),
        accepted_pairs=sum(pair.accepted for pair in pairs),
        tasks_both_ran=matchup.tasks,
        tasks_both_passed=matchup.tasks_both_passed,
        scope=matchup.scope,
        confidence=1 - alpha,
        warnings=tuple(_warnings(base, candidate, matchup, pairs)),
        base_accepted_rate=base_rate,
        candidate_accepted_rate=candidate_rate,
        **figures(scope),
        on_these_tasks=OnTheseTasks(**figures("these-tasks")),
        more_tasks={name: more.tasks for name, more in needed.items()},
        more_repeats={name: more.repeats for name, more in needed.items()},
    )


def paired(matchup: Matchup) -> list[Pair]:
    """As many pairs as each cell has: those of one repeat number, and then the rest in order."""
    cells: defaultdict[Cell, tuple[dict[int, TrialRecord], dict[int, TrialRecord]]]
    cells = defaultdict(lambda: ({}, {}))
    for side, trials in enumerate((matchup.base, matchup.candidate)):
        for trial in trials:
            cells[cell_of(trial)][side][trial.repeat] = trial
    pairs = []
    for _, (base, candidate) in sorted(cells.items()):
        repeats = [(repeat, repeat) for repeat in sorted(base.keys() & candidate.keys())]
        repeats += zip(
            sorted(base.keys() - candidate), sorted(candidate.keys() - base), strict=False
        )
        pairs += [Pair(base[of_base], candidate[of_candidate]) for of_base, of_candidate in repeats]
    return pairs


def _to_settle(matchup: Matchup, name: FigureName, scope: DecisionScope, alpha: float) -> Needed:
    """How many more tasks or repeats would settle an undecided figure.

    It is settled by showing a difference, or by showing that the arms are the same. This aims at
    whichever leaves the interval more room, since that takes fewer trials.
    """
    contrast = matchup.contrast(name, scope)
    if contrast.value is None or contrast.difference(alpha).verdict != "undecided":
        return Needed()
    no_difference = 1 if contrast.is_ratio else 0
    thresholds: Sequence[float] = [no_difference]
    if abs(contrast.value - no_difference) < MARGIN / 2:
        thresholds = [no_difference - MARGIN, no_difference + MARGIN]
    return power.for_comparison(matchup, name, scope, alpha, *thresholds)


def _warnings(base: str, candidate: str, matchup: Matchup, pairs: Sequence[Pair]) -> Iterator[str]:
    if not pairs:
        return
    both = f"{candidate} with {base}"
    if matchup.left_out_trials:
        yield (
            f"The comparison of {both} leaves out {count(matchup.left_out_trials, 'trial')} of "
            "tasks that the other arm did not finish."
        )
    if not matchup.is_balanced:
        yield (
            "Some tasks have more trials than others. A comparison weighs each task the same, so "
            "its ratios may differ from those of the arms' own figures."
        )
    if matchup.scope and not matchup.has_repeats:
        yield (
            "With one repeat, nothing shows how much a task varies from one trial to the next. So "
            "the intervals for these tasks rest on the spread between tasks, which is wider."
        )
    elif matchup.scope and matchup.repeats_are_alike:
        yield (
            f"In the comparison of {both}, every repeat of a task took the same time and had the "
            "same verdict. The intervals still allow for a failure that was not seen. If the "
            "repeats are copies of one trial, the intervals are too narrow."
        )
    if split := sum(pair.base.split_block != pair.candidate.split_block for pair in pairs):
        yield (
            f"In {count(split, 'pair')} of trials of {candidate} and {base}, one ran before the "
            "run was stopped and the other after it was resumed. A provider may have changed in "
            "between."
        )
    yield from _about_unknown_costs(base, matchup.base)
    yield from _about_unknown_costs(candidate, matchup.candidate)


def _about_unknown_costs(arm: str, trials: Sequence[TrialRecord]) -> Iterator[str]:
    unpriced = [trial for trial in trials if trial.unpriced_calls and trial.calls]
    if not unpriced:
        return
    calls = count(sum(trial.unpriced_calls for trial in unpriced), "call")
    if all(trial.has_cost_bound for trial in unpriced):
        yield (
            f"{arm} made {calls} of unknown cost. A comparison takes such a call to cost between "
            "nothing and as much as that arm's most expensive trial."
        )
    else:
        yield (
            f"{arm} made {calls} with no price, so a comparison can show that it costs more, but "
            "never that it costs less."
        )
