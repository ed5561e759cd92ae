"""The page of an experiment: the report's document, with charts and every trial added."""

import shlex
from collections.abc import Sequence

from threeclocks.analysis import units
from threeclocks.analysis.logs.results import LogsReport
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.whatif.wording import assumes
from threeclocks.report.html import charts, page, trials
from threeclocks.report.html.conditions import condition_lists
from threeclocks.report.html.embedded_trials import TRANSCRIPT, WATERFALL, EmbeddedTrials
from threeclocks.report.html.progress import RunProgress
from threeclocks.report.html.whatif import SpeedPredictions, whatif_data
from threeclocks.report.views.run.logs import page_tables
from threeclocks.report.views.run.report import run_view
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.unfinished import UnfinishedTrial

# What replaces these depends on the size of the rest, so it goes in last. Text from data cannot
# hold them, since its < is escaped.
_FIRST_TRIAL_PLACEHOLDER = "<!-- first trial -->"
_TRIALS_PLACEHOLDER = "<!-- packed trials -->"
_NOTICE_PLACEHOLDER = "<!-- left out -->"
_NOTICE_BYTES = 1000


def experiment_page(
    report: Report,
    records: Sequence[TrialRecord],
    unfinished: Sequence[UnfinishedTrial],
    embedded: EmbeddedTrials,
    predictions: SpeedPredictions,
    db_words: Sequence[str],
) -> str:
    """The page as one file. `db_words` end the commands that it suggests."""
    html = _render(
        report,
        records,
        unfinished,
        predictions,
        db_words,
        content=embedded.content,
        reasons=embedded.reasons,
    )
    commands = {
        "show_command": shlex.join(["threeclocks", "show", "TRIAL", "--full", *db_words]),
        "view_command": shlex.join(["threeclocks", "view", *db_words]),
    }
    commands_bytes = len("".join(commands.values()).encode())
    embedded.make_room_for(len(html.encode()) + commands_bytes + _NOTICE_BYTES)
    notice = page.render_fragment(
        "left_out.html",
        transcripts=embedded.left_out(TRANSCRIPT),
        waterfalls=embedded.left_out(WATERFALL),
        **commands,
    )
    opens_with = report.look_at.trial_id if report.look_at else None
    first = next((index for index, trial in enumerate(records) if trial.trial_id == opens_with), 0)
    of_first, others = embedded.elements(first)
    html = html.replace(_NOTICE_PLACEHOLDER, notice, 1)
    html = html.replace(_FIRST_TRIAL_PLACEHOLDER, "".join(of_first), 1)
    before, _, after = html.partition(_TRIALS_PLACEHOLDER)
    return "".join([before, *others, after])


def served_experiment_page(
    report: Report,
    data: RunData,
    unfinished: Sequence[UnfinishedTrial],
    progress: RunProgress,
    predictions: SpeedPredictions | None,
    db_words: Sequence[str],
    served: page.Served,
) -> str:
    """The page under `view`, which fetches each trial when it is opened."""
    return _render(
        report,
        data.trials,
        unfinished,
        predictions,
        db_words,
        content=data.run.keeps_content is not False,
        reasons=True,
        progress=progress,
        served=served,
    )


def _render(
    report: Report,
    records: Sequence[TrialRecord],
    unfinished: Sequence[UnfinishedTrial],
    predictions: SpeedPredictions | None,
    db_words: Sequence[str],
    *,
    content: bool,
    reasons: bool,
    progress: RunProgress | None = None,
    served: page.Served | None = None,
) -> str:
    chart_data = {
        **(progress.charts if progress else {}),
        "cost": charts.time_against_cost(report),
        "share": charts.accepted_by_time(report, records),
        "load-time": charts.time_against_load(report),
        "load-rate": charts.throughput_against_load(report),
    }
    labels = units.arm_labels(report.arms)
    whatif = whatif_data(report, predictions) if predictions else None
    conditions = Conditions.parse(report.conditions)
    judged = report.accepted is not None
    next_command = None
    if report.next_step and report.next_step.command:
        next_command = shlex.join(["threeclocks", *report.next_step.command, *db_words])
    script_data = {
        "charts": chart_data,
        "whatif": whatif,
        "content": content,
        **trials.index(report, records, unfinished, reasons=reasons),
    }
    return page.render(
        "experiment.html",
        run_view(report),
        script_data,
        served,
        report=report,
        title=report.name or f"run {report.run}",
        labels=labels,
        charts=chart_data,
        logs_tables=page_tables(report) if isinstance(report, LogsReport) else [],
        whatif=whatif,
        assumes=assumes(judged=judged),
        judged=judged,
        offers_whatif=predictions is None and report.status != "running",
        next_command=next_command,
        progress=progress,
        unfinished=trials.unfinished_table(report, unfinished) if unfinished else None,
        has_trials=bool(records or unfinished),
        has_transcripts=content,
        command=conditions.command,
        conditions=condition_lists(conditions),
    )
