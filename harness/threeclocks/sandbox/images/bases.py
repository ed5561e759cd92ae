"""The image under a task's own layers: a bundled sandbox, or the task's Dockerfile or image."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from docker.errors import APIError, NotFound

from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.docker import registry
from threeclocks.sandbox.docker.container import Engine, explanation, start_container
from threeclocks.sandbox.docker.layout import WORKSPACE, Inspected, Layout, user_of
from threeclocks.sandbox.docker.platforms import Platform, build_arguments
from threeclocks.sandbox.folder import fingerprint, read_folder
from threeclocks.sandbox.images import dockerfile, portable_python
from threeclocks.sandbox.images import recipe as recipes
from threeclocks.sandbox.images.build_env import read_build_env
from threeclocks.sandbox.images.context import REWRITTEN, BuildContext
from threeclocks.sandbox.images.debian import BASE, make_base
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied
from threeclocks.sandbox.waiting import build_lock, in_thread
from threeclocks.spec.task import Task

OFFLINE = {"NetworkMode": "none", "SecurityOpt": ["no-new-privileges"]}


def bundled_tag(name: str) -> str:
    """The tag of a bundled sandbox's image."""
    return f"threeclocks-{name}:{fingerprint(BASE, files=read_folder(places.SANDBOXES / name))}"


