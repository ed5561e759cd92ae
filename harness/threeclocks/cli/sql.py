from typing import Annotated

import typer

from threeclocks.cli.emit import emit, print_notes
from threeclocks.cli.options import Db, Format, FormatOption, Output
from threeclocks.places import DEFAULT_DB


def sql(
    query: Annotated[
        str, typer.Argument(help="A SELECT statement, or the name of a view or a saved query.")
    ],
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Query the database, without changing it.

    The views are runs, trials, calls, tool_calls, criteria, ledger, probe_calls, server_samples
    and spans. The saved queries are phases, rejections, slowest-tools and tokens.
    """
    from threeclocks.api.sql import query as run_query
    from threeclocks.report.views.database.rows import rows_view

    rows = run_query(query, db=db)
    print_notes(rows.warnings)
    emit(rows_view(rows), format, output)
