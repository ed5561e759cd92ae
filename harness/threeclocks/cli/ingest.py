from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import emit
from threeclocks.cli.options import Db, Output, PlainFormat, PlainFormatOption
from threeclocks.places import DEFAULT_DB


def ingest(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="Files of OTLP traces as JSON, JSON lines or protobuf, or - for stdin. Or a .csv "
            "file of results, or folders of Harbor's jobs."
        ),
    ],
    name: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The run's name. Default: the file's name.")
    ] = None,
    db: Db = DEFAULT_DB,
    format: PlainFormatOption = PlainFormat.TEXT,
    output: Output = None,
) -> None:
    """Read another agent's traces, another harness's results, or runs that someone exported.

    The agent must follow OpenTelemetry's GenAI conventions or OpenInference's, or be Claude Code.
    Each trace becomes a trial with no verdict. A CSV file has a row for each trial, with the
    columns task, arm, repeat, accepted, seconds and perhaps cost_usd. Reading a file again adds
    nothing.
    """
    from threeclocks.api.ingest import ingest as ingest_files
    from threeclocks.report.views.database.ingest import ingest_view

    emit(ingest_view(ingest_files(files, name=name, db=db, progress=True), db), format, output)
