from typing import Annotated

import typer

from threeclocks.cli.emit import emit, is_text_on_stdout
from threeclocks.cli.exits import exit_with_gate
from threeclocks.cli.options import Db, Exclude, Format, FormatOption, Full, Output
from threeclocks.places import DEFAULT_DB


def compare(
    base: Annotated[
        str, typer.Argument(help="The arm that you use now: ARM of the latest run, or RUN:ARM.")
    ],
    candidate: Annotated[
        str, typer.Argument(help="The arm that might replace it, named in the same way.")
    ],
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EXPR",
            help="A requirement that the candidate must meet, such as "
            "'time_per_accepted_ratio <= 0.9'. The other figures are cost_per_accepted_ratio, "
            "accepted_rate_diff, agent_per_accepted_ratio, task_ratio and agent_ratio. May be "
            "repeated.",
        ),
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Compare only this level of a sweep. Default: all levels, pooled."
        ),
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option(
            metavar="time|cost",
            help="What to minimise for each accepted task. Default: the run's, or else time.",
        ),
    ] = None,
    rate_loss: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="The most accepted rate that you would give up for the goal, such as 0.05 for 5 "
            "points. Default: the run's, or else 0.1.",
        ),
    ] = None,
    scope: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What the decision and --require are about: these-tasks or tasks-like-these. "
            "Default: the run's, or else these-tasks; but for --require, tasks-like-these.",
        ),
    ] = None,
    exclude: Exclude = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Compare two arms on the same tasks, and say whether to swap or keep.

    With --require it is a gate. It exits 0 if the whole interval of each figure meets its
    requirement, 1 if one fails, and 4 if it cannot tell.
    """
    from threeclocks.api.compare import compare_arms
    from threeclocks.report.views.compare import compare_view

    compared = compare_arms(
        base,
        candidate,
        require=require or (),
        concurrency=concurrency,
        goal=goal,
        rate_loss=rate_loss,
        scope=scope,
        exclude=exclude or (),
        db=db,
    )
    emit(compare_view(compared, db), format, output, full=full)
    exit_with_gate(compared.gate, already_shown=is_text_on_stdout(format, output))
