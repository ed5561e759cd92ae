"""Mining tasks from a repository's history."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threeclocks import places
from threeclocks.api import blocking
from threeclocks.api.arguments import as_tuple
from threeclocks.api.task_options import (
    at_least_one,
    check_options,
    destination,
    notifier,
    sandbox_kind,
)
from threeclocks.authoring.audit.flags import audit_task
from threeclocks.authoring.audit.marks import instruction_writer, solver_attempt
from threeclocks.authoring.draft import tidy_parents
from threeclocks.authoring.mining.candidate import tree_of
from threeclocks.authoring.mining.history import GitHistory
from threeclocks.authoring.mining.instructions import PullRequests
from threeclocks.authoring.mining.miner import Miner, MiningGoal
from threeclocks.authoring.mining.options import DEFAULT_BASE, MiningOptions
from threeclocks.authoring.mining.projects.detect import require_known_kind
from threeclocks.errors import BadInput, near_match, nearest
from threeclocks.results.tasks import MinedCommit, Mining
from threeclocks.runner.run_writer import new_run_id
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import Backend, File
from threeclocks.spans.clock import now_ns
from threeclocks.spans.clock import seconds as to_seconds
from threeclocks.spec.arm import ModelTable
from threeclocks.spec.experiment import Limits
from threeclocks.spec.files import read_toml, validate
from threeclocks.spec.model import Model, resolve
from threeclocks.spec.task import Task, load_task

if TYPE_CHECKING:
    from threeclocks.authoring.assist.assistants import Assistants

ModelKeys = str | Mapping[str, Any]


def mine_tasks(
    repository: str | Path,
    *,
    into: str | Path | None = None,
    paths: str | Sequence[str] = (),
    since: str | None = None,
    limit: int | None = None,
    pull_requests: str | Path | None = None,
    base: str = DEFAULT_BASE,
    install: str | None = None,
    install_files: str | Sequence[str] = (),
    setup: str | None = None,
    test: str | None = None,
    whole_suite: bool = True,
    seconds: float = 600,
    concurrency: int | None = None,
    sandbox: str = "docker",
    build_secrets: str | Sequence[str] = (),
    progress: bool = False,
    best: int | None = None,
    dockerfile: str | Path | None = None,
    writer: ModelKeys | None = None,
    solver: ModelKeys | None = None,
    budget_usd: float | None = None,
    dry_run: bool = False,
) -> Mining:
    """Writes a task for each commit whose tests fail before it and pass after it, and audits it.

    `limit` stops at the newest tasks, and `best` at the best. `writer` and `solver` are each
    PROVIDER/MODEL, a dict of a model's keys, or a TOML file of them; with `dry_run`, they are
    priced and not called. Raises BadInput if there is no task. The repository is only read.
    """
    at_least_one(limit=limit, best=best, concurrency=concurrency)
    if limit and best:
        raise BadInput("--best: cannot stand beside --limit, which takes the newest. Keep one.")
    kind, notify, start_ns = sandbox_kind(sandbox), notifier(progress), now_ns()
    models = _models({"writer": writer, "solver": solver}, budget_usd, dry_run)
    texts = PullRequests(Path(os.path.expanduser(pull_requests)) if pull_requests else None)
    with closing(GitHistory(repository)) as history:
        relative_paths = tuple(map(history.relative_path, as_tuple(paths)))
        if "" in relative_paths:  # the whole repository
            relative_paths = ()
        files = as_tuple(install_files)
        options = MiningOptions(
            relative_paths, base, install, files, setup, test, whole_suite, seconds
        )
        options = _with_own_image(options, dockerfile, history)
        if options.has_own_image and kind == "local":
            raise BadInput("--sandbox: local cannot use an image or a Dockerfile. Use Docker.")
        check_options(options)
        require_known_kind(tree_of(history, "HEAD"), options, history.top)
        commits = history.commits(
            relative_paths, history.since_argument(since.strip()) if since else None
        )
        folder = destination(into, history.top)
        wanted = MiningGoal(best or limit, best=bool(best), has_writer=bool(writer))

        async def mine() -> Mining:
            permissions = Permissions.of(build_secrets=build_secrets)
            async with (
                _open_assistants(models, budget_usd, notify) as assistants,
                open_backend(kind, new_run_id(), permissions, notify=notify) as backend,
            ):
                miner = Miner(history, backend, options, texts, folder, notify)
                jobs = concurrency or int(backend.facts["cpus"])
                results = await miner.mine(commits, wanted, jobs)
                results = await _reviewed(results, miner, assistants, backend, dry_run)
            return Mining(
                repository=str(history.top),
                folder=str(folder),
                seen=len(results),
                kept=sum(result.outcome != "skipped" for result in results),
                seconds=to_seconds(now_ns() - start_ns),
                warnings=(*miner.warnings, *(assistants.warnings if assistants else ())),
                commits=tuple(results),
                model_calls=assistants.spending.calls if assistants else 0,
                cost_usd=assistants.spending.cost_usd if assistants else 0.0,
                estimated_usd=assistants.estimated_usd if assistants else None,
            )

        notify(f"mining {history.top.name}: each task takes several runs of its tests")
        with tidy_parents(folder):
            return blocking.run(mine())


def _with_own_image(
    options: MiningOptions, dockerfile: str | Path | None, history: GitHistory
) -> MiningOptions:
    """The options with `--dockerfile`, or with a `--base` that is not a bundled sandbox."""
    if dockerfile:
        if options.base != DEFAULT_BASE:
            raise BadInput("--dockerfile: cannot stand beside --base. Keep one.")
        given = Path(os.path.expanduser(dockerfile))
        files = (Path(os.path.realpath(path)) for path in (history.top / given, given))
        inside = (file for file in files if file.is_file() and file.is_relative_to(history.top))
        if not (file := next(inside, None)):
            raise BadInput(f"--dockerfile: {history.top} has no file '{dockerfile}'. Put it there.")
        path = file.relative_to(history.top).as_posix()
        return replace(options, dockerfile=File(path, "file", file.read_bytes()))
    name, bundled = options.base.strip(), places.sandbox_names()
    if name in bundled:
        return replace(options, base=name)
    if not name or (name.isalnum() and near_match(name, bundled)):
        hint = nearest(name, bundled)
        raise BadInput(f"--base: unknown. {hint} For an image, add its tag, as in ruby:3.4.")
    return replace(options, base=DEFAULT_BASE, image=name)


def _models(
    given: Mapping[str, ModelKeys | None], budget_usd: float | None, dry_run: bool
) -> dict[str, Model]:
    """The models by role. Raises BadInput for whatever would stop them after hours of mining."""
    models = {}
    for role, keys in given.items():
        where, folder = f"--{role}", Path.cwd()
        if isinstance(keys, str) and keys.lower().endswith(".toml"):
            file = Path(os.path.expanduser(keys))
            where, folder, keys = f"{file}: {role}", file.absolute().parent, read_toml(file)
        if keys is not None:
            table = validate(ModelTable, {"model": keys} if isinstance(keys, str) else keys, where)
            models[role] = resolve(table, folder, where)
            if models[role].simulation:
                raise BadInput(f"--{role}: a simulated model only plays scripts. Name a real one.")
    for option, is_given in (("--budget-usd", budget_usd is not None), ("--dry-run", dry_run)):
        if is_given and not models:
            raise BadInput(f"{option}: is for --writer and --solver. Give one, or leave it out.")
    if budget_usd is not None and not 0 < budget_usd < math.inf:
        raise BadInput("--budget-usd: should be a number above 0.")
    return models


@asynccontextmanager
async def _open_assistants(
    models: Mapping[str, Model], budget_usd: float | None, notify: Callable[[str], None]
) -> AsyncIterator["Assistants | None"]:
    if not models:
        yield None
        return
    # These load the providers' SDKs, which is slow and which most mining does not need.
    from threeclocks.authoring.assist.assistants import Assistants
    from threeclocks.authoring.spending import DEFAULT_BUDGET_USD, Spending
    from threeclocks.models.keys import Secrets
    from threeclocks.models.prices import is_priced
    from threeclocks.runner.endpoints import open_endpoints

    for role, model in models.items():
        is_self_hosted = bool(model.table.base_url or not model.api_key_env)
        if not is_priced(model) and (budget_usd is not None or not is_self_hosted):
            raise BadInput(
                f"--{role}: the price of {model.name} is unknown, so no budget could be kept. "
                "Name a TOML file with its `model`, and `price = { input = 3, output = 15 }` in "
                "USD per million tokens."
            )
    secrets, spending = Secrets(), Spending(budget_usd or DEFAULT_BUDGET_USD)
    async with open_endpoints([*models.values()], (), secrets, Limits().stall_seconds) as endpoints:
        by_role = dict(zip(models, endpoints, strict=True))
        yield Assistants(
            by_role.get("writer"), by_role.get("solver"), spending, notify, secrets.scrub
        )


async def _reviewed(
    results: Sequence[MinedCommit],
    miner: Miner,
    assistants: "Assistants | None",
    backend: Backend,
    dry_run: bool,
) -> list[MinedCommit]:
    """The results, once the models have had the tasks and the audit has seen them as they end."""
    tasks = {result.commit: task for result in results if (task := _readable_task(result))}
    if assistants:
        unedited = [
            task.name
            for commit, task in tasks.items()
            if task.instruction == miner.mined_instructions[commit].strip()
        ]
        await assistants.work_on(list(tasks.values()), unedited, backend, dry_run=dry_run)
    by_task = assistants.warnings_by_task if assistants else {}
    return [await asyncio.to_thread(_audited, result, by_task) for result in results]


def _readable_task(result: MinedCommit) -> Task | None:
    try:
        return load_task(Path(result.folder), Path(result.folder).name) if result.folder else None
    except BadInput:
        return None


def _audited(result: MinedCommit, warnings_by_task: Mapping[str, Sequence[str]]) -> MinedCommit:
    if not result.folder:
        return result
    try:
        task = load_task(Path(result.folder), Path(result.folder).name)
        flags, attempt = audit_task(task), solver_attempt(task)
    except BadInput as error:  # somebody's edit of a task that was there already
        return replace(result, flags=("unreadable",), warnings=(str(error),))
    sentences = (flag.sentence for flag in flags)
    return replace(
        result,
        flags=tuple(flag.kind for flag in flags),
        warnings=(*sentences, *result.warnings, *warnings_by_task.get(task.name, ())),
        instruction_by=instruction_writer(task),
        solved=attempt.get("accepted") is True if attempt else None,
    )
