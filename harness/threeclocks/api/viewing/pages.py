"""The pages that `view` serves, each computed from a private copy of the database."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from threeclocks.analysis.overview import run_summary
from threeclocks.analysis.run import curves
from threeclocks.analysis.trial.timeline import timeline
from threeclocks.api.history import history_in, judged_arms
from threeclocks.api.html import page_of_probe, predict_speeds, report_for_page
from threeclocks.errors import BadInput
from threeclocks.places import db_words
from threeclocks.report.html import trials as trial_parts
from threeclocks.report.html.experiment import served_experiment_page
from threeclocks.report.html.history import history_page
from threeclocks.report.html.page import Served
from threeclocks.report.html.progress import run_progress
from threeclocks.report.html.runs import notice_page, runs_page
from threeclocks.store import database
from threeclocks.store.connection import DatabaseLocked
from threeclocks.store.ingest.logs.selection import RUN as LOGS_RUN
from threeclocks.store.mirror import Mirror
from threeclocks.store.queries import lookup, records, trees
from threeclocks.store.queries.progress import estimated_usd
from threeclocks.store.queries.unfinished import unfinished_trials

# The what-if section reads every span of a run. With more calls than this, it waits to be asked.
_MOST_CALLS_TO_PREDICT = 10_000
_UNREADABLE = (OSError, duckdb.Error)


@dataclass(frozen=True)
class Page:
    """One address. `tab` is the part of the site that it is in."""

    tab: str
    mirror: Mirror
    compute: Callable[[Served], str]
    run_id: str | None = None  # if it shows nothing of any other run

    def version(self) -> str:
        try:
            return self.mirror.version(self.run_id)
        except OSError as error:
            return str(error)

    def render(self, version: str, *, is_update: bool) -> tuple[int, str]:
        """The HTTP status and the HTML. A page that cannot be computed says why."""
        served = Served(self.tab, version, is_update)
        try:
            return 200, self.compute(served)
        except BadInput as error:
            return 200, notice_page("Nothing to show", str(error), served)
        except DatabaseLocked:
            why = f"Another command is writing to {self.mirror.db}. This page will try again."
            return 503, notice_page("One moment", why, replace(served, version='"none"'))
        except _UNREADABLE as error:
            why = (
                f"{self.mirror.db} could not be copied or read ({error}). If the disk is full, "
                "start again with TMPDIR set to a folder with room."
            )
            return 500, notice_page("The database cannot be read", why, served)


class Pages:
    """The pages of the database `db`, and of the one that `logs` keeps. Copies go in `place`."""

    def __init__(self, db: Path, logs_db: Path, place: Path) -> None:
        self._db = db
        self._runs = Mirror(db, place)
        self._logs = Mirror(logs_db, place)

    def page(self, name: str, query: Mapping[str, str]) -> Page:
        """The page at an address. Nothing is read until it is rendered."""
        run_id, with_whatif = query.get("id", ""), "whatif" in query
        match name:
            case "":
                return Page("runs", self._runs, self._list_of_runs)
            case "run":
                return Page(
                    "runs",
                    self._runs,
                    lambda served: self._run(self._runs, run_id, with_whatif, served),
                    run_id,
                )
            case "history":
                arm = query.get("arm")
                return Page("history", self._runs, lambda served: self._history(arm, served))
            case "logs":
                return Page("logs", self._logs, lambda served: self._of_logs(with_whatif, served))
        return Page("", self._runs, _no_such_page)

    def trial(self, query: Mapping[str, str]) -> tuple[int, str]:
        """The HTTP status, and as JSON a trial's waterfall and transcript, or else an error."""
        mirror = self._logs if query.get("tab") == "logs" else self._runs
        try:
            connection = mirror.read().connection
            data = records.trial_data(connection, lookup.trial_id(connection, query.get("id", "")))
        except BadInput as error:
            return 404, json.dumps({"error": str(error)})
        except (DatabaseLocked, *_UNREADABLE):
            return 503, json.dumps({"error": "The database cannot be read just now."})
        steps = timeline(data.spans)
        has_content = data.run.keeps_content is not False
        parts = {
            "waterfall": trial_parts.waterfall(steps, reasons=True),
            "transcript": trial_parts.transcript(steps) if has_content else None,
        }
        return 200, json.dumps(parts)

    def _list_of_runs(self, served: Served) -> str:
        runs = []
        if database.exists(self._runs.db):
            opened = self._runs.read()
            runs = [
                run_summary(run, live=run.run_id in opened.live_runs)
                for run in records.runs(opened.connection)
            ]
        start_command = shlex.join(["threeclocks", "demo", *db_words(self._db)])
        return runs_page(runs, str(self._runs.db), start_command, served)

    def _history(self, arm: str | None, served: Served) -> str:
        opened = self._runs.read()
        return history_page(history_in(opened, arm), served, sorted(judged_arms(opened)))

    def _of_logs(self, with_whatif: bool, served: Served) -> str:
        has_logs = database.exists(self._logs.db) and records.runs(
            self._logs.read().connection, LOGS_RUN
        )
        if not has_logs:
            raise BadInput(
                f"No logs are stored in {self._logs.db}. Run `threeclocks logs`, which reads your "
                "coding agents' logs, and this page will show where their time went."
            )
        return self._run(self._logs, LOGS_RUN, with_whatif, served)

    def _run(self, mirror: Mirror, run_id: str, with_whatif: bool, served: Served) -> str:
        opened = mirror.read()
        connection, live = opened.connection, run_id in opened.live_runs
        if not records.runs(connection, run_id):
            raise BadInput(f"There is no run '{run_id}'. It may have been deleted.")
        if run_id in lookup.probe_ids(connection):
            return page_of_probe(opened, run_id, content=True, served=served)

        data = records.run_data(connection, run_id)
        db = self._db if mirror is self._runs else mirror.db  # as the suggested commands name it
        report = report_for_page(opened, data, db)
        unfinished = unfinished_trials(connection, run_id, live=live)
        is_small = sum(trial.calls for trial in data.trials) <= _MOST_CALLS_TO_PREDICT
        predictions = None
        if not live and (is_small or with_whatif):
            counted = [trial for trial in data.trials if trial.counts]
            stored = trees.with_spans(connection, run_id, counted, content="none")
            predictions = predict_speeds(data, stored, curves.speeds_around(report.arms))
        progress = run_progress(report, data, unfinished, estimated_usd(connection, run_id))
        return served_experiment_page(
            report, data, unfinished, progress, predictions, db_words(db), served
        )


def _no_such_page(served: Served) -> str:
    raise BadInput("There is no such page. Choose Runs, History or Logs above.")