class _NotPulled(BadInput):
    """An image could not be pulled. `reason` is the engine's part of the message."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Bases:
    """Finds, pulls and builds base images."""

    def __init__(
        self, engine: Engine, permissions: Permissions, notify: Callable[[str], None]
    ) -> None:
        self._engine = engine
        self._api = engine.api
        self._permissions = permissions
        self._notify = notify
        self._logins = registry.Logins(notify)
        self._logins.use_in(engine.api)

    async def find(self, tag: str) -> Inspected | None:
        try:
            return await self._inspect(tag)
        except NotFound:
            return None

    async def _inspect(self, tag: str) -> Inspected:
        inspect: Callable[[str], Inspected] = self._api.inspect_image
        return await in_thread(lambda: inspect(tag))

    async def ensure(self, tag: str, make: Callable[[str], Awaitable[None]]) -> Inspected:
        """The image with this tag. If it is missing, one task or process alone makes it."""
        if image := await self.find(tag):
            return image
        async with build_lock(fingerprint(tag)):
            if not await self.find(tag):
                await make(tag)
        return await self._inspect(tag)

    async def bundled(self, name: str) -> Inspected:
        """The image of one of the bundled sandboxes."""
        folder = places.SANDBOXES / name

        async def make(tag: str) -> None:
            await self.ensure(BASE, lambda _: make_base(self._engine, self._notify))
            self._notify(f"making the {name} sandbox's image (a minute or more, once)")
            context = BuildContext(str(folder / "Dockerfile"), "Dockerfile", read_folder(folder))
            await self._build(tag, context, {"BASE": BASE})

        return await self.ensure(bundled_tag(name), make)

    async def own_image(self, recipe: recipes.Recipe, *, make: bool) -> Inspected | None:
        """The task's own image, if it has one. As in Harbor, a name is preferred to a Dockerfile.

        Without `make`, nothing is pulled or built, and an image that is missing is None.
        """
        task = recipe.task
        if not task.has_own_image:
            return None
        name = task.harbor.environment.docker_image
        if name and (image := await self.find(name)):
            return image
        if task.workspace.dockerfile and not make:
            return None  # its files may have to be fetched
        context = await in_thread(lambda: recipes.read_context(recipe))
        tag = await in_thread(lambda: self._tag_of(context)) if context else None
        if tag and (image := await self.find(tag)):
            return image
        if not make:
            return None
        not_pulled = None
        if name:
            try:
                return await self.ensure(name, lambda _: self._pull(name, task))
            except _NotPulled as error:
                if not context:
                    raise
                not_pulled = f"{name} could not be pulled ({error.reason})"
                self._notify(f"{not_pulled}, so the task's Dockerfile is used")
        assert context and tag

        async def build(tag: str) -> None:
            self._notify(f"building the Dockerfile of {task.name} (once)")
            await self._build(tag, context, {})

        try:
            return await self.ensure(tag, build)
        except BadInput as error:
            if not_pulled:
                raise BadInput(f"{error}\nIt was built because {not_pulled}.") from None
            raise

    def _tag_of(self, context: BuildContext) -> str:
        native = self._engine.platform
        return f"threeclocks-environment:{context.version(build_arguments(native, native))}"

    async def _pull(self, name: str, task: Task) -> None:
        self._notify(f"pulling {name} (once)")
        if problem := await in_thread(lambda: registry.pull(self._engine, name)):
            reasons = "; ".join([problem, *self._logins.skipped])
            raise _NotPulled(
                f"{task.file}: environment.docker_image: {name} could not be pulled ({reasons}). "
                "Check its name and your 'docker login', or bring it with 'docker load'.",
                reasons,
            )

    async def _build(
        self,
        tag: str,
        context: BuildContext,
        arguments: dict[str, str],
        target: Platform | None = None,
    ) -> None:
        """Builds a Dockerfile. `target` is for a second try, on another platform."""
        engine = self._engine
        build_env = await in_thread(lambda: read_build_env(self._permissions, engine.name_for_host))
        predefined = build_arguments(engine.platform, target or engine.platform)
        log = ""

        def build() -> str | None:
            """Returns the engine's error, if there is one."""
            nonlocal log
            for event in self._api.build(
                fileobj=context.archive(self._permissions.secrets, predefined),
                custom_context=True,
                dockerfile=REWRITTEN,
                tag=tag,
                buildargs={**arguments, **dockerfile.arguments(build_env.script())},
                network_mode="host" if build_env.needs_host_network else None,
                platform=str(target) if target else None,
                rm=True,
                forcerm=True,
                decode=True,
            ):
                log = (log + event.get("stream", ""))[-20_000:]
                if "error" in event:
                    return str(event["error"])
            return None

        def failure(what: str, error: str) -> BadInput:
            whole = "\n".join([log.rstrip("\n"), error, *self._logins.skipped])
            shown = self._permissions.scrubbed(dockerfile.without_prelude(whole))
            return recipes.build_failure(f"{context.where}: the build {what}", shown)

        try:
            async with asyncio.timeout(recipes.BUILD_SECONDS):
                problem = await in_thread(build)
        except TimeoutError:
            raise failure(f"did not end within {recipes.BUILD_SECONDS} s", "") from None
        except APIError as error:
            problem = explanation(error)
        if problem is None:
            return
        if target or not (other := engine.platform.fallback(problem)):
            raise failure("failed", problem)
        self._notify(f"a base image is not made for {engine.platform}, so {other} is built")
        await self._build(tag, context, arguments, other)

    async def adapted(self, image: Inspected, task: Task) -> tuple[Inspected, Layout]:
        """A task's own image with an interpreter for the resident, and the image's layout."""
        config = image["Config"]
        workspace = posixpath.normpath(
            task.harbor.environment.workdir or config.get("WorkingDir") or "/"
        )
        if not task.by_reward and workspace == "/":
            workspace = WORKSPACE
        for volume in config.get("Volumes") or ():
            if not task.by_reward and f"{workspace}/".startswith(f"{volume.rstrip('/')}/"):
                raise BadInput(
                    f"{task.file}: its image makes {volume} a VOLUME, where no layer can keep the "
                    "workspace. Remove that line, or name another folder in environment.workdir."
                )
        layout = Layout(workspace, ("python3",), config.get("Entrypoint") or (), user_of(image))
        # This name stays as it is, so that images which were made before are still found.
        tag = f"threeclocks-grafted:{fingerprint(image['Id'], portable_python.version())}"
        if not await self.find(tag):
            with suppress(SandboxBroke, SandboxDied):
                async with start_container(
                    self._engine, image["Id"], "0", OFFLINE, Layout("/")
                ) as sandbox:
                    if await portable_python.has_usable_python(sandbox):
                        return image, layout
        with_python = await self.ensure(tag, lambda tag: self._add_python(tag, image))
        return with_python, replace(layout, interpreter=portable_python.INTERPRETER)

    async def _add_python(self, tag: str, image: Inspected) -> None:
        python_image = await self.bundled("python")
        async with start_container(
            self._engine, python_image["Id"], "0", OFFLINE, Layout("/")
        ) as sandbox:
            archive = await portable_python.collect(sandbox)
        config = {"Image": image["Id"], "Cmd": ["true"], "Labels": self._engine.labels}
        create: Callable[..., dict[str, str]] = self._api.create_container_from_config

        def add() -> None:
            container_id = create(config)["Id"]
            try:
                self._api.put_archive(container_id, "/", archive)
                self._engine.commit(container_id, tag, labels={})
            finally:
                self._api.remove_container(container_id, v=True, force=True)

        await in_thread(add)
