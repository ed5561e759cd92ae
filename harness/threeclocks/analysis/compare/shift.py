"""How one arm's figures moved between two sets of its trials, on the same tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from threeclocks.analysis import units
from threeclocks.analysis.compare.pairs import compare
from threeclocks.analysis.decide.terms import Terms
from threeclocks.analysis.decide.wording import ratio_text
from threeclocks.analysis.results import Difference, Result
from threeclocks.analysis.stats.intervals import ALPHA
from threeclocks.spans.names import Outcome
from threeclocks.store.queries.records import TrialRecord

_RATIOS = {
    "time_per_accepted_ratio": "time per accepted task",
    "cost_per_accepted_ratio": "cost per accepted task",
    "first_output_ratio": "time to first output",
    "generation_ratio": "generation time",
    "task_ratio": "task time",
}
# Any one of those, or the rate, marks a shift. So they share the chance of a false mark.
_TERMS = Terms(alpha=ALPHA / (len(_RATIOS) + 1))


@dataclass(frozen=True, slots=True)
class Shift(Result):
    """Later ÷ earlier, or later − earlier, on these tasks. The intervals hold 95% together."""

    time_per_accepted_ratio: Difference
    cost_per_accepted_ratio: Difference
    accepted_rate_diff: Difference
    first_output_ratio: Difference  # clock 1, of a trial's mean for a call
    generation_ratio: Difference  # clock 2, likewise
    task_ratio: Difference  # clock 3, of the accepted trials
    moved: tuple[str, ...] = ()  # each figure that is shown to differ, in words

    @property
    def can_tell(self) -> bool:
        """Whether there were enough trials for any interval."""
        figures = [self.accepted_rate_diff, *(getattr(self, name) for name in _RATIOS)]
        return any(figure.low is not None for figure in figures)


def shift(earlier: Sequence[TrialRecord], later: Sequence[TrialRecord]) -> Shift:
    def clock_ratio(clock_sum_s: Callable[[TrialRecord], float | None]) -> Difference:
        before, after = (_timed_by(clock_sum_s, trials) for trials in (earlier, later))
        return compare("earlier", before, "later", after, _TERMS).on_these_tasks.task_ratio

    figures = compare("earlier", earlier, "later", later, _TERMS).on_these_tasks
    result = Shift(
        time_per_accepted_ratio=figures.time_per_accepted_ratio,
        cost_per_accepted_ratio=figures.cost_per_accepted_ratio,
        accepted_rate_diff=figures.accepted_rate_diff,
        first_output_ratio=clock_ratio(lambda trial: trial.first_output_sum_s),
        generation_ratio=clock_ratio(lambda trial: trial.generation_sum_s),
        task_ratio=figures.task_ratio,
    )
    return replace(result, moved=tuple(_moved(result)))


def has_moved(figure: Difference) -> bool:
    return figure.verdict in ("better", "worse")


def ratio_in_words(ratio: Difference) -> str:
    """Such as "1.40× (1.21 to 1.62)", "at least 1.21×" or "unknown"."""
    return ratio_text(ratio) or units.UNKNOWN


def not_ruled_out(figures: Shift) -> str:
    """A clause to follow "no drift", which few trials would otherwise pass off as steadiness."""
    ratio = figures.time_per_accepted_ratio
    if not ratio.low or ratio.high is None:
        return "a change in time of any size is not ruled out"
    fold = max(ratio.high, 1 / ratio.low)
    return f"a change in time of up to {units.number(fold)}-fold is not ruled out"


def _timed_by(
    clock_sum_s: Callable[[TrialRecord], float | None], trials: Sequence[TrialRecord]
) -> list[TrialRecord]:
    """The trials with a call's clock in place of their own. It holds whatever their outcome."""
    return [
        replace(trial, task_s=sum_s / trial.calls, outcome=Outcome.ACCEPTED)
        for trial in trials
        if (sum_s := clock_sum_s(trial))
    ]


def _moved(figures: Shift) -> Iterator[str]:
    rate = figures.accepted_rate_diff
    if has_moved(rate) and rate.value is not None:
        yield f"accepted rate {100 * rate.value:+.0f} points"
    for name, label in _RATIOS.items():
        ratio: Difference = getattr(figures, name)
        if has_moved(ratio):
            yield f"{label} {ratio_in_words(ratio)}"
