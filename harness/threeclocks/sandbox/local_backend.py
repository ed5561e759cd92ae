"""A sandbox that is only a temporary folder and a scrubbed environment. It isolates nothing."""

import asyncio
import os
import shutil
import site
import sys
import tempfile
import venv
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.images import recipe as recipes
from threeclocks.sandbox.images.upstream import writing_to_the_cache
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied
from threeclocks.sandbox.resident.files import remove
from threeclocks.sandbox.rpc.channel import INTERPRETER_ARGUMENTS, Channel
from threeclocks.sandbox.rpc.client import RunningSandbox
from threeclocks.sandbox.waiting import build_lock, uncancellable
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.task import Task

_SITE = Path("venv/lib/python{}.{}/site-packages".format(*sys.version_info))
_MADE_IN = "made-in"  # a layer's file that holds the path of the sandbox in which it was made

Fill = Callable[[RunningSandbox, recipes.StepRunner], Awaitable[None]]


class LocalBackend:
    """The `Backend` whose sandboxes are temporary folders. Its images are folders in the cache."""

    def __init__(self, permissions: Permissions, notify: Callable[[str], None]) -> None:
        self.permissions, self._notify = permissions, notify
        self.facts: Mapping[str, str | int] = {
            "sandbox": "local",
            "cpus": os.cpu_count() or 1,
            "memory_bytes": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        }

    async def check(self, task: Task) -> None:
        environment = task.harbor.environment
        if task.by_reward or task.has_own_image or environment.workdir or environment.env:
            raise BadInput(
                f"{task.file}: the local sandbox cannot give a task its own image, folders or "
                "[environment]. Use Docker."
            )
        if task.workspace.user:
            raise BadInput(
                f"{task.file}: workspace.user: the local sandbox cannot change user. Use Docker."
            )
        await asyncio.to_thread(recipes.check, task, self.permissions)

    async def recipe_of(self, task: Task) -> str:
        return _recipe_fingerprint(await asyncio.to_thread(recipes.read_recipe, task))

    async def is_prepared(self, task: Task) -> bool:
        return _folder_of(await asyncio.to_thread(recipes.read_recipe, task)).exists()

    async def warnings(self, tasks: Sequence[Task]) -> list[str]:
        return []

    async def prepare(self, task: Task, agent: ExternalAgentSpec | None = None) -> "LocalImage":
        await self.check(task)
        recipe = await asyncio.to_thread(recipes.read_recipe, task, agent)
        source_paths = await asyncio.to_thread(recipe.source_paths)
        folder = _folder_of(recipe)
        async with build_lock(folder.name):
            if not folder.exists():
                try:
                    await self._make_task(folder, recipe)
                except (SandboxBroke, SandboxDied) as error:
                    raise BadInput(f"{task.file}: workspace: could not be made: {error}") from None
        made_in = (folder / _MADE_IN).read_bytes()
        image_id = "local:" + fingerprint(folder.name, made_in.hex())
        return LocalImage(
            id=image_id,
            recipe=_recipe_fingerprint(recipe),
            source_paths=source_paths,
            _task=task,
            _folder=folder,
            agent_folder=str(_agent_folder(recipe.agent)),
            _permissions=self.permissions,
        )

    async def _make_task(self, folder: Path, recipe: recipes.Recipe) -> None:
        task, below = recipe.task, None

        async def add_layer(layer: Path, what: str, fill: Fill) -> Path:
            async with build_lock(layer.name):
                if not layer.exists():
                    self._notify(f"installing {what} (once for all alike)")
                    await _make_layer(layer, below, task, self.permissions, fill)
            return layer

        if agent := recipe.agent:
            agent_folder = _agent_folder(agent)
            fill = partial(recipes.install_agent, agent, str(agent_folder))
            below = await add_layer(agent_folder.with_suffix(""), agent.name or "the agent", fill)
        if task.workspace.install:
            dependencies = await asyncio.to_thread(recipes.read_dependencies, recipe)
            what = f"the dependencies of {task.name}"
            below = await add_layer(
                _folder_of(dependencies), what, partial(recipes.install, dependencies)
            )
        if task.workspace.setup:
            self._notify(f"running the setup of {task.name} (once)")
        permissions = self.permissions if task.workspace.setup else None
        await _make_layer(folder, below, task, permissions, partial(recipes.make_workspace, recipe))


@dataclass
class LocalImage:
    """The `Image` of a task, as a folder that is copied for each sandbox."""

    id: str
    recipe: str
    source_paths: frozenset[str]
    _task: Task
    _folder: Path
    agent_folder: str
    _permissions: Permissions
    has_network: bool = True
    is_isolated: bool = False
    emulation: str | None = None

    @asynccontextmanager
    async def start(self, *, services: bool = True) -> AsyncIterator[RunningSandbox]:
        async with _sandbox(self._task, lambda top: _restore(self._folder, top)) as sandbox:
            sandbox.host_variables = self._permissions.variables
            if services:
                await sandbox.start_services(self._task)
            yield sandbox


def _recipe_fingerprint(recipe: recipes.Recipe) -> str:
    return fingerprint("local", recipe.fingerprint)


def _folder_of(recipe: recipes.Recipe | recipes.Dependencies) -> Path:
    return places.cache("local") / fingerprint(recipe.fingerprint, sys.prefix, sys.version)


