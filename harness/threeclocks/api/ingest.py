"""Reading other people's traces, and their exports of threeclocks, into the database."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.analysis.command_results import Ingested
from threeclocks.analysis.overview import run_summary
from threeclocks.analysis.probe import summary as probe
from threeclocks.analysis.run import summary
from threeclocks.api.ingest_results import results_in, warnings_about
from threeclocks.errors import BadInput
from threeclocks.models import prices
from threeclocks.models.reply import Usage
from threeclocks.places import DEFAULT_DB
from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.store import database, folder
from threeclocks.store.connection import DatabaseLocked
from threeclocks.store.ingest import issues, merging
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.parsing import Parsed, RawSpan, parse
from threeclocks.store.ingest.results import add_results
from threeclocks.store.queries import probes, records
from threeclocks.text import count, well_formed

# Where genai-prices would not know the conventions' name, or would take Azure for OpenAI.
_PRICED_AS = {"az.": "azure", "azure.": "azure", "gcp.": "google", "x_ai": "x-ai"}
_FORMATS = "It must be OTLP traces: JSON, JSON lines or protobuf, plain or gzipped."


def ingest(
    files: Path | str | Sequence[Path | str],
    *,
    name: str | None = None,
    db: Path | str = DEFAULT_DB,
) -> Ingested:
    """Reads OTLP files, or CSV files of results. Reading them again adds nothing.

    Exported runs come back as they were. Other traces, or results, become one run, `name`.
    """
    if isinstance(files, Path | str):
        files = [files]
    paths = [Path(file) for file in files]
    if not paths:
        raise BadInput(f"Give a file to ingest. {_FORMATS}")
    db = folder.locate(db)
    database.check(db)
    raw_spans: list[RawSpan] = []
    counts: Counter[str] = Counter()
    table = results_in(paths)
    for path in () if table else paths:
        parsed = _read(path)
        raw_spans += parsed.spans
        counts += parsed.faults
    more = f" and {count(len(paths) - 1, 'more file')}" if len(paths) > 1 else ""
    name = well_formed(name or f"{paths[0].name}{more}")
    try:
        with database.writing(db) as connection, database.transaction(connection, db):
            if table:
                merged = add_results(connection, table.results, name)
            else:
                merged = merging.merge(connection, raw_spans, counts, name, _list_price)
            for run_id in merged.runs:
                _prove_readable(connection, run_id, f"{paths[0]}{more}")
            ids = dict.fromkeys([*merged.runs, *merged.known_runs])
            runs = [run for run_id in ids for run in records.runs(connection, run_id)]
    except DatabaseLocked:
        raise BadInput(f"{db}: another program has it open. Close it, and try again.") from None
    except (OSError, duckdb.Error) as error:
        raise BadInput(f"{db}: nothing was added ({error}). Try fewer files at once.") from None
    warnings = tuple(warnings_about(table) if table else issues.sentences(merged.faults))
    if not runs and not merged.faults[IngestIssue.SPLIT]:
        raise BadInput(
            f"{paths[0]}{more}: no trace has a call to a model, so nothing was added. A call is a "
            "span whose gen_ai.operation.name is chat, or Claude Code's llm_request. "
            f"{' '.join(warnings)}"
        )
    return Ingested(
        runs=tuple(run_summary(run, live=False) for run in runs),
        trials=merged.trials,
        spans=merged.spans,
        known_spans=merged.known_spans,
        counts={str(issue): number for issue, number in merged.faults.items() if number},
        warnings=warnings,
    )


def _read(path: Path) -> Parsed:
    if folder.is_database(path):
        raise BadInput(
            f"{path}: this is a database. Write its run to a file with `threeclocks export RUN "
            "--output FILE --db …`, and ingest that."
        )
    try:
        whole = Path(os.path.expanduser(path))
        data = sys.stdin.buffer.read() if str(path) == "-" else whole.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Name an OTLP file.") from None
    if not (parsed := parse(data)).spans:
        why = " ".join(issues.sentences(parsed.faults)) or "It is empty."
        raise BadInput(f"{path}: no span could be read. {why} {_FORMATS}")
    return parsed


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


def _list_price(call: Span) -> float | None:
    """A call's cost at list prices. None if its tokens, provider or model are unknown."""

    def tokens(key: str) -> int | None:
        return number if isinstance(number := call.attributes.get(key), int) else None

    def word(key: str) -> str | None:
        return text if isinstance(text := call.attributes.get(key), str) else None

    input_tokens, output_tokens = tokens(names.INPUT_TOKENS), tokens(names.OUTPUT_TOKENS)
    # A client of OpenAI's says "openai" whoever serves it, so an address that is known goes first.
    provider = prices.provider_at(word(names.SERVER_ADDRESS)) or word(names.PROVIDER)
    model = word(names.RESPONSE_MODEL) or word(names.MODEL)
    if input_tokens is None or output_tokens is None or not provider or not model:
        return None
    for prefix, priced_as in _PRICED_AS.items():
        if provider.startswith(prefix):
            provider = priced_as
            break
    cache_read, cache_write = tokens(names.CACHE_READ_TOKENS), tokens(names.CACHE_WRITE_TOKENS)
    usage = Usage(
        input_tokens,
        output_tokens,
        cache_read,
        cache_write,
        tokens(names.CACHE_WRITE_1H_TOKENS) or 0,
    )
    at = datetime.fromtimestamp(call.start_ns / 1e9, UTC)
    return prices.list_price_usd(
        provider, model, usage, word(names.SERVICE_TIER), word(names.SPEED), at
    )
