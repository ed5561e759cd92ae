"""Listing, writing, checking and importing tasks."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from threeclocks.analysis import units
from threeclocks.api import blocking
from threeclocks.api.arguments import as_tuple
from threeclocks.api.task_options import (
    at_least_one,
    check_options,
    destination,
    notifier,
    sandbox_kind,
)
from threeclocks.authoring.check import check_task
from threeclocks.authoring.draft import tidy_parents
from threeclocks.authoring.judge_check import JudgeTest
from threeclocks.authoring.listing import describe
from threeclocks.authoring.mining.options import MiningOptions
from threeclocks.authoring.spending import DEFAULT_BUDGET_USD, Spending
from threeclocks.authoring.starter import write_starter
from threeclocks.authoring.swebench.rows import read_rows
from threeclocks.authoring.swebench.task_files import import_rows
from threeclocks.errors import BadInput
from threeclocks.models.keys import Secrets
from threeclocks.results.display import ResultTuple
from threeclocks.results.tasks import ImportedTask, ListedTask, TaskCheck
from threeclocks.runner.judging.opening import open_judge
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import Backend
from threeclocks.spec.catalog import RefusedTask, survey_tasks
from threeclocks.spec.experiment import Source, load, with_judge
from threeclocks.spec.task import Task
from threeclocks.text import count

Patterns = str | Path | Sequence[str | Path]


def list_tasks(patterns: Patterns = "*") -> tuple[ListedTask, ...]:
    """The tasks that `patterns` name, as in an experiment's `tasks`. By default, the bundled ones.

    A task that cannot run has a `reason`. Raises BadInput if none of them can be read.
    """
    return ResultTuple(map(describe, _find(patterns, "tasks list")))


def new_task(folder: str | Path, *, kind: str = "code") -> Path:
    """Writes a commented code or document task that passes `check_tasks`. It overwrites nothing."""
    path = Path(os.path.expanduser(folder))
    write_starter(path, kind)
    return path


def check_tasks(
    patterns: Patterns,
    *,
    experiment: Source | None = None,
    repeats: int = 2,
    concurrency: int | None = None,
    sandbox: str = "docker",
    allow_network: bool = False,
    allow_env: str | Sequence[str] = (),
    build_secrets: str | Sequence[str] = (),
    progress: bool = False,
) -> tuple[TaskCheck, ...]:
    """Checks that each task is rejected untouched and accepted when solved, `repeats` times each.

    `concurrency` defaults to the sandboxes' CPUs. A task that is refused fails, and the others
    are still checked. Raises BadInput if all are refused.

    The `[judge]` of `experiment` must accept each rubric's solution, and reject the work of each
    script in bad/. With no `patterns`, the tasks are that experiment's.
    """
    at_least_one(repeats=repeats, concurrency=concurrency)
    kind = sandbox_kind(sandbox)
    loaded = load(experiment) if experiment is not None else None
    tasks = loaded.tasks if loaded and not patterns else _find(patterns, "tasks check")
    if loaded:  # the file's own tasks may have no rubric, and these may
        loaded = replace(
            loaded,
            tasks=with_judge(
                [task for task in tasks if isinstance(task, Task)],
                loaded.named_judge,
                loaded.origin,
            ),
        )
    notify = notifier(progress)

    async def check_all() -> tuple[TaskCheck, ...]:
        permissions = Permissions.of(allow_network, allow_env, build_secrets)
        secrets = Secrets()
        async with (
            open_judge(loaded, secrets) as endpoint,
            open_backend(kind, new_run_id(), permissions, notify=notify) as backend,
        ):
            judge_test = None
            if endpoint and loaded:
                spending = Spending(loaded.limits.budget_usd or DEFAULT_BUDGET_USD)
                judge_test = JudgeTest(endpoint, spending, secrets.scrub)
                budget = units.usd(spending.budget_usd)
                notify(f"The judge, {endpoint.model.name}, may spend up to {budget}.")
            runnable = [await _refuse_if_unrunnable(task, backend) for task in tasks]
            _require_one_runnable(runnable)
            semaphore, done = asyncio.Semaphore(concurrency or int(backend.facts["cpus"])), 0

            async def check(task: Task | RefusedTask) -> TaskCheck:
                nonlocal done
                if isinstance(task, RefusedTask):
                    result = TaskCheck(
                        task=task.name,
                        passed=False,
                        reason=task.reason,
                        output=None,
                        warnings=(),
                        prepare_s=0.0,
                        check_s=None,
                    )
                else:
                    async with semaphore:
                        result = await check_task(backend, task, repeats, judge_test=judge_test)
                done += 1
                notify(f"{done}/{len(tasks)} {task.name}: {'ok' if result.passed else 'FAILED'}")
                return result

            async with asyncio.TaskGroup() as group:
                checks = [group.create_task(check(task)) for task in runnable]
        if judge_test:
            cost = units.cost(judge_test.spending.cost_usd, 0, unknown="an unknown sum")
            notify(f"The judge's {count(judge_test.spending.calls, 'call')} cost {cost}.")
        return ResultTuple(check.result() for check in checks)

    return blocking.run(check_all())


async def _refuse_if_unrunnable(task: Task | RefusedTask, backend: Backend) -> Task | RefusedTask:
    if isinstance(task, Task):
        try:
            await backend.check(task)
        except BadInput as error:
            return RefusedTask(task.name, task.folder, str(error))
    return task


def _require_one_runnable(tasks: Sequence[Task | RefusedTask]) -> None:
    reasons = [task.reason for task in tasks if isinstance(task, RefusedTask)]
    if len(reasons) == len(tasks):
        raise BadInput("\n".join(reasons))


def import_tasks(
    file: str | Path,
    *,
    into: str | Path,
    mirror: str | Path | None = None,
    base: str = "python",
    install: str | None = None,
    install_files: str | Sequence[str] = (),
    setup: str | None = None,
    test: str | None = None,
    seconds: float = 1800,
) -> tuple[ImportedTask, ...]:
    """Writes a task for each SWE-bench row. It fetches, builds and runs nothing.

    A task starts from its row's prebuilt image, unless `mirror`, `install` or `setup` is given.
    """
    options = MiningOptions(
        paths=(),
        base=base,
        install=install,
        install_files=as_tuple(install_files),
        setup=setup,
        test=test,
        whole_suite=False,
        seconds=seconds,
    )
    check_options(options)
    if base != "python" and not (mirror or install or setup):
        raise BadInput("--base: has no effect on a prebuilt image. Give --mirror or --setup too.")
    rows, folder = read_rows(Path(os.path.expanduser(file))), destination(into, Path.cwd())
    with tidy_parents(folder):
        return ResultTuple(import_rows(rows, folder, options, str(mirror) if mirror else None))


def _find(patterns: Patterns, origin: str) -> tuple[Task | RefusedTask, ...]:
    several = [patterns] if isinstance(patterns, str | Path) else patterns
    if not several:
        raise BadInput(f"{origin}: name a task, such as 'code/*' or ./my-tasks.")
    # A Path is always a folder, even one that is named like bundled tasks.
    typed = [
        pattern if isinstance(pattern, str) else str(pattern.absolute()) for pattern in several
    ]
    tasks = survey_tasks(typed, Path(), origin)
    _require_one_runnable(tasks)
    return tasks
