"""What a task's starting state is made of, and how it is made in a sandbox of either kind."""

import asyncio
import fnmatch
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from threeclocks import places
from threeclocks.errors import BadInput, nearest
from threeclocks.sandbox.folder import check_links, fingerprint, read_folder
from threeclocks.sandbox.images import upstream
from threeclocks.sandbox.images.urls import redacted
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import SHORT_COMMAND_S, CommandResult, File, FileError, Sandbox
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.files import check_variable
from threeclocks.spec.harbor import expanded
from threeclocks.spec.task import Task
from threeclocks.text import printable, without_colours

if TYPE_CHECKING:
    from threeclocks.sandbox.images.build_env import BuildEnv
    from threeclocks.sandbox.images.context import BuildContext

BUILD_SECONDS = 3600
_VERSION = 1  # raise it when the same recipe would give other files
_FRESH_REPOSITORY = """
rm -rf .git
command -v git >/dev/null || exit 0
set -e
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null
export GIT_AUTHOR_DATE='2020-01-01T00:00:00Z' GIT_COMMITTER_DATE='2020-01-01T00:00:00Z'
git -c init.defaultBranch=main init -q --template=
mkdir -p .git/info
printf '%s\\n' __pycache__/ .pytest_cache/ node_modules/ .venv/ > .git/info/exclude
git config user.name agent
git config user.email agent@sandbox.invalid
git config core.checkStat minimal
git config core.trustctime false
git config gc.auto 0
git config maintenance.auto false
git add -A
git commit -q --allow-empty -m 'Starting state'
git repack -adq
"""


@dataclass(frozen=True)
class Recipe:
    """What a task's starting state is made from, and the fingerprint of that."""

    task: Task
    pin: upstream.Pin | None
    own_paths: frozenset[str]
    fingerprint: str
    agent: ExternalAgentSpec | None = None  # only one that has something to install

    def source_paths(self) -> frozenset[str]:
        """The workspace's files as the task gives them. This may fetch the task's source."""
        return self.own_paths | (upstream.paths(self.pin) if self.pin else frozenset())


@dataclass(frozen=True)
class Dependencies:
    """A layer under a task's image, shared by tasks with the same `install` and files."""

    task: Task
    files: Sequence[File]
    fingerprint: str


@dataclass(frozen=True)
class StepRunner:
    """Runs a layer's build steps in the build environment.

    `folder` holds that environment's files while a step runs, and is in no layer.
    """

    build_env: "BuildEnv | None" = None
    folder: str = ""

    async def run(self, sandbox: Sandbox, command: str, env: Mapping[str, str], where: str) -> None:
        assert self.build_env
        script = f"{self.folder}/build-env.sh"
        await sandbox.write(
            script, self.build_env.script(self.folder).encode(errors="surrogateescape")
        )
        result = await sandbox.run(f". {shlex.quote(script)}; {command}", BUILD_SECONDS, env)
        await sandbox.run(f"rm -rf {shlex.quote(self.folder)}", SHORT_COMMAND_S)
        scrubbed = self.build_env.permissions.scrubbed(result.output)
        require_built(where, replace(result, output=scrubbed))


def check(task: Task, permissions: Permissions) -> None:
    """Raises BadInput if the task needs more than the user permits, or cannot be read."""
    environment = task.harbor.environment
    if task.workspace.network and not permissions.network:
        if environment.network_mode:
            key = "environment.network_mode"
        elif environment.allow_internet:
            key = "environment.allow_internet"
        else:
            key = "workspace.network"
        raise BadInput(
            f"{task.file}: {key}: this task wants the network. "
            "If you trust it, add --allow-network."
        )
    expanded(environment.env, permissions.variables, f"{task.file}: environment.env")
    expanded(task.harbor.verifier.env, permissions.variables, f"{task.file}: verifier.env")
    for name, value in task.workspace.env.items():
        check_variable(name, value, f"{task.file}: workspace.env")
    check_links(task.folder)
    read_folder(task.folder / "tests")  # as the task's fingerprint will, so that both refuse alike
    read_recipe(task)


def read_recipe(task: Task, agent: ExternalAgentSpec | None = None) -> Recipe:
    """The recipe of a task, with an external agent if that installs anything. Fetches nothing."""
    spec, pin = task.workspace, upstream.pin(task)
    own_files = read_folder(task.folder / "workspace")
    if agent and not agent.install:
        agent = None
    # Stored runs are compared by this fingerprint, so these facts must keep their order and form.
    facts: list[object] = [
        _VERSION,
        _base_fingerprint(task, agent),
        pin.key if pin else None,
        spec.setup,
        spec.env if spec.setup else spec.setup,  # without a setup, the variables change no file
        spec.user,
    ]
    if spec.install:
        facts += [spec.install, spec.install_files, spec.env]
    if task.by_reward:
        facts.append("by reward")
    own_paths = frozenset(file.path for file in own_files)
    return Recipe(task, pin, own_paths, fingerprint(*facts, files=own_files), agent)


