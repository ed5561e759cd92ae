"""Handing a run to other tools: a collector, a file of OTLP, or tables."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

import duckdb
from duckdb import DuckDBPyConnection

from threeclocks.analysis.command_results import Exported
from threeclocks.errors import BadInput, nearest
from threeclocks.places import DEFAULT_DB
from threeclocks.report.formats.csv import csv_lines
from threeclocks.spans.span import Span
from threeclocks.store import folder
from threeclocks.store.database import reading
from threeclocks.store.export import address, encoding, files
from threeclocks.store.export.address import CollectorAddress
from threeclocks.store.export.collector import collector
from threeclocks.store.queries import lookup, records
from threeclocks.store.queries.user_sql import VIEWS
from threeclocks.text import count

OTLP, PROTOBUF, PARQUET, CSV = FORMATS = ("otlp", "protobuf", "parquet", "csv")
_PROTOBUF_SUFFIXES = (".pb", ".binpb", ".protobuf")
_STDOUT = "-"
_ROWS_AT_ONCE = 2000


def export(
    run: str | None = None,
    *,
    output: Path | str | None = None,
    format: str | None = None,
    otlp: str | bool = False,
    content: bool = False,
    db: Path | str = DEFAULT_DB,
) -> Exported:
    """Writes a run, by default the latest, to `output`, or sends it to the collector at `otlp`.

    With neither, or with `otlp=True`, the collector is that of OTEL_EXPORTER_OTLP_ENDPOINT.
    `format` is otlp or protobuf for a file, and parquet or csv for a folder of the views.
    Prompts, outputs and diffs leave only with `content`.
    """
    write = _writer(output, format, otlp)
    with reading(Path(db)) as opened:
        connection = opened.connection
        run_id = lookup.run_id(connection, run, or_probe=True)
        (record,) = records.runs(connection, run_id)
        span_count = lookup.span_count(connection, run_id)
        try:
            destinations = write(run_id, files.spans_of(connection, run_id, content=content))
        except BrokenPipeError:
            raise
        except (OSError, duckdb.IOException) as error:
            why = getattr(error, "strerror", None) or error
            raise BadInput(
                f"{output}: it cannot be written ({why}). Give --output another place."
            ) from None
    warnings = list(opened.warnings)
    if run_id in opened.live_runs:
        warnings.append("The run is still going. Export it again for the rest.")
    if content and record.keeps_content is False:
        warnings.append("The run kept no prompts or outputs, so there were none to export.")
    has_content = content and record.keeps_content is not False
    return Exported(run_id, span_count, destinations, has_content, tuple(warnings))


def _writer(
    output: Path | str | None, format: str | None, otlp: str | bool
) -> Callable[[str, Iterable[Span]], tuple[str, ...]]:
    """Checks the options, and gives a function that writes a run and returns where it went."""
    if format is not None and format not in FORMATS:
        raise BadInput(f"--format: there is no format '{format}'. {nearest(format, FORMATS)}")
    if otlp is not False or (output is None and format is None and address.is_set()):
        if output is not None or format not in (None, OTLP):
            raise BadInput(
                "--otlp: this sends the run to a collector, and writes no file. Leave out "
                "--output and --format, or else --otlp."
            )
        where = address.address_of(True if otlp is False else otlp)
        return lambda run_id, spans: _send(files.counted(spans), where)
    if output is None and format is None:
        raise BadInput(
            "Say where the run goes: --output FILE for OTLP, --otlp URL for a collector, or "
            "--format parquet --output FOLDER for tables."
        )
    path = Path(os.path.expanduser(_STDOUT if output is None else output))
    if format in (PARQUET, CSV) or (format is None and path.suffix[1:] in (PARQUET, CSV)):
        if format is None or str(path) == _STDOUT or os.path.isfile(path):
            raise BadInput(
                "--output: tables are a file for each view, so give a folder: --format "
                f"{format or path.suffix[1:]} --output FOLDER. `threeclocks sql` writes one table."
            )
        return lambda run_id, spans: _write_views(run_id, spans, path, format)
    if os.path.isdir(path):
        raise BadInput(f"{path}: this is a folder. Give --output a file, or --format parquet.")
    folder.refuse_database(path)
    encode = files.write_document if path.suffix == ".json" else files.write_lines
    if format == PROTOBUF or path.suffix in _PROTOBUF_SUFFIXES:
        encode = files.write_protobuf

    def write(run_id: str, spans: Iterable[Span]) -> tuple[str, ...]:
        with _created(path) as file:
            encode(files.counted(spans), file)
            file.flush()
        return (str(path),)

    return write


def _send(spans: Iterable[Span], where: CollectorAddress) -> tuple[str, ...]:
    sent = 0
    with collector(where) as send:
        for batch in encoding.batches(spans):
            if failure := send(batch):
                message = f"{where.shown}: {failure.why.rstrip('.')}."
                if sent:
                    message += f" Only {count(sent, 'span')} went before that."
                raise BadInput(message)
            sent += len(batch)
    return (where.shown,)


def _write_views(run_id: str, spans: Iterable[Span], into: Path, format: str) -> tuple[str, ...]:
    into.mkdir(mode=0o700, parents=True, exist_ok=True)
    paths = {view: into / f"{view}.{format}" for view in VIEWS}
    with files.views_of(run_id, spans) as connection:
        for view, path in paths.items():
            with _created(path) as file:
                if format == CSV:
                    file.writelines(line.encode() for line in _csv(connection, view))
            if format == PARQUET:
                connection.table(view).write_parquet(str(path.absolute()), use_tmp_file=False)
    return tuple(map(str, paths.values()))


def _csv(connection: DuckDBPyConnection, view: str) -> Iterator[str]:
    result = connection.execute(f"FROM {view}")
    yield csv_lines([[column[0] for column in result.description]])
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        yield csv_lines(rows)


def _created(path: Path) -> AbstractContextManager[BinaryIO]:
    """Opens the file to write. Only its owner can read it, as with the database."""
    if str(path) == _STDOUT:
        return nullcontext(sys.stdout.buffer)
    if path.is_file():
        path.chmod(0o600)
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
