"""Sandboxes as locked-down containers."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any

from threeclocks.errors import BadInput
from threeclocks.sandbox.docker.container import (
    ENGINE_ERRORS,
    ContainerSandbox,
    Engine,
    explanation,
    start_container,
)
from threeclocks.sandbox.docker.engine import connect, locate, name_for_host
from threeclocks.sandbox.docker.layout import AGENT, Layout, is_root
from threeclocks.sandbox.docker.leftovers import remove_leftovers
from threeclocks.sandbox.docker.platforms import Platform, emulation_warning
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.images import dockerfile
from threeclocks.sandbox.images import recipe as recipes
from threeclocks.sandbox.images.layers import Images
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import SandboxBroke
from threeclocks.sandbox.rpc.client import RunningSandbox
from threeclocks.sandbox.waiting import in_thread
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.files import read_text
from threeclocks.spec.harbor import expanded
from threeclocks.spec.task import Task

MAX_PROCESSES = 1024
# Root over the container's files and users, as apt, su, nginx and sshd expect.
ROOT_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID", "SYS_CHROOT")
_ENTRYPOINT_SECONDS = 5.0
_ENTERED = "/dev/shm/.entered"  # made once an image's ENTRYPOINT has come to our command
_MIN_MEMORY_MB = 64
_LIMITS = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU", "PidsLimit": "process"}


@asynccontextmanager
async def open_docker(
    run_id: str, permissions: Permissions, notify: Callable[[str], None]
) -> AsyncIterator["DockerBackend"]:
    """Connects to the engine, and removes the containers that killed runs left there."""
    address = locate()
    client = await in_thread(lambda: connect(address))
    try:
        with _engine_errors_as_bad_input(address.host):
            info = await in_thread(client.api.info)
            await in_thread(lambda: remove_leftovers(client.api))
        if missing := [name for key, name in _LIMITS.items() if not info.get(key, True)]:
            notify(
                f"this engine cannot enforce {' or '.join(missing)} limits, "
                "so tasks run without them"
            )
        engine = Engine(client.api, address, run_id, Platform.of_engine(info), name_for_host(info))
        yield DockerBackend(engine, info, permissions, notify)
    finally:
        client.close()


@contextmanager
def _engine_errors_as_bad_input(where: object) -> Iterator[None]:
    try:
        yield
    except SandboxBroke as error:
        raise BadInput(f"{where}: {error}. Check Docker, and try again.") from None
    except ENGINE_ERRORS as error:
        raise BadInput(f"{where}: {explanation(error)}. Check Docker, and try again.") from None


class DockerBackend:
    """The `Backend` whose sandboxes are containers."""

    def __init__(
        self,
        engine: Engine,
        info: Mapping[str, Any],
        permissions: Permissions,
        notify: Callable[[str], None],
    ) -> None:
        self._engine, self._info, self._notify = engine, info, notify
        self.permissions = permissions
        self._known_emulated: set[str] = set()  # tasks of which the user has been warned
        self._images = Images(engine, permissions, notify)
        self.facts: Mapping[str, str | int] = {
            "sandbox": "docker",
            "engine_version": info["ServerVersion"],
            "system": info["OperatingSystem"],
            "architecture": info["Architecture"],
            "storage_driver": info["Driver"],
            "cpus": info["NCPU"],
            "memory_bytes": info["MemTotal"],
        }

    async def check(self, task: Task) -> None:
        if task.workspace.memory_mb < _MIN_MEMORY_MB:
            raise BadInput(f"{task.file}: workspace.memory_mb: give at least {_MIN_MEMORY_MB}.")
        await asyncio.to_thread(recipes.check, task, self.permissions)
        if task.has_dockerfile and not task.harbor.environment.docker_image:
            path = task.folder / "environment/Dockerfile"
            dockerfile.rewrite(read_text(path), self.permissions.secrets, str(path))

    async def recipe_of(self, task: Task) -> str:
        return self._recipe_fingerprint(await asyncio.to_thread(recipes.read_recipe, task))

    def _recipe_fingerprint(self, recipe: recipes.Recipe) -> str:
        # Such a task runs with or without the network, and those are not the same task.
        if self.permissions.network and recipe.task.may_want_network:
            return fingerprint(recipe.fingerprint, "network")
        return recipe.fingerprint

    async def is_prepared(self, task: Task) -> bool:
        recipe = await asyncio.to_thread(recipes.read_recipe, task)
        with _engine_errors_as_bad_input(task.file):
            return await self._images.exists(recipe)

    async def warnings(self, tasks: Sequence[Task]) -> list[str]:
        emulated: defaultdict[str, list[str]] = defaultdict(list)
        for task in tasks:
            if emulation := self._engine.platform.emulation(await self._expected_platform(task)):
                emulated[emulation].append(task.name)
                self._known_emulated.add(task.name)
        return [emulation_warning(emulation, names) for emulation, names in emulated.items()]

    async def _expected_platform(self, task: Task) -> Platform | None:
        """The platform of a task's own image, from the image, its name or its Dockerfile."""
        if not task.has_own_image:
            return None
        recipe = await asyncio.to_thread(recipes.read_recipe, task)
        with _engine_errors_as_bad_input(task.file):
            if platform := await self._images.own_platform(recipe):
                return platform
        if name := task.harbor.environment.docker_image:
            return Platform.in_name(name)
        if not task.has_dockerfile:
            return None
        path = task.folder / "environment/Dockerfile"
        named = dockerfile.last_platform(read_text(path), str(path))
        return Platform.named(named) if named else None

    async def prepare(self, task: Task, agent: ExternalAgentSpec | None = None) -> "DockerImage":
        await self.check(task)
        recipe = await asyncio.to_thread(recipes.read_recipe, task, agent)
        source_paths = await in_thread(recipe.source_paths)
        with _engine_errors_as_bad_input(task.file):
            image = await self._images.for_task(recipe)
        emulation = self._engine.platform.emulation(Platform.of_image(image))
        if emulation and task.name not in self._known_emulated:
            self._known_emulated.add(task.name)
            self._notify(f"warning: {emulation_warning(emulation, [task.name])}")
        user = image["Config"]["User"]
        network = self.permissions.network and (task.may_want_network or task.workspace.network)
        return DockerImage(
            id=image["Id"],
            recipe=self._recipe_fingerprint(recipe),
            source_paths=source_paths,
            has_network=network,
            _task=task,
            _engine=self._engine,
            _user=user,
            _layout=Layout.of(image),
            _lockdown=self._lockdown(task, user, network),
            _host_variables=self.permissions.variables,
            emulation=emulation,
        )

    def _lockdown(self, task: Task, user: str, network: bool) -> dict[str, Any]:
        """The `HostConfig` that limits a task's containers."""
        workspace = task.workspace
        cpus = max(min(workspace.cpus, self._info["NCPU"]), 0.01)
        expects_root = task.by_reward or (task.has_own_image and is_root(user))
        return {
            "NetworkMode": "default" if network else "none",
            "CapDrop": ["ALL"],
            "CapAdd": list(ROOT_CAPABILITIES) if expects_root else [],
            "SecurityOpt": ["no-new-privileges"],
            "Memory": workspace.memory_mb << 20,
            "MemorySwap": workspace.memory_mb << 20,
            "NanoCpus": round(cpus * 1e9) if self._info.get("CpuCfsQuota", True) else 0,
            "PidsLimit": MAX_PROCESSES,
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
        }


