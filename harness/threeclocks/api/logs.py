"""`threeclocks logs` from Python: where the time went, from coding agents' own logs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.analysis.logs.pace import fit_pace
from threeclocks.analysis.logs.results import LogsReport
from threeclocks.analysis.logs.summary import logs_report
from threeclocks.analysis.run import summary
from threeclocks.analysis.run.summary import Report
from threeclocks.api.arguments import duration
from threeclocks.api.lever_experiment import check_new, write_experiment
from threeclocks.api.list_prices import ListPrices, list_price
from threeclocks.api.reading_progress import ReadingProgress
from threeclocks.errors import BadInput
from threeclocks.places import db_words, logs_db, resolved
from threeclocks.store import database, folder
from threeclocks.store.connection import DatabaseLocked
from threeclocks.store.ingest.logs import files, reading
from threeclocks.store.ingest.logs.reading import LogsRead, LogsWanted
from threeclocks.store.ingest.logs.selection import RUN
from threeclocks.store.queries import records
from threeclocks.store.queries.logs import logs_data
from threeclocks.store.queries.records import RunData
from threeclocks.text import count

DEFAULT_SINCE = "30d"


def read_logs(
    paths: Path | str | Sequence[Path | str] = (),
    *,
    since: str | timedelta = DEFAULT_SINCE,
    project: Path | str | None = None,
    content: bool = False,
    experiment: Path | str | None = None,
    db: Path | str | None = None,
    progress: bool = False,
) -> LogsReport:
    """Reads the logs of Claude Code, Codex and Gemini CLI, and reports on a period of them.

    With no `paths` it looks in the agents' usual folders. `since` is a length of time, a date or
    "all". `experiment` is a file to write, with an arm for each lever that a run can check.
    """
    typed = [paths] if isinstance(paths, Path | str) else list(paths)
    db = logs_db() if db is None else Path(db)
    wanted = LogsWanted(
        places=_places(typed),
        since_ns=_since_ns(since),
        project=None if project is None else str(project),
        content=content,
    )
    if experiment is not None:
        check_new(Path(experiment))
    logs_command = ["logs", *map(str, typed)]
    if since != DEFAULT_SINCE:
        logs_command += ["--since", _as_typed(since)]
    if project is not None:
        logs_command += ["--project", str(project)]

    located = folder.locate(db)
    if not folder.holds_data(located) and not any(files.candidates(wanted.places)):
        raise _no_logs(wanted.places)
    database.check(located)
    try:
        with database.writing(located) as connection:
            with ReadingProgress(progress) as shown:
                read = reading.read(connection, located, wanted, fit_pace, list_price, shown.read)
            if not read.files:
                raise _no_logs(wanted.places)
            data = records.run_data(connection, RUN)
            report = with_levers(
                connection, summary.report(data, live=False), data, logs_command, db
            )
    except DatabaseLocked:
        raise folder.open_elsewhere(db) from None
    except (OSError, duckdb.IOException, duckdb.TransactionException) as error:
        raise BadInput(f"{db}: not all could be stored ({error}). Give --db another.") from None
    if not report.trials:
        report = replace(report, answer=(_why_empty(read, wanted),))
    if experiment is not None:
        write_experiment(Path(experiment), report.levers)
        report = replace(report, experiment=str(experiment))
    return report


def with_levers(
    connection: DuckDBPyConnection,
    report: Report,
    data: RunData,
    logs_command: Sequence[str],
    db: Path,
) -> LogsReport:
    """The report of a run of logs, from its plain one.

    `logs_command` and `db` are only for the commands that the levers suggest.
    """
    of_logs = logs_data(connection, report.run)
    if resolved(db) != resolved(logs_db()):
        logs_command = [*logs_command, "--db", str(db)]
    return logs_report(report, data.trials, of_logs, ListPrices(), logs_command, db_words(db))


def _places(typed: Sequence[Path | str]) -> list[Path]:
    if not typed:
        return files.usual_folders()
    places = []
    for path in typed:
        place = resolved(path)
        if not os.path.exists(place):
            raise BadInput(
                f"{path}: there is no such file or folder. Name a log or a folder of logs, or "
                "nothing to read the agents' usual folders."
            )
        places.append(place)
        if os.path.isdir(sub_agents := place.parent / place.stem / "subagents"):  # Claude Code's
            places.append(sub_agents)
    return places


def _as_typed(since: str | timedelta) -> str:
    return since if isinstance(since, str) else f"{since / timedelta(days=1):g}d"


def _since_ns(since: str | timedelta) -> int:
    if isinstance(since, str):
        if since.strip().lower() == "all":
            return 0
        with suppress(ValueError):
            return (date.fromisoformat(since.strip()) - date(1970, 1, 1)).days * 86_400 * 10**9
    try:
        return round((datetime.now(UTC).timestamp() - duration(since).total_seconds()) * 1e9)
    except BadInput:
        raise BadInput(
            f"--since: '{since}' will not do. Give a length of time such as 30d or 12h, a date "
            "such as 2026-11-01, or all."
        ) from None


def _no_logs(places: Sequence[Path]) -> BadInput:
    return BadInput(
        "There is no log of Claude Code, Codex or Gemini CLI in: "
        f"{', '.join(map(str, places))}. Name the folder that holds yours, as in `threeclocks "
        "logs FOLDER`, or try threeclocks with `threeclocks demo`."
    )


def _why_empty(read: LogsRead, wanted: LogsWanted) -> str:
    held = f"{count(read.files, 'log')} with {count(read.requests, 'request')}"
    if read.last_request_ns is None:
        return f"There is nothing to report: no model has answered in {count(read.files, 'log')}."
    if read.last_request_ns < wanted.since_ns:
        last_day = datetime.fromtimestamp(read.last_request_ns / 1e9, UTC).date()
        return (
            f"No request is that recent: of {held}, the last is from {last_day}. Add --since all."
        )
    return (
        f"No request of that period is in the project {wanted.project}: there are {held}. Leave "
        "out --project to see their projects."
    )
