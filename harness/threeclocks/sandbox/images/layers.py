"""Builds a task's image: its dependencies, and then its workspace, over its base image."""

import shlex
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from threeclocks.errors import BadInput
from threeclocks.sandbox.docker.container import Engine, start_container
from threeclocks.sandbox.docker.layout import (
    AGENT,
    LOGS,
    SOLUTION,
    TESTS,
    Inspected,
    Layout,
    user_of,
)
from threeclocks.sandbox.docker.platforms import Platform
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.images import recipe as recipes
from threeclocks.sandbox.images.bases import OFFLINE, Bases
from threeclocks.sandbox.images.build_env import IN_MEMORY, read_build_env
from threeclocks.sandbox.images.unused import record_use
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import SHORT_COMMAND_S, Sandbox, SandboxBroke, SandboxDied
from threeclocks.sandbox.waiting import in_thread
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.task import Task

_HARBOR_FOLDERS = f"{LOGS} {LOGS}/verifier {LOGS}/agent {LOGS}/artifacts {SOLUTION}"


def task_tag(recipe: recipes.Recipe, own: Inspected | None = None) -> str:
    """The tag of a task's finished image. `own` is the task's own base image, if it has one."""
    return f"threeclocks-task:{_version(recipe.fingerprint, own)}"


def _version(of_layer: str, own: Inspected | None) -> str:
    """A tag's version: the layer's fingerprint, with the id of the task's own base image.

    The id is needed because a name such as app:latest may mean another image tomorrow.
    """
    return fingerprint(of_layer, own["Id"]) if own else of_layer