@dataclass
class DockerImage:
    """The `Image` of a task, in a Docker engine."""

    id: str
    recipe: str
    source_paths: frozenset[str]
    has_network: bool
    _task: Task
    _engine: Engine
    _user: str
    _layout: Layout
    _lockdown: Mapping[str, Any]
    _host_variables: Mapping[str, str]
    emulation: str | None
    agent_folder: str = AGENT
    is_isolated: bool = True

    @asynccontextmanager
    async def start(self, *, services: bool = True) -> AsyncIterator[ContainerSandbox]:
        task, allowed = self._task, self._host_variables
        harbor_env = expanded(task.harbor.environment.env, allowed, f"{task.file}: environment.env")
        env = {**harbor_env, **task.workspace.env}
        async with AsyncExitStack() as stack:
            sandbox = await stack.enter_async_context(
                start_container(
                    self._engine, self.id, self._user, self._lockdown, self._layout, env
                )
            )
            sandbox.host_variables = allowed
            if services and task.by_reward and self._layout.entrypoint:
                await self._run_entrypoint(await stack.enter_async_context(sandbox.as_user(None)))
            if services:
                await sandbox.start_services(task)
            yield sandbox

    async def _run_entrypoint(self, sandbox: RunningSandbox) -> None:
        """Runs the image's ENTRYPOINT as Harbor does, with a command that never ends."""
        command = [*self._layout.entrypoint, "sh", "-c", f": > {_ENTERED}; exec sleep 2147483647"]
        running = sandbox.launch(shlex.join(command)).ended
        now = asyncio.get_running_loop().time
        deadline = now() + _ENTRYPOINT_SECONDS  # it may never come to that command
        while now() < deadline and (await sandbox.run(f"rm {_ENTERED}", 30)).exit_code != 0:
            if running.done():
                if (result := running.result()).exit_code == 0:
                    return
                raise SandboxBroke(
                    f"{self._task.file}: its image's ENTRYPOINT failed with exit status "
                    f"{result.exit_code}.\n{result.output[-2000:]}".strip()
                )
            await asyncio.sleep(0.02)