def _agent_folder(agent: ExternalAgentSpec | None) -> Path:
    """Where an agent is installed: beside its layer, since a layer is copied for each trial."""
    name = fingerprint(agent.install if agent else None, sys.prefix, sys.version)
    return places.cache("local") / f"{name}.agent"


async def _make_layer(
    folder: Path, below: Path | None, task: Task, permissions: Permissions | None, fill: Fill
) -> None:
    """Runs `fill` in a copy of the layer `below`, and saves the result as `folder`.

    A layer that fetches nothing needs no `permissions`.
    """
    build_env = None
    if permissions:
        from threeclocks.sandbox.images.build_env import read_build_env

        build_env = await asyncio.to_thread(read_build_env, permissions)
    async with _sandbox(task, partial(_restore, below) if below else _lay_out) as sandbox:
        with tempfile.TemporaryDirectory(prefix="threeclocks-") as private:
            await fill(sandbox, recipes.StepRunner(build_env, f"{private}/build-env"))
        await uncancellable(asyncio.to_thread(_save, Path(sandbox.workspace).parent, folder))


def _lay_out(top: Path) -> None:
    """Makes the folders and the virtual environment of an empty sandbox."""
    for name in ("workspace", "tests", "home", "tmp"):
        (top / name).mkdir()
    # Our interpreter and packages, in an environment of its own so that pip cannot change ours.
    venv.EnvBuilder(symlinks=True).create(top / "venv")
    our_packages = [*site.getsitepackages()]
    if site.ENABLE_USER_SITE:
        our_packages.append(site.getusersitepackages())
    (top / _SITE / "harness.pth").write_text("\n".join(our_packages) + "\n")
    for name, module in {"pytest": "pytest", "pip": "pip", "pip3": "pip"}.items():
        script = top / "venv/bin" / name
        script.write_text(f'#!/bin/sh\nexec "${{0%/*}}/python" -P -m {module} "$@"\n')
        script.chmod(0o755)


def _save(top: Path, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    with writing_to_the_cache(folder):
        remove(str(draft))
        shutil.copytree(top, draft, symlinks=True)
        (draft / _MADE_IN).write_bytes(bytes(top))
        draft.rename(folder)


def _restore(folder: Path, top: Path) -> None:
    shutil.copytree(folder, top, symlinks=True, dirs_exist_ok=True)
    made_in = (top / _MADE_IN).read_bytes()
    # Scripts and editable installs name the folder in which `setup` ran.
    remove(str(top / _SITE / "__pycache__"))
    for path in [*(top / "venv/bin").iterdir(), *(top / _SITE).iterdir()]:
        if path.is_file() and not path.is_symlink():
            data = path.read_bytes()
            if made_in in data and b"\0" not in data:
                path.write_bytes(data.replace(made_in, bytes(top)))


def _environment(top: Path, task: Task) -> dict[str, str]:
    env = {
        "PATH": f"{top}/venv/bin:{os.environ.get('PATH', os.defpath)}",
        "HOME": f"{top}/home",
        "TMPDIR": f"{top}/tmp",
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    }
    if not (task.workspace.setup or task.workspace.install):
        # The only plug-ins would be those that happen to lie beside threeclocks.
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return env


@asynccontextmanager
async def _sandbox(task: Task, fill: Callable[[Path], None]) -> AsyncIterator[RunningSandbox]:
    pipe = _Process()
    channel = Channel(pipe)
    try:
        try:
            await uncancellable(pipe.start(task, fill))
        except OSError as error:
            raise SandboxBroke(f"the local sandbox would not start: {error}") from None
        workspace = f"{pipe.top}/workspace"
        await channel.open(workspace, task.workspace.env, pipe.top)
        yield RunningSandbox(channel, workspace, f"{pipe.top}/tests")
    finally:
        channel.close()
        await uncancellable(pipe.clean_up())


class _Process:
    """The resident as a child process, and the `Pipe` of its channel."""

    def __init__(self) -> None:
        self.top = ""
        self._process: asyncio.subprocess.Process | None = None

    async def start(self, task: Task, fill: Callable[[Path], None]) -> None:
        self.top = os.path.realpath(tempfile.mkdtemp(prefix="threeclocks-"))
        await asyncio.to_thread(fill, Path(self.top))
        self._process = await asyncio.create_subprocess_exec(
            sys.executable,
            *INTERPRETER_ARGUMENTS,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=self.top,
            env=_environment(Path(self.top), task),
            start_new_session=True,  # Ctrl-C is ours to handle
        )

    async def receive(self) -> bytes:
        assert self._process and self._process.stdout
        return await self._process.stdout.read(1 << 20)

    def send(self, data: bytes) -> None:
        assert self._process and self._process.stdin
        self._process.stdin.write(data)

    def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    async def why_silent(self) -> SandboxDied | SandboxBroke:
        assert self._process
        try:
            status = await asyncio.wait_for(self._process.wait(), 2)
        except TimeoutError:
            return SandboxDied("the sandbox stopped answering")
        if status > 128 or status < 0:
            return SandboxDied(f"the sandbox was killed by signal {abs(status) % 128}")
        return SandboxBroke(f"the sandbox ended with exit status {status}")

    async def clean_up(self) -> None:
        if process := self._process:
            try:
                await asyncio.wait_for(process.communicate(), 1)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    process.terminate()
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), 30)
        if os.path.exists(self.top):
            with suppress(OSError, RecursionError):
                await asyncio.to_thread(remove, self.top)
