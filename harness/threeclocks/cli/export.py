import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import print_notes
from threeclocks.cli.options import Db, Otlp, otlp_argument
from threeclocks.places import DEFAULT_DB
from threeclocks.text import printable, wrapped


class ExportFormat(StrEnum):
    OTLP = "otlp"
    PROTOBUF = "protobuf"
    PARQUET = "parquet"
    CSV = "csv"


def export(
    run: Annotated[
        str | None, typer.Argument(help="A run's id, or the start of it. Default: the latest run.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="The file to write, or - for stdout. For Parquet and CSV, it is a folder.",
        ),
    ] = None,
    format: Annotated[
        ExportFormat | None,
        typer.Option(
            case_sensitive=False,
            help="The format to write. Default: protobuf for a .pb file, and otherwise otlp, which "
            "is one JSON document in a .json file and JSON lines elsewhere.",
        ),
    ] = None,
    otlp: Otlp = None,
    content: Annotated[
        bool, typer.Option("--content", help="Export prompts, outputs and diffs too.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Write a run as OTLP, Parquet or CSV, or send it to a collector.

    With neither --output nor --otlp, it is sent to OTEL_EXPORTER_OTLP_ENDPOINT. The other
    OTEL_EXPORTER_OTLP_* variables apply too.
    """
    from threeclocks.api.export import export as export_run
    from threeclocks.report.views.confirmations import export_summary

    exported = export_run(
        run, output=output, format=format, otlp=otlp_argument(otlp), content=content, db=db
    )
    summary = export_summary(exported, output, asked_for_content=content)
    print(wrapped(printable(summary)), file=sys.stderr)
    print_notes(exported.warnings)
