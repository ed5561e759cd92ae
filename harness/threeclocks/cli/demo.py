import sys
from typing import Annotated

import typer

from threeclocks.cli.emit import emit, end_progress, is_text_on_stdout
from threeclocks.cli.exits import exit_if_incomplete
from threeclocks.cli.html import save_page_beside_database
from threeclocks.cli.options import Db, Format, FormatOption, Full, Output
from threeclocks.places import DEFAULT_DB


def demo(
    sandbox: Annotated[
        str,
        typer.Option(
            metavar="docker|local",
            help="Where the commands run. Local folders need no image, and stand in for a "
            "Docker that cannot be used.",
        ),
    ] = "docker",
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Run a whole experiment with simulated models.

    It needs no key. It prints the report, and writes the report's HTML page beside the database.
    """
    print("Demo: should we swap to a simulated model that writes 10× as fast?", file=sys.stderr)
    from threeclocks.api.demo import run_demo

    report = run_demo(db=db, progress=True, sandbox=sandbox)
    from threeclocks.report.views.run.report import run_view

    end_progress()
    emit(run_view(report, db), format, output, full=full)
    exit_if_incomplete(report.status)
    page = save_page_beside_database(report.run, db)
    stream = sys.stdout if is_text_on_stdout(format, output) else sys.stderr
    print(f"Open: {page.as_uri()}  # the report with charts, and every trial", file=stream)
