from pathlib import Path
from typing import Annotated

import typer

from threeclocks.cli.arms import Api, ApiKeyEnv, BaseUrl, Models, arms_from_options
from threeclocks.cli.emit import emit, end_progress
from threeclocks.cli.exits import exit_if_incomplete
from threeclocks.cli.options import (
    Db,
    Format,
    FormatOption,
    Output,
    arguments_without_dry_run,
    check_plan_format,
    given_options,
)
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB


def probe(
    file: Annotated[
        Path | None, typer.Argument(help="An experiment file, whose arms are probed.")
    ] = None,
    model: Models = None,
    input: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE[,SIZE…]",
            help="The prompt's size in tokens, such as 1k, 10k or 100k, or vision for a picture. "
            "Default: 10k.",
        ),
    ] = None,
    concurrency: Annotated[
        str | None,
        typer.Option(metavar="N[,N…]", help="How many streams run at once. Default: 1,10."),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="How many calls each stream makes. Default: 3.")
    ] = None,
    output_tokens: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The most tokens that a reply may have. Default: 1,000 to 2,000, by the input.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="PERIOD", help="Show medians over all the probes of this period, such as 72h."
        ),
    ] = None,
    base_url: BaseUrl = None,
    api: Api = None,
    api_key_env: ApiKeyEnv = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show the calls and their estimated cost, and make none."),
    ] = False,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Time an endpoint alone: its first token, output speed and cost.

    With --since and no model or file, it only reads stored probes, and calls nothing.
    """
    from threeclocks.api.arguments import duration
    from threeclocks.api.report import get_probe_history
    from threeclocks.report.views.probe import probe_view

    period = None if since is None else duration(since)
    workload = given_options(
        input=input, concurrency=concurrency, samples=samples, output_tokens=output_tokens
    )
    if period and not file and not model:
        if workload or base_url or api or api_key_env or dry_run:
            raise BadInput("--since alone shows stored probes. Add --model, or drop other options.")
        emit(probe_view(get_probe_history(period, db=db), db), format, output)
        return

    arms = arms_from_options(file, model, base_url, api, api_key_env)
    from threeclocks.api.probe import plan_probe, run_probe
    from threeclocks.report.views.plans import probe_plan_view

    if dry_run:
        plan = plan_probe(file or {"arms": arms}, **workload)
        check_plan_format(format)
        emit(probe_plan_view(plan, arguments_without_dry_run()), format, output)
        return

    report = run_probe(file or {"arms": arms}, **workload, db=db, progress=True)
    end_progress()
    shown = get_probe_history(period, db=db) if period else report
    emit(probe_view(shown, db), format, output)
    exit_if_incomplete(report.status)
