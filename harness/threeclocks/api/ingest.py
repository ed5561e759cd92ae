"""Reading other people's traces, and their exports of threeclocks, into the database."""

import io
import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import cast

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.analysis.command_results import Ingested
from threeclocks.analysis.logs.pace import fit_pace
from threeclocks.analysis.overview import run_summary
from threeclocks.analysis.probe import summary as probe
from threeclocks.analysis.run import summary
from threeclocks.api.ingest_results import results_in, warnings_about
from threeclocks.api.list_prices import list_price
from threeclocks.api.reading_progress import ReadingProgress
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB
from threeclocks.spans import names
from threeclocks.store import database, folder
from threeclocks.store.connection import DatabaseLocked
from threeclocks.store.ingest import harbor
from threeclocks.store.ingest.harbor import HarborTrial
from threeclocks.store.ingest.issues import IngestIssue, sentences
from threeclocks.store.ingest.otlp import merging
from threeclocks.store.ingest.otlp.parsing import spans_in_file
from threeclocks.store.ingest.otlp.spool import TraceSpool
from threeclocks.store.ingest.results import add_results
from threeclocks.store.queries import probes, records
from threeclocks.text import count, well_formed

_SPANS_BETWEEN_PROGRESS = 1000
_FORMATS = "It must be OTLP traces: JSON, JSON lines or protobuf, plain or gzipped."


def ingest(
    files: Path | str | Sequence[Path | str],
    *,
    name: str | None = None,
    db: Path | str = DEFAULT_DB,
    progress: bool = False,
) -> Ingested:
    """Reads OTLP files, CSV files of results or Harbor's jobs. Reading them again adds nothing.

    Exported runs come back as they were. Other traces, or results, become one run, `name`.
    """
    if isinstance(files, Path | str):
        files = [files]
    paths = [Path(file) for file in files]
    if not paths:
        raise BadInput(f"Give a file to ingest. {_FORMATS}")
    db = folder.locate(db)
    database.check(db)
    and_more = f" and {count(len(paths) - 1, 'more file')}" if len(paths) > 1 else ""
    name = well_formed(name or f"{paths[0].name or paths[0].resolve().name}{and_more}")
    issues: Counter[str] = Counter()
    harbor_trials = _harbor_trials(paths, issues)
    table = None if harbor_trials else results_in(paths)
    with ReadingProgress(progress) as shown, TraceSpool() as spool:
        if not (table or harbor_trials):
            _read_traces(paths, spool, issues, shown)
        try:
            with database.writing(db) as connection, database.transaction(connection, db):
                if table:
                    merged = add_results(connection, table.results, name)
                elif harbor_trials:
                    merged = harbor.add_trials(
                        connection, harbor_trials, issues, name, fit_pace, list_price, shown.say
                    )
                else:
                    merged = merging.merge(connection, spool, issues, name, list_price, shown.say)
                # Other people's traces were rewritten by us, and so need no proof.
                if table or harbor_trials or any(trace.is_ours for trace in spool.traces.values()):
                    for run_id in merged.runs:
                        _prove_readable(connection, run_id, f"{paths[0]}{and_more}")
                ids = dict.fromkeys([*merged.runs, *merged.known_runs])
                runs = [run for run_id in ids for run in records.runs(connection, run_id)]
        except DatabaseLocked:
            raise folder.open_elsewhere(db) from None
        except (OSError, duckdb.Error) as error:
            raise BadInput(f"{db}: nothing was added ({error}). Try fewer files at once.") from None
    warnings = tuple(warnings_about(table) if table else sentences(merged.issues))
    if not runs and not merged.issues[IngestIssue.SPLIT]:
        raise BadInput(
            f"{paths[0]}{and_more}: no trace has a call to a model, so nothing was added. A call "
            "is a span whose gen_ai.operation.name is chat, OpenInference's LLM span, or Claude "
            f"Code's llm_request. {' '.join(warnings)}"
        )
    return Ingested(
        runs=tuple(run_summary(run, live=False) for run in runs),
        trials=merged.trials,
        spans=merged.spans,
        known_spans=merged.known_spans,
        counts={str(issue): number for issue, number in merged.issues.items() if number},
        warnings=warnings,
    )


def _harbor_trials(paths: Sequence[Path], issues: Counter[str]) -> list[HarborTrial]:
    """The trials of Harbor's jobs, if the paths are folders."""
    whole = [Path(os.path.expanduser(path)) for path in paths]
    folders = [path for path in whole if os.path.isdir(path)]
    if folders and len(folders) < len(paths):
        raise BadInput(f"{folders[0]}: Harbor's jobs make a run of their own. Ingest them alone.")
    for job in folders:
        if not harbor.read_jobs([job], Counter()):
            raise BadInput(
                f"{job}: this folder is no job of Harbor's, which has a result.json for each trial "
                "that has ended. Name the files in it, or read an agent's logs with `threeclocks "
                "logs`."
            )
    return harbor.read_jobs(folders, issues)


def _read_traces(
    paths: Sequence[Path], spool: TraceSpool, issues: Counter[str], shown: ReadingProgress
) -> None:
    for path in paths:
        if folder.is_database(path):
            raise BadInput(
                f"{path}: this is a database. Write its run to a file with `threeclocks export RUN "
                "--output FILE --db …`, and ingest that."
            )
        file_issues: Counter[str] = Counter()
        spans_before = spool.spans_added
        try:
            with _opened(path) as file:
                for span in spans_in_file(file, file_issues):
                    spool.add(span)
                    if spool.spans_added % _SPANS_BETWEEN_PROGRESS == 0:
                        shown.say(f"read {spool.spans_added:,} spans")
        except OSError as error:
            raise BadInput(
                f"{path}: cannot be read ({error.strerror}). Name an OTLP file."
            ) from None
        if spool.spans_added == spans_before:
            why = " ".join(sentences(file_issues)) or "It is empty."
            raise BadInput(f"{path}: no span could be read. {why} {_FORMATS}")
        issues.update(file_issues)


def _opened(path: Path) -> AbstractContextManager[io.BufferedReader]:
    if str(path) == "-":
        return nullcontext(io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer)))
    return open(os.path.expanduser(path), "rb")


def _prove_readable(connection: DuckDBPyConnection, run_id: str, files: str) -> None:
    """Raises BadInput unless the run's report can be made.

    Reports trust our own spans, so an export that was altered would break them for good.
    """
    try:
        (run,) = records.runs(connection, run_id)
        if run.kind == names.PROBE:
            probe.report(run, probes.calls(connection, [run]), live=False, notes=())
        else:
            summary.report(records.run_data(connection, run_id), live=False)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, duckdb.DataError):
        raise BadInput(
            f"{files}: the spans of run {run_id} are not as threeclocks wrote them, so nothing was "
            "added. Export the run again, with this release."
        ) from None
