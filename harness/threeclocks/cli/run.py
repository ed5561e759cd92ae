from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from threeclocks.cli.arms import Api, ApiKeyEnv, BaseUrl, Models, arms_from_options
from threeclocks.cli.emit import emit, end_progress
from threeclocks.cli.exits import exit_if_incomplete
from threeclocks.cli.options import (
    NO_VALUE,
    AllowEnv,
    AllowNetwork,
    BuildSecret,
    Db,
    Format,
    FormatOption,
    Full,
    Otlp,
    Output,
    arguments_without_dry_run,
    check_plan_format,
    command_to_store,
    given_options,
    otlp_argument,
)
from threeclocks.errors import BadInput
from threeclocks.places import DEFAULT_DB

if TYPE_CHECKING:
    from threeclocks.api.agenda import RunOptions
    from threeclocks.spec.experiment import Experiment


def run(
    file: Annotated[Path | None, typer.Argument(help="The experiment file.")] = None,
    model: Models = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB",
            help="The tasks to run: names of bundled tasks, tag:NAME or a folder. May be repeated.",
        ),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option(metavar="N", help="How many times each arm does each task.")
    ] = None,
    concurrency: Annotated[
        str | None,
        typer.Option(
            metavar="N[,N…]", help="How many trials run at once. Several numbers make a sweep."
        ),
    ] = None,
    attempts: Annotated[
        int | None, typer.Option(metavar="N", help="The most attempts that a trial may make.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The seed that fixes the order of the trials.")
    ] = None,
    sandbox: Annotated[
        str | None, typer.Option(metavar="docker|local", help="Where the agent's commands run.")
    ] = None,
    base_url: BaseUrl = None,
    api: Api = None,
    api_key_env: ApiKeyEnv = None,
    budget_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="Start no call once this much is spent.")
    ] = None,
    resume: Annotated[
        str | None,
        typer.Option(
            metavar="[RUN]", help="Do the rest of an incomplete run. With no RUN, it is the latest."
        ),
    ] = None,
    extend: Annotated[
        str | None,
        typer.Option(
            metavar="[RUN]",
            help="Add the experiment's new repeats, tasks and arms to a run, and pay for those "
            "alone. With no RUN, it is the latest.",
        ),
    ] = None,
    drift: Annotated[
        int,
        typer.Option(
            metavar="N",
            show_default=False,
            help="With --extend, repeat N stored trials of the base, to check it for drift.",
        ),
    ] = 0,
    until_decided: Annotated[
        bool | None,
        typer.Option(
            "--until-decided/--no-until-decided",
            show_default=False,
            help="Drop each arm once it is decided, and stop when all are. The repeats are then "
            "the most. A run that is resumed or extended keeps its own choice.",
        ),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the trials on this Ray cluster.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything and show the plan, but run nothing.")
    ] = False,
    no_content: Annotated[
        bool, typer.Option("--no-content", help="Store no prompts, outputs or diffs.")
    ] = False,
    otlp: Otlp = None,
    otlp_content: Annotated[
        bool,
        typer.Option(
            "--otlp-content", help="Send prompts, outputs and diffs to the collector too."
        ),
    ] = False,
    allow_network: AllowNetwork = False,
    allow_env: AllowEnv = None,
    build_secret: BuildSecret = None,
    db: Db = DEFAULT_DB,
    format: FormatOption = Format.TEXT,
    output: Output = None,
    full: Full = False,
) -> None:
    """Run an experiment and print its report.

    The experiment comes from a file, or from --model and --tasks. Options such as --tasks and
    --repeats take the place of the file's own keys.
    """
    overrides = given_options(
        tasks=tasks,
        repeats=repeats,
        concurrency=None if concurrency is None else concurrency.split(","),
        attempts=attempts,
        seed=seed,
        sandbox=sandbox,
    )
    if budget_usd is not None:
        overrides["limits"] = {"budget_usd": budget_usd}
    has_arms_already = file or resume or extend
    if model or base_url or api or api_key_env or not has_arms_already:
        overrides["arms"] = arms_from_options(file, model, base_url, api, api_key_env)
    from threeclocks.api.agenda import RunOptions

    options = RunOptions(_run_argument(resume), _run_argument(extend), until_decided, drift)
    experiment = _load_experiment(file, overrides, options, db)
    shared_arguments: dict[str, Any] = {
        **vars(options),
        "db": db,
        "allow_network": allow_network,
        "allow_env": allow_env or (),
        "build_secrets": build_secret or (),
        "ray": ray,
    }
    from threeclocks.api.run import plan_experiment, run_experiment

    if dry_run:
        from threeclocks.api.otlp_stream import OtlpStream
        from threeclocks.report.views.plans import plan_view

        OtlpStream(otlp_argument(otlp), content=otlp_content)  # only to check these options
        check_plan_format(format)
        plan = plan_experiment(experiment, **shared_arguments)
        emit(plan_view(plan, arguments_without_dry_run()), format, output)
        return

    report = run_experiment(
        experiment,
        content=not no_content,
        otlp=otlp_argument(otlp),
        otlp_content=otlp_content,
        progress=True,
        command=command_to_store(),
        **shared_arguments,
    )
    from threeclocks.report.views.run.report import run_view

    end_progress()
    emit(run_view(report, db), format, output, full=full)
    exit_if_incomplete(report.status)


def _run_argument(option: str | None) -> str | bool:
    """--resume or --extend as Python takes it: False, a run's id, or True for the latest run."""
    if not option:
        return False
    if option in (NO_VALUE, "latest"):
        return True
    return option


def _load_experiment(
    file: Path | None, overrides: dict[str, Any], options: "RunOptions", db: Path
) -> "Experiment":
    if options.stored_run:
        from threeclocks.api.run import experiment_of

        return experiment_of(db, options, file, overrides)
    from threeclocks.spec.experiment import load_experiment

    if not file and "tasks" not in overrides:
        raise BadInput("--tasks: is missing. Add --tasks tag:smoke, or a folder of your own.")
    return load_experiment(file, overrides)
