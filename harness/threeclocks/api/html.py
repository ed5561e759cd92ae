"""A run's report as one HTML file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks.analysis.compare.gates import Gate
from threeclocks.analysis.probe import summary as probe_summary
from threeclocks.analysis.redact import call_without_content, probe_without_content, without_content
from threeclocks.analysis.run import curves, summary
from threeclocks.analysis.run.summary import Report
from threeclocks.analysis.trial.timeline import timeline
from threeclocks.analysis.whatif import speed_curve
from threeclocks.api.profiles import list_profiles
from threeclocks.api.stored_run import exclude_tasks
from threeclocks.places import DEFAULT_DB, HOME_LOGS_DB, db_words
from threeclocks.report.html.embedded_trials import EmbeddedTrials
from threeclocks.report.html.experiment import experiment_page
from threeclocks.report.html.page import Served
from threeclocks.report.html.probe import probe_page
from threeclocks.report.html.whatif import SpeedPredictions
from threeclocks.spans.names import LOGS
from threeclocks.store.database import Reading, reading
from threeclocks.store.queries import lookup, probes, records, trees
from threeclocks.store.queries.records import RunData
from threeclocks.store.queries.trees import StoredTrial
from threeclocks.store.queries.unfinished import unfinished_trials


def report_html(
    run: str | None = None,
    *,
    content: bool = True,
    exclude: str | Iterable[str] = (),
    db: Path | str = DEFAULT_DB,
) -> str:
    """The page of an experiment or a probe. With `content` it holds prompts, outputs and diffs."""
    _, html = page_of(run, Path(db), content=content, exclude=exclude)
    return html


def page_of(
    run: str | None,
    db: Path,
    *,
    content: bool,
    gate: Gate | None = None,
    exclude: str | Iterable[str] = (),
) -> tuple[str, str]:
    """The run's whole id, and its page.

    A page of logs, or one without content, is made for sharing. So the commands that it suggests
    are for the usual database, and name no folder of the user's.
    """
    with reading(db) as opened:
        connection = opened.connection
        run_id = lookup.run_id(connection, run, or_probe=True)
        if run_id in lookup.probe_ids(connection):
            return run_id, page_of_probe(opened, run_id, content=content)

        exclude_tasks(connection, exclude, [run_id])
        data = records.run_data(connection, run_id)
        report = replace(report_for_page(opened, data, HOME_LOGS_DB), gate=gate)
        if not content:
            report = without_content(report)
        has_transcripts = content and data.run.keeps_content is not False
        embedded = EmbeddedTrials(content=has_transcripts, reasons=content)
        trials = _embed_trials(connection, data, embedded)
        predictions = predict_speeds(data, trials, curves.speeds_around(report.arms))
        unfinished = unfinished_trials(connection, run_id, live=run_id in opened.live_runs)
        ids = [trial.trial_id for trial in unfinished]
        for spans in trees.spans_of_trials(connection, run_id, ids, content=_content(embedded)):
            embedded.add(timeline(spans), accepted=False)

    where = []
    if data.run.kind == LOGS:
        where = db_words(HOME_LOGS_DB)
    elif content:
        where = db_words(db)
    return run_id, experiment_page(report, data.trials, unfinished, embedded, predictions, where)


def report_for_page(opened: Reading, data: RunData, db: Path) -> Report:
    """A run's report. For logs it has the levers, whose commands name the database `db`."""
    report = summary.report(data, live=data.run.run_id in opened.live_runs, notes=opened.warnings)
    if data.run.kind == LOGS:
        from threeclocks.api.logs import with_levers  # it loads the list of prices, which is slow

        return with_levers(opened.connection, report, data, ["logs"], db)
    return report


def page_of_probe(
    opened: Reading, run_id: str, *, content: bool, served: Served | None = None
) -> str:
    connection = opened.connection
    (run,) = records.runs(connection, run_id)
    calls = probes.calls(connection, [run])
    if not content:
        calls = [call_without_content(call) for call in calls]
    report = probe_summary.report(
        run, calls, live=run_id in opened.live_runs, notes=opened.warnings
    )
    if not content:
        report = probe_without_content(report)
    return probe_page(report, calls, served)


def _embed_trials(
    connection: DuckDBPyConnection, data: RunData, embedded: EmbeddedTrials
) -> Iterator[StoredTrial]:
    """Embeds every trial and yields those that count, so that the spans are read only once."""
    content = _content(embedded)
    for trial in trees.with_spans(connection, data.run.run_id, data.trials, content=content):
        embedded.add(timeline(trial.spans), accepted=trial.record.accepted)
        if trial.record.counts:
            yield trial


def _content(embedded: EmbeddedTrials) -> trees.Content:
    return "all" if embedded.content else "none"


def predict_speeds(
    data: RunData, trials: Iterator[StoredTrial], speeds: Sequence[float]
) -> SpeedPredictions:
    """The task times at each of `speeds`, and with each profile that has a speed."""
    paces: list[speed_curve.Pace] = [*speeds]
    profiles = []
    for profile in list_profiles():
        if profile.tokens_per_s:
            profiles.append(profile)
            paces.append((profile.tokens_per_s, profile.ttft_s))
    return SpeedPredictions(speeds, profiles, speed_curve.speed_curves(data.run, trials, paces))
