from typing import Annotated

import typer

from threeclocks.cli.emit import emit
from threeclocks.cli.html import write_html
from threeclocks.cli.options import Db, Output, ReportFormat
from threeclocks.places import DEFAULT_DB


def history(
    arm: Annotated[
        str | None, typer.Argument(help="The arm's name. Default: the base of the newest run.")
    ] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Follow only the tasks of this name. May be repeated."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Follow only the runs of this past time, such as 90d."),
    ] = None,
    db: Db = DEFAULT_DB,
    format: Annotated[
        ReportFormat,
        typer.Option("--format", case_sensitive=False, help="The format of the history."),
    ] = ReportFormat.TEXT,
    output: Output = None,
) -> None:
    """Follow an arm over its runs, and see where it drifted.

    It shows the three clocks, the accepted rate and the cost on the tasks that the runs share, and
    what changed in the arm's settings.
    """
    from threeclocks.api.history import get_history, history_html
    from threeclocks.report.views.history import history_view

    if format is ReportFormat.HTML:
        write_html(history_html(arm, tasks=tasks or (), since=since, db=db), "history", db, output)
    else:
        result = get_history(arm, tasks=tasks or (), since=since, db=db)
        emit(history_view(result, db), format, output)
