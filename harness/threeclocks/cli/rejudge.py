from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.emit import emit, end_progress
from threeclocks.cli.exits import exit_if_incomplete
from threeclocks.cli.options import (
    AllowEnv,
    AllowNetwork,
    BuildSecret,
    Db,
    Format,
    FormatOption,
    Full,
    MovedTasks,
    Output,
    Run,
    command_to_store,
)
from threeclocks.places import DEFAULT_DB


def rejudge(
    run: Run = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Judge only the tasks that have changed.")
    ] = False,
    tasks: MovedTasks = None,
    experiment: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Take the tasks and the judge from this file. Default: the run's."
        ),
    ] = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A CSV file of people's verdicts, with the columns trial and accepted, to be set "
            "beside those of the criteria. It implies --changed.",
        ),
    ] = None,
    allow_network: AllowNetwork = False,
    allow_env: AllowEnv = None,
    build_secret: BuildSecret = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Judge a run's stored work again, by mended criteria.

    It calls no agent's model. The result is a new run, and the old one stays as it is.
    """
    from threeclocks.api.rejudge import rejudge as rejudge_run
    from threeclocks.report.views.run.report import run_view

    report = rejudge_run(
        run,
        changed=changed,
        tasks=tasks,
        experiment=experiment,
        verdicts=verdicts,
        db=db,
        allow_network=allow_network,
        allow_env=allow_env or (),
        build_secrets=build_secret or (),
        progress=True,
        command=command_to_store(),
    )
    end_progress()
    emit(run_view(report, db), format, output, full=full)
    exit_if_incomplete(report.status)
