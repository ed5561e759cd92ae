"""The tables about the phase `wait`: the time from a request to its first token."""

from collections.abc import Callable

from threeclocks.analysis import units
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.run.waits import WaitSplit
from threeclocks.report.document import NOTHING, Column, Table
from threeclocks.report.views.run.arms import ArmColumn, table_of_arms


def cache_table(report: Report) -> Table[ArmSummary]:
    columns: list[ArmColumn] = [
        Column("cache hits", lambda arm: units.percent(arm.waits.cache_hit_share)),
        Column("per 1k uncached", _growth, "first token grows"),
        Column("interval", _growth_interval, "first token grows", is_text=True, is_quiet=True),
    ]
    note = "share of the main agent's input tokens"
    if any(arm.waits.throttled_calls or arm.waits.mean_held_s for arm in report.arms):
        columns += [
            Column("429s", lambda arm: f"{arm.waits.throttled_calls:,}", "throttling"),
            Column("in retry", lambda arm: units.seconds(arm.waits.mean_throttled_s), "throttling"),
            Column("held back", lambda arm: units.seconds(arm.waits.mean_held_s), "throttling"),
        ]
        note += "; throttling: for a trial, and held back is outside the clocks"
        if report.judge:
            note += " and includes the judge's time"
    return table_of_arms(report, "Cache and prefill", note, columns)


def _growth(arm: ArmSummary) -> str:
    """How much later the first token comes for each 1,000 tokens of uncached input."""
    slope = arm.waits.per_1k_uncached_s
    if slope.value is None or slope.low is None:
        return units.UNKNOWN
    return f"{_milliseconds(slope.value)} ms" if slope.low > 0 else "not clearly"


def _growth_interval(arm: ArmSummary) -> str:
    slope = arm.waits.per_1k_uncached_s
    if slope.low is None or slope.high is None:
        return ""
    return f"{_milliseconds(slope.low)} to {_milliseconds(slope.high)} ms"


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:z,.1f}"  # z: never "-0.0"


def inside_wait_table(report: Report) -> Table[ArmSummary] | None:
    """None if no arm's server gave its own timings."""
    splits = [arm.waits.split for arm in report.arms if arm.waits.split]
    if not splits:
        return None
    columns: list[ArmColumn] = [
        Column("calls", lambda arm: f"{arm.waits.split.calls:,}" if arm.waits.split else NOTHING),
        _split_column("wait", lambda split: split.wait_s),
        _split_column("network", lambda split: split.network_s),
        _split_column("queue", lambda split: split.queue_s),
        _split_column("prefill", lambda split: split.prefill_s),
    ]
    if any(split.decoding_s for split in splits):
        columns.append(_split_column("decoding", lambda split: split.decoding_s))
    note = "mean seconds for a call, by the server's own timings"
    if any(split.queue_s is None for split in splits):
        note += "; an unknown queue is in network"
    return table_of_arms(report, "Inside wait", note, columns)


def _split_column(heading: str, seconds_of: Callable[[WaitSplit], float | None]) -> ArmColumn:
    def cell(arm: ArmSummary) -> str:
        split = arm.waits.split
        return units.number(seconds_of(split), 3) if split else ""

    return Column(heading, cell)
