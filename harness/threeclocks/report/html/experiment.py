"""The page of an experiment: the report's document, with charts and every trial added."""

from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.logs.results import LogsReport
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.whatif.wording import assumes
from threeclocks.report.html import charts, page, trials
from threeclocks.report.html.conditions import condition_lists
from threeclocks.report.html.embedded_trials import TRANSCRIPT, WATERFALL, EmbeddedTrials
from threeclocks.report.html.whatif import SpeedPredictions, whatif_data
from threeclocks.report.views.run.logs import page_tables
from threeclocks.report.views.run.report import run_view
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.records import TrialRecord

# What replaces these depends on the size of the rest, so it goes in last. Text from data cannot
# hold them, since its < is escaped.
_TRIALS_PLACEHOLDER = "<!-- packed trials -->"
_NOTICE_PLACEHOLDER = "<!-- left out -->"
_NOTICE_BYTES = 1000


def experiment_page(
    report: Report,
    records: Sequence[TrialRecord],
    embedded: EmbeddedTrials,
    predictions: SpeedPredictions,
    show_command: str,
) -> str:
    """`show_command` prints a TRIAL that the page has no room for."""
    chart_data = {
        "cost": charts.time_against_cost(report),
        "share": charts.accepted_by_time(report, records),
        "load-time": charts.time_against_load(report),
        "load-rate": charts.throughput_against_load(report),
    }
    labels = units.arm_labels(report.arms)
    whatif = whatif_data(report, predictions)
    conditions = Conditions.parse(report.conditions)
    judged = report.accepted is not None
    script_data = {
        "arms": labels,
        "charts": chart_data,
        "whatif": whatif,
        "content": embedded.content,
        **trials.index(report, records, reasons=embedded.reasons),
    }
    html = page.render(
        "experiment.html",
        run_view(report),
        script_data,
        report=report,
        title=report.name or f"run {report.run}",
        labels=labels,
        charts=chart_data,
        logs_tables=page_tables(report) if isinstance(report, LogsReport) else [],
        whatif=whatif,
        assumes=assumes(judged=judged),
        judged=judged,
        has_trials=bool(records),
        has_transcripts=embedded.content,
        command=conditions.command,
        conditions=condition_lists(conditions),
    )
    embedded.make_room_for(len(html.encode()) + len(show_command.encode()) + _NOTICE_BYTES)
    notice = page.render_fragment(
        "left_out.html",
        transcripts=embedded.left_out(TRANSCRIPT),
        waterfalls=embedded.left_out(WATERFALL),
        show_command=show_command,
    )
    html = html.replace(_NOTICE_PLACEHOLDER, notice, 1)
    return html.replace(_TRIALS_PLACEHOLDER, embedded.html(), 1)
