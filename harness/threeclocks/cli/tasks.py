from pathlib import Path
from typing import Annotated, Any

import typer

from threeclocks.cli.emit import emit, print_notes
from threeclocks.cli.options import (
    AllowEnv,
    AllowNetwork,
    BuildSecret,
    Format,
    FormatOption,
    Output,
    given_options,
    in_python,
)
from threeclocks.errors import BadInput

tasks = typer.Typer(
    help="List, write, mine, import and prove tasks.", no_args_is_help=True, rich_markup_mode=None
)


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


_PATTERNS_HELP = "Names of bundled tasks such as 'code/*', tag:NAME, or folders of tasks."
Sandbox = Annotated[str, _option("docker|local", "Where the tasks' commands run.")]
Concurrency = Annotated[
    int | None, _option("N", "How many tasks are checked at once. Default: one for each CPU.")
]
Base = Annotated[str, _option("NAME", "The bundled image that each task's image starts from.")]
Setup = Annotated[str | None, _option("COMMAND", "The command that builds the project for a task.")]
Test = Annotated[
    str | None,
    _option("COMMAND", "The command that runs {tests}, and writes JUnit XML to $RESULTS."),
]
Seconds = Annotated[float, _option("N", "The time limit for one run of the tests.")]


@tasks.command("list", epilog=in_python("list_tasks"))
def list_command(
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="[PATTERN]...", help=_PATTERNS_HELP)
    ] = None,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """List the bundled tasks, or those that the patterns name."""
    from threeclocks.api.tasks import list_tasks
    from threeclocks.report.views.tasks import listed_tasks_view

    emit(listed_tasks_view(list_tasks(patterns or "*")), format, output)


@tasks.command(epilog=in_python("new_task"))
def new(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The task's folder, which must be new or empty.")
    ],
    kind: Annotated[str, _option("code|document", "What the task asks the agent for.")] = "code",
) -> None:
    """Write a small, commented task that passes 'tasks check', for you to edit."""
    from threeclocks.api.tasks import new_task
    from threeclocks.report.views.tasks import new_task_view

    emit(new_task_view(new_task(folder, kind=kind)))


