from typing import Annotated

import typer

from threeclocks.cli.emit import emit, print_notes
from threeclocks.cli.options import Db, Format, FormatOption, Output, in_python
from threeclocks.places import DEFAULT_DB

runs = typer.Typer(rich_markup_mode=None)


@runs.callback(invoke_without_command=True, epilog=in_python("list_runs"))
def list_command(
    context: typer.Context,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """List the runs in the database, or delete one."""
    if context.invoked_subcommand:
        # `runs --db FILE delete RUN` must not delete from the default database.
        context.obj = db
        return
    from threeclocks.api.runs import list_runs
    from threeclocks.report.views.database.runs import database_warnings, runs_view

    summaries = list_runs(db=db)
    emit(runs_view(summaries, db), format, output)
    print_notes(database_warnings(summaries))


@runs.command(epilog=in_python("delete_run"))
def delete(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="A run's id, or the start of it.")],
    db: Db = DEFAULT_DB,
) -> None:
    """Remove a run for good, with its prompts, outputs and diffs."""
    from threeclocks.api.runs import delete_run
    from threeclocks.report.views.confirmations import deleted_view

    if db == DEFAULT_DB:
        db = context.obj  # as it was given before the word `delete`
    emit(deleted_view(delete_run(run, db=db)))