class Images:
    """Finds and builds the images of tasks."""

    def __init__(
        self, engine: Engine, permissions: Permissions, notify: Callable[[str], None]
    ) -> None:
        self._engine = engine
        self._permissions = permissions
        self._notify = notify
        self._bases = Bases(engine, permissions, notify)

    async def exists(self, recipe: recipes.Recipe) -> bool:
        own = await self._bases.own_image(recipe, make=False)
        if recipe.task.has_own_image and own is None:
            return False
        return bool(await self._bases.find(task_tag(recipe, own)))

    async def own_platform(self, recipe: recipes.Recipe) -> Platform | None:
        """The platform of a task's own image, if the engine has that image already."""
        own = await self._bases.own_image(recipe, make=False)
        return Platform.of_image(own) if own else None

    async def for_task(self, recipe: recipes.Recipe) -> Inspected:
        """The task's image, built if it is missing."""
        own = await self._bases.own_image(recipe, make=True)
        tag = task_tag(recipe, own)
        await in_thread(lambda: record_use(recipe, tag))
        return await self._bases.ensure(tag, lambda tag: self._make(tag, recipe, own))

    async def _make(self, tag: str, recipe: recipes.Recipe, own: Inspected | None) -> None:
        task = recipe.task
        if own:
            base, layout = await self._bases.adapted(own, task)
        else:
            base = await self._bases.bundled(task.workspace.sandbox)
            layout = Layout(task.harbor.environment.workdir or Layout.workspace)
        if agent := recipe.agent:
            agent_tag = f"threeclocks-agent:{fingerprint(base['Id'], agent.install)}"
            add_agent = partial(self._add_agent, base=base, layout=layout, agent=agent)
            base = await self._bases.ensure(agent_tag, add_agent)
        parent = base
        if task.workspace.install:
            layer = await in_thread(lambda: recipes.read_dependencies(recipe))

            async def install(tag: str) -> None:
                self._notify(f"installing the dependencies of {task.name} (once for all alike)")
                fill = partial(recipes.install, layer)
                await self._add_layer(tag, base, layout, task, "install", fill)

            version = _version(layer.fingerprint, own)
            parent = await self._bases.ensure(f"threeclocks-dependencies:{version}", install)
        self._notify(f"making the image of {task.name} (once)")
        fill = partial(recipes.make_workspace, recipe)
        await self._add_layer(tag, parent, layout, task, "setup", fill)

    async def _add_agent(
        self, tag: str, base: Inspected, layout: Layout, agent: ExternalAgentSpec
    ) -> None:
        self._notify(f"installing {agent.name or 'the agent'} (once for all tasks on one base)")
        host_config, runner = await self._online()
        at_the_root = replace(layout, workspace="/")
        try:
            async with start_container(
                self._engine, base["Id"], "0", host_config, at_the_root
            ) as sandbox:
                await recipes.install_agent(agent, AGENT, sandbox, runner)
                await in_thread(lambda: self._engine.commit(sandbox.name, tag, {}, user_of(base)))
        except SandboxDied as error:
            raise BadInput(f"{agent.where}.install: {error}") from None

    async def _online(self) -> tuple[dict[str, Any], recipes.StepRunner]:
        """The host config and step runner of a container that may fetch packages."""
        build_env = await in_thread(
            lambda: read_build_env(self._permissions, self._engine.name_for_host)
        )
        network = "host" if build_env.needs_host_network else "default"
        return {**OFFLINE, "NetworkMode": network}, recipes.StepRunner(build_env, IN_MEMORY)

    async def _add_layer(
        self,
        tag: str,
        parent: Inspected,
        layout: Layout,
        task: Task,
        key: Literal["install", "setup"],
        fill: Callable[[Sandbox, recipes.StepRunner], Awaitable[None]],
    ) -> None:
        """Runs `fill` in a container of `parent`, and commits the result as `tag`."""
        user = task.workspace.user or user_of(parent)
        if getattr(task.workspace, key):
            host_config, runner = await self._online()
        else:
            host_config, runner = dict(OFFLINE), recipes.StepRunner()
        # Harbor's tasks depend on the owners and modes that their images set.
        keep_owners = task.by_reward and task.has_own_image
        if not keep_owners:
            last_step = _chown_command(user, layout.workspace)
        elif user.isidentifier():
            last_step = f"id {shlex.quote(user)} >/dev/null"  # fails if there is no such user
        else:
            last_step = "true"
        if task.by_reward:
            last_step += f" && mkdir -p {_HARBOR_FOLDERS} && chmod 777 {_HARBOR_FOLDERS}"
        try:
            async with start_container(
                self._engine, parent["Id"], "0", host_config, layout
            ) as sandbox:
                if (result := await sandbox.run(":", SHORT_COMMAND_S)).exit_code != 0:
                    raise SandboxBroke(f"it needs a shell at /bin/sh. {result.output.strip()}")
                if not keep_owners:
                    # As root, git refuses a folder that an earlier layer gave to another user.
                    await sandbox.run("chown 0 .", recipes.BUILD_SECONDS)
                await fill(sandbox, runner)
                user_key = "agent.user" if task.harbor.agent.user else "workspace.user"
                recipes.require_built(
                    f"{task.file}: {user_key}", await sandbox.run(last_step, recipes.BUILD_SECONDS)
                )
                await in_thread(lambda: self._engine.commit(sandbox.name, tag, layout.labels, user))
        except SandboxDied as error:
            raise BadInput(f"{task.file}: workspace.{key}: {error}") from None
        except SandboxBroke as error:
            if not task.has_own_image:
                raise
            message = f"{task.file}: its image cannot be a sandbox: {error}"
            if emulation := self._engine.platform.emulation(Platform.of_image(parent)):
                message += (
                    f"\nThe engine must emulate {emulation} for it. Turn on Rosetta or QEMU there; "
                    "on Linux, install qemu-user-static."
                )
            raise BadInput(message) from None


def _chown_command(user: str, workspace: str) -> str:
    """A shell command that gives `user` the workspace, and empty folders for tests and solution."""
    owner, empty = shlex.quote(user), f"{TESTS} {SOLUTION}"
    return (
        f"rm -rf {empty} && mkdir {empty} && "
        f"{{ chown {owner}: {empty} 2>/dev/null || chown {owner} {empty}; }} && "
        # What the user owns already is left alone, or it would be copied into this layer.
        f"find {shlex.quote(workspace)} ! -user $(stat -c %u {TESTS}) "
        f"-exec chown -h $(stat -c %u:%g {TESTS}) {{}} +"
    )
