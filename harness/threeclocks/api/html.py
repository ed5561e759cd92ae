"""A run's report as one HTML file."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from threeclocks.analysis.compare.gates import Gate
from threeclocks.analysis.probe import summary as probe_summary
from threeclocks.analysis.redact import call_without_content, probe_without_content, without_content
from threeclocks.analysis.run import curves, summary
from threeclocks.analysis.trial.timeline import timeline
from threeclocks.analysis.whatif import speed_curve
from threeclocks.api.logs import with_levers
from threeclocks.api.profiles import list_profiles
from threeclocks.api.report import exclude_tasks
from threeclocks.places import DEFAULT_DB, db_words
from threeclocks.report.html.embedded_trials import EmbeddedTrials
from threeclocks.report.html.experiment import experiment_page
from threeclocks.report.html.probe import probe_page
from threeclocks.report.html.whatif import SpeedPredictions
from threeclocks.spans.names import LOGS
from threeclocks.store.database import reading
from threeclocks.store.queries import lookup, probes, records, trees
from threeclocks.store.queries.records import RunData
from threeclocks.store.queries.trees import StoredTrial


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
    """The run's whole id, and its page."""
    with reading(db) as opened:
        connection = opened.connection
        run_id = lookup.run_id(connection, run, or_probe=True)
        live = run_id in opened.live_runs
        if run_id in lookup.probe_ids(connection):
            return run_id, _page_of_probe(connection, run_id, live, opened.warnings, content)

        exclude_tasks(connection, exclude, [run_id])
        data = records.run_data(connection, run_id)
        report = replace(summary.report(data, live=live, notes=opened.warnings), gate=gate)
        if data.run.kind == LOGS:
            # Its commands name no folder of the user's, so that the page can be shared as it is.
            report, db = with_levers(connection, report, data, ["logs"], DEFAULT_DB), DEFAULT_DB
        if not content:
            report = without_content(report)
        has_transcripts = content and data.run.keeps_content is not False
        embedded = EmbeddedTrials(content=has_transcripts, reasons=content)
        trials = _embed_trials(connection, data, embedded)
        predictions = _predict(data, trials, curves.speeds_around(report.arms))

    show_command = ["threeclocks", "show", "TRIAL", "--full"]
    if content:  # A page without content is made for sharing, so it names no folder of the user's.
        show_command += db_words(db)
    html = experiment_page(report, data.trials, embedded, predictions, shlex.join(show_command))
    return run_id, html


def _page_of_probe(
    connection: DuckDBPyConnection, run_id: str, live: bool, notes: Sequence[str], content: bool
) -> str:
    (run,) = records.runs(connection, run_id)
    calls = probes.calls(connection, [run])
    if not content:
        calls = [call_without_content(call) for call in calls]
    report = probe_summary.report(run, calls, live=live, notes=notes)
    if not content:
        report = probe_without_content(report)
    return probe_page(report, calls)


def _embed_trials(
    connection: DuckDBPyConnection, data: RunData, embedded: EmbeddedTrials
) -> Iterator[StoredTrial]:
    """Embeds every trial and yields those that count, so that the spans are read only once."""
    content: trees.Content = "all" if embedded.content else "none"
    for trial in trees.with_spans(connection, data.run.run_id, data.trials, content=content):
        embedded.add(trial.record, timeline(trial.spans))
        if trial.record.counts:
            yield trial


def _predict(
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
