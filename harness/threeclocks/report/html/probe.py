"""The page of a probe: the report's document, with charts added."""

from collections.abc import Mapping, Sequence

from threeclocks.analysis import units
from threeclocks.analysis.grouping import grouped
from threeclocks.analysis.probe.results import ProbeReport, ProbeSummary
from threeclocks.analysis.run import curves
from threeclocks.report.html import page
from threeclocks.report.html.charts import ChartData, chart, point
from threeclocks.report.html.conditions import condition_lists
from threeclocks.report.views.probe import probe_view
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.text import count

# The charts have a line for each arm and number of streams: its label, and its sizes of input.
_Lines = Mapping[str, Sequence[ProbeSummary]]


def lines_of(report: ProbeReport) -> _Lines:
    return grouped(report.arms, lambda arm: f"{arm.arm}, {count(arm.concurrency, 'stream')}")


def probe_page(
    report: ProbeReport, calls: Sequence[ProbeCall], served: page.Served | None = None
) -> str:
    lines = lines_of(report)
    chart_data = {"reply": _speed_over_reply(lines, calls), "input": ttft_against_input(lines)}
    with_a_speed = [
        (index, label, summary)
        for index, (label, summaries) in enumerate(lines.items())
        for summary in summaries
        if summary.output_tokens_per_s.p50
    ]
    speeds = [
        max(summary.output_tokens_per_s.p50 or 0, summary.peak_tokens_per_s or 0)
        for _, _, summary in with_a_speed
    ]
    conditions = Conditions.parse(report.conditions)
    return page.render(
        "probe.html",
        probe_view(report),
        {"charts": chart_data},
        served,
        report=report,
        title=report.name or "probe",
        labels=list(lines),
        charts=chart_data,
        with_a_speed=with_a_speed,
        fastest=max(speeds, default=0),
        command=conditions.command,
        conditions=condition_lists(conditions),
    )


def _speed_over_reply(lines: _Lines, calls: Sequence[ProbeCall]) -> ChartData | None:
    """Each line's speed from the start of a reply to its end, at the first size of input."""
    series = []
    for index, (label, summaries) in enumerate(lines.items()):
        first = summaries[0]
        key = (first.arm, first.input, first.concurrency)
        its_calls = [call for call in calls if (call.arm, call.input, call.concurrency) == key]
        points = [
            point(share, speed, f"{label}, {first.input} input", f"{units.number(speed)} tokens/s")
            for share, speed in curves.speed_over_reply(its_calls)
        ]
        series.append({"arm": index, "style": "joined", "points": points})
    return chart({"title": "share of the reply", "share": True}, {"title": "tokens/s"}, series)


def ttft_against_input(lines: _Lines) -> ChartData | None:
    series = []
    for index, (label, summaries) in enumerate(lines.items()):
        points = []
        for summary in summaries:
            tokens, ttft_s = summary.input_tokens.p50, summary.ttft_s.p50
            # A picture's tokens are not prefilled as text is, so they do not belong on this line.
            if summary.input != "vision" and tokens and ttft_s:
                tooltip = (label, f"{tokens:,.0f} tokens", units.seconds(ttft_s))
                points.append(point(tokens, ttft_s, *tooltip))
        points.sort(key=lambda drawn: drawn["x"])
        series.append({"arm": index, "style": "joined", "points": points})
    x = {"title": "input tokens", "log": True}
    y = {"title": "first token", "suffix": " s", "log": True}
    return chart(x, y, series)