def _base_fingerprint(task: Task, agent: ExternalAgentSpec | None = None) -> str:
    """A fingerprint of what is under the task's layers, the same on every host."""
    if agent:
        return fingerprint(_base_fingerprint(task), agent.install)
    environment = task.harbor.environment
    if not task.has_own_image:
        bundled = fingerprint(files=read_folder(places.SANDBOXES / task.workspace.sandbox))
        return fingerprint(bundled, environment.workdir) if environment.workdir else bundled
    files = read_folder(task.folder / "environment", whole=True)
    return fingerprint(
        environment.docker_image, environment.workdir, task.workspace.dockerfile, files=files
    )


def _source(recipe: Recipe) -> dict[str, File]:
    """The task's source files by path. They are fetched if they are not in the cache."""
    pinned = upstream.files(recipe.pin) if recipe.pin else []
    return {file.path: file for file in (*pinned, *read_folder(recipe.task.folder / "workspace"))}


def read_context(recipe: Recipe) -> "BuildContext | None":
    """The task's own Dockerfile, if it has one."""
    from threeclocks.sandbox.images.context import BuildContext

    task = recipe.task
    if path := task.workspace.dockerfile:
        files = [file for _, file in sorted(_source(recipe).items())]
        return BuildContext(f"{task.file}: workspace.dockerfile: {path}", path, files)
    return BuildContext.of_folder(task.folder / "environment") if task.has_dockerfile else None


def read_dependencies(recipe: Recipe) -> Dependencies:
    """The layer that a task's `install` makes. This may fetch the task's source."""
    task, spec = recipe.task, recipe.task.workspace
    files = _source(recipe) if spec.install_files else {}
    chosen: set[str] = set()
    for pattern in spec.install_files:
        matches = [pattern] if pattern in files else fnmatch.filter(files, pattern)
        if not matches:
            raise BadInput(
                f"{task.file}: workspace.install_files: no file matches '{pattern}'. "
                f"{nearest(pattern, files)}"
            )
        chosen.update(matches)
    needed = [files[path] for path in sorted(chosen)]
    facts = [_VERSION, _base_fingerprint(task, recipe.agent), spec.install, spec.env, spec.user]
    if task.by_reward:
        facts.append("by reward")
    return Dependencies(task, needed, fingerprint(*facts, files=needed))


async def install(layer: Dependencies, sandbox: Sandbox, runner: StepRunner) -> None:
    """Runs `install` in a workspace that holds nothing but its files."""
    task = layer.task
    try:
        await sandbox.place(".", layer.files)
    except FileError as error:
        raise BadInput(
            f"{task.file}: workspace.install_files: could not be loaded ({error})."
        ) from None
    spec = task.workspace
    await runner.run(sandbox, spec.install or "", spec.env, f"{task.file}: workspace.install")


async def install_agent(
    agent: ExternalAgentSpec, folder: str, sandbox: Sandbox, runner: StepRunner
) -> None:
    """Runs an external agent's `install` in `folder`."""
    command = f'mkdir -p "$AGENT_DIR" && cd "$AGENT_DIR" || exit\n{agent.install}'
    await runner.run(sandbox, command, {"AGENT_DIR": folder}, f"{agent.where}.install")


async def make_workspace(recipe: Recipe, sandbox: Sandbox, runner: StepRunner) -> None:
    """Fills the workspace, runs `setup`, and commits the result to a new repository."""
    task = recipe.task
    try:
        if task.harbor.environment.docker_image and not task.has_dockerfile:
            # Harbor puts this folder there, where no Dockerfile says what to do with it.
            folder = task.folder / "environment"
            await sandbox.place(".", await asyncio.to_thread(read_folder, folder, whole=True))
        if recipe.pin:
            await sandbox.place(".", await asyncio.to_thread(upstream.files, recipe.pin))
        await sandbox.place(".", await asyncio.to_thread(read_folder, task.folder / "workspace"))
    except FileError as error:
        raise BadInput(f"{task.file}: workspace: could not be loaded ({error}).") from None
    if setup := task.workspace.setup:
        await runner.run(sandbox, setup, task.workspace.env, f"{task.file}: workspace.setup")
    if not (task.by_reward and task.has_own_image):
        result = await sandbox.run(_FRESH_REPOSITORY, BUILD_SECONDS)
        require_built(f"{task.file}: workspace: making its git repository", result)


def require_built(what: str, result: CommandResult) -> None:
    """Raises BadInput if a build step failed or timed out."""
    if failure := result.failure(BUILD_SECONDS):
        raise build_failure(f"{what}: {failure}", result.output)


def build_failure(what: str, log: str) -> BadInput:
    """The error for a failed build, with the end of its log."""
    log = without_colours(log)
    lines = [printable(line[-300:]) for line in redacted(log).strip().splitlines()[-25:]]
    return BadInput("\n  ".join([f"{what}. The end of its log:", *(lines or ["(empty)"])]))
