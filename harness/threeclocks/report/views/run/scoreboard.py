"""Each arm's six leading figures. Labels, rates, times and costs are the cells of `accepted.py`."""

from collections.abc import Callable, Iterable
from functools import partial

from threeclocks.analysis import units
from threeclocks.analysis.decide.looks import confidence_text
from threeclocks.analysis.results import Distribution, Estimate
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.summary import Report
from threeclocks.report.document import NOTHING, Score, Scoreboard, ScoreColumn
from threeclocks.report.views.run import accepted


def scoreboard(report: Report) -> Scoreboard:
    def column(
        heading: str, note: str, json_field: str, score: Callable[[ArmSummary], Score]
    ) -> ScoreColumn:
        scores = [score(arm) if arm.trials else None for arm in report.arms]
        return ScoreColumn(heading, note, json_field, scores)

    call_clocks = [
        column("① First output", "median call", "first_output_s", _first_output),
        column("② Generation", "median call", "generation_s", _generation),
    ]
    if report.accepted is None:
        columns = [
            column("Accepted", "rate", "accepted_rate", _no_verdicts),
            column("Time", "mean trial", "mean_task_s", _mean_trial),
            column("Cost", "in all", "cost_usd", _whole_cost),
            *call_clocks,
            column("③ Task", "median trial", "all_task_s", lambda arm: _clock(arm.all_task_s)),
        ]
    else:
        time = partial(_time, scale=_highest(arm.time_per_accepted_s for arm in report.arms))
        cost = partial(_cost, scale=_highest(arm.cost_per_accepted_usd for arm in report.arms))
        columns = [
            column("Accepted", "rate", "accepted_rate", _rate),
            column("Time", "per accepted task", "time_per_accepted_s", time),
            column("Cost", "per accepted task", "cost_per_accepted_usd", cost),
            *call_clocks,
            column("③ Task", "median accepted", "task_s", _accepted_task),
        ]
    return Scoreboard(
        labels=[accepted.starred_label(arm, report) for arm in report.arms],
        models=[arm.model or "" for arm in report.arms],
        columns=columns,
        footnotes=_footnotes(report),
    )


def _footnotes(report: Report) -> list[str]:
    if report.accepted is None:
        return []
    intervals = "There are too few trials for intervals."
    if scopes := accepted.scopes_of_intervals(report):
        intervals = f"Intervals are {confidence_text(report.confidence)}, for {scopes}."
    method = f"Time and cost per accepted task count every trial, failed ones too. {intervals}"
    return [method, *accepted.star_footnotes(report)]


def _rate(arm: ArmSummary) -> Score:
    interval = accepted.interval(arm.accepted_rate, units.percent)
    small_print = _lines(interval, f"{arm.accepted:,} of {arm.trials:,}")
    return Score(accepted.accepted_rate(arm), small_print, _whisker(arm.accepted_rate, 1))


def _time(arm: ArmSummary, scale: float) -> Score:
    estimate = arm.time_per_accepted_s
    small_print = _lines(accepted.interval(estimate, units.seconds))
    return Score(accepted.time_per_accepted(arm), small_print, _whisker(estimate, scale))


def _cost(arm: ArmSummary, scale: float) -> Score:
    cost_text = partial(units.cost, unpriced_calls=arm.unpriced_calls)
    estimate = arm.cost_per_accepted_usd
    if arm.accepted:
        small_print = _lines(accepted.interval(estimate, cost_text))
    elif arm.cost_usd is None:
        small_print = ["cost unknown"]
    else:
        small_print = [f"spent {cost_text(arm.cost_usd)}"]
    return Score(accepted.cost_per_accepted(arm), small_print, _whisker(estimate, scale))


def _no_verdicts(arm: ArmSummary) -> Score:
    return Score(accepted.accepted_rate(arm), ["no verdicts"])


def _mean_trial(arm: ArmSummary) -> Score:
    small_print = []
    if arm.mean_person_s:
        small_print.append(f"and {units.seconds(arm.mean_person_s)} for the person")
    return Score(units.seconds(arm.mean_task_s), small_print)


def _whole_cost(arm: ArmSummary) -> Score:
    return Score(units.cost(arm.cost_usd, arm.unpriced_calls))


def _first_output(arm: ArmSummary) -> Score:
    return _clock(arm.first_output_s, _in_a_trial(arm.first_output_sum_s))


def _generation(arm: ArmSummary) -> Score:
    return _clock(arm.generation_s, _in_a_trial(arm.generation_sum_s))


def _in_a_trial(sums: Distribution) -> str:
    return f"{units.seconds(sums.p50)} in a trial" if sums.n else ""


def _accepted_task(arm: ArmSummary) -> Score:
    over_all = f"{units.seconds(arm.all_task_s.p50)} over all"
    if not arm.accepted:
        return Score(NOTHING, [over_all])
    return _clock(arm.task_s, over_all)


def _clock(clock: Distribution, note: str = "") -> Score:
    """The median, above the tail and `note`."""
    if not clock.n:
        tail = ""
    elif clock.p95 is None:
        tail = f"max {units.seconds(clock.max)}"
    else:
        tail = f"p95 {units.seconds(clock.p95)}"
    return Score(units.seconds(clock.p50), _lines(tail, note))


def _whisker(estimate: Estimate, scale: float) -> tuple[float, float, float] | None:
    if estimate.value is None or estimate.low is None or estimate.high is None or not scale:
        return None
    return estimate.low / scale, estimate.value / scale, estimate.high / scale


def _highest(estimates: Iterable[Estimate]) -> float:
    ends = (end for estimate in estimates for end in (estimate.value, estimate.high))
    return max((end for end in ends if end is not None), default=0)


def _lines(*texts: str) -> list[str]:
    return [text for text in texts if text]