@tasks.command(epilog=in_python("check_tasks"))
def check(
    patterns: Annotated[
        list[str] | None, typer.Argument(metavar="PATTERN...", help=_PATTERNS_HELP)
    ] = None,
    experiment: Annotated[
        Path | None,
        _option("FILE", "Test this file's judge on each rubric. With no PATTERN, check its tasks."),
    ] = None,
    repeats: Annotated[int, _option("N", "How many times each verdict must come out right.")] = 2,
    concurrency: Concurrency = None,
    sandbox: Sandbox = "docker",
    allow_network: AllowNetwork = False,
    allow_env: AllowEnv = None,
    build_secret: BuildSecret = None,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Prove that tasks can be trusted.

    A task passes if it is rejected as it starts and accepted with its solution, every time. The
    work of each script in its folder bad/ must be rejected too. The command exits
    1 if any task fails.
    """
    from threeclocks.api.tasks import check_tasks
    from threeclocks.report.views.tasks import task_checks_view

    checks = check_tasks(
        patterns or (),
        experiment=experiment,
        repeats=repeats,
        concurrency=concurrency,
        sandbox=sandbox,
        allow_network=allow_network,
        allow_env=allow_env or (),
        build_secrets=build_secret or (),
        progress=True,
    )
    emit(task_checks_view(checks, patterns or (), experiment), format, output)
    if not all(task_check.passed for task_check in checks):
        raise typer.Exit(1)


@tasks.command(epilog=in_python("mine_tasks"))
def mine(
    repository: Annotated[
        str, typer.Argument(metavar="REPO", help="The repository's folder. It is only read.")
    ],
    into: Annotated[
        Path | None, _option("DIR", "The folder for the tasks. Default: REPO-tasks.")
    ] = None,
    path: Annotated[
        list[str] | None, _option("DIR", "Take only changes under this folder. May be repeated.")
    ] = None,
    since: Annotated[
        str | None,
        _option("WHEN", "Take only commits after this: 2025-01-31, '6 months ago' or a revision."),
    ] = None,
    limit: Annotated[int | None, _option("N", "Stop at the newest N tasks.")] = None,
    best: Annotated[
        int | None, _option("N", "Stop at N tasks, trying substantial and varied commits first.")
    ] = None,
    pull_requests: Annotated[
        Path | None,
        _option("FILE", "Pull requests, as JSON or JSON Lines, whose texts become instructions."),
    ] = None,
    base: Annotated[
        str | None,
        _option("NAME", "A bundled sandbox, or any image. Default: the project's kind's sandbox."),
    ] = None,
    dockerfile: Annotated[
        Path | None, _option("PATH", "The project's own Dockerfile, in place of --base.")
    ] = None,
    install: Annotated[
        str | None,
        _option(
            "COMMAND",
            "The command that installs dependencies. It runs once for each version of the files "
            "that it reads.",
        ),
    ] = None,
    install_file: Annotated[
        list[str] | None,
        _option("PATH", "A file that --install reads. May be repeated. Default: the usual files."),
    ] = None,
    setup: Setup = None,
    test: Test = None,
    whole_suite: Annotated[
        bool,
        typer.Option(
            "--whole-suite/--changed-tests",
            help="Whether the check for regressions runs every test, or only the changed ones.",
        ),
    ] = True,
    seconds: Seconds = 600,
    writer: Annotated[
        str | None,
        _option("MODEL", "Have this model write each instruction: PROVIDER/MODEL, or a TOML file."),
    ] = None,
    solver: Annotated[
        str | None, _option("MODEL", "Have this model try each task, and flag those that it fails.")
    ] = None,
    base_url: Annotated[str | None, _option("URL", "The address at which both are served.")] = None,
    api: Annotated[
        str | None,
        _option("DIALECT", "The API that both speak: anthropic, openai-chat or openai-responses."),
    ] = None,
    api_key_env: Annotated[
        str | None, _option("NAME", "The environment variable that holds the key for both.")
    ] = None,
    budget_usd: Annotated[
        float | None, _option("USD", "The most that both may cost together. Default: 10.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Mine, and price both models, but call neither.")
    ] = False,
    concurrency: Concurrency = None,
    sandbox: Sandbox = "docker",
    build_secret: BuildSecret = None,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Turn a git repository's commits into tasks.

    A project that is tested with pytest, Cargo, Go, node --test, Jest, Vitest or Mocha needs no
    options.
    """
    from threeclocks.api.mine import mine_tasks
    from threeclocks.report.views.tasks import mining_view

    endpoint_keys = given_options(base_url=base_url, api=api, api_key_env=api_key_env)
    if endpoint_keys and not (writer or solver):
        raise BadInput(
            "--base-url, --api and --api-key-env are for --writer and --solver. Give one."
        )

    def model_keys(model: str | None) -> str | dict[str, Any] | None:
        if model is None or model.lower().endswith(".toml"):  # a file has all of its own keys
            return model
        return {"model": model, **endpoint_keys}

    mining = mine_tasks(
        repository,
        into=into,
        paths=path or (),
        since=since,
        limit=limit,
        best=best,
        pull_requests=pull_requests,
        base="python" if base is None else base,
        dockerfile=dockerfile,
        writer=model_keys(writer),
        solver=model_keys(solver),
        budget_usd=budget_usd,
        dry_run=dry_run,
        install=install,
        install_files=install_file or (),
        setup=setup,
        test=test,
        whole_suite=whole_suite,
        seconds=seconds,
        concurrency=concurrency,
        sandbox=sandbox,
        build_secrets=build_secret or (),
        progress=True,
    )
    emit(mining_view(mining), format, output)
    if format in (Format.CSV, Format.MARKDOWN):  # which have only the table
        print_notes(mining.warnings)


@tasks.command("import", epilog=in_python("import_tasks"))
def import_command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rows, as JSON or JSON Lines.")],
    into: Annotated[Path, _option("DIR", "The folder for the tasks.")],
    mirror: Annotated[
        str | None,
        _option("DIR|URL", "Build from the repositories here, in place of using prebuilt images."),
    ] = None,
    base: Base = "python",
    install: Annotated[
        str | None, _option("COMMAND", "The command that installs dependencies.")
    ] = None,
    install_file: Annotated[
        list[str] | None, _option("PATH", "A file that --install reads. May be repeated.")
    ] = None,
    setup: Setup = None,
    test: Test = None,
    seconds: Seconds = 1800,
    format: FormatOption = Format.TEXT,
    output: Output = None,
) -> None:
    """Turn SWE-bench rows into tasks.

    Harbor's task folders run as they are, and need no importing.
    """
    from threeclocks.api.tasks import import_tasks
    from threeclocks.report.views.tasks import imported_tasks_view

    imported = import_tasks(
        file,
        into=into,
        mirror=mirror,
        base=base,
        install=install,
        install_files=install_file or (),
        setup=setup,
        test=test,
        seconds=seconds,
    )
    emit(imported_tasks_view(imported), format, output)
