"""One container. Its first process is the resident, and it ends when our connection does."""

import asyncio
import json
import os
import socket
import struct
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from docker import APIClient
from docker.errors import APIError, DockerException, NotFound

from threeclocks.sandbox.docker.engine import EngineAddress
from threeclocks.sandbox.docker.layout import TESTS, Layout, is_root
from threeclocks.sandbox.docker.platforms import Platform
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied
from threeclocks.sandbox.rpc.channel import INTERPRETER_ARGUMENTS, Channel
from threeclocks.sandbox.rpc.client import RunningSandbox
from threeclocks.sandbox.waiting import in_thread, uncancellable
from threeclocks.text import printable

RUN_LABEL, HOST_LABEL, PID_LABEL = "threeclocks.run", "threeclocks.host", "threeclocks.pid"
ENGINE_ERRORS = (DockerException, OSError)
_STREAM_PREFIX = struct.Struct(">B3xI")
_STDOUT = 1


@dataclass(frozen=True)
class Engine:
    """An open Docker engine, as one run uses it."""

    api: APIClient
    address: EngineAddress
    run_id: str
    platform: Platform
    name_for_host: str | None  # where it runs in a virtual machine, with a loopback of its own

    @property
    def labels(self) -> dict[str, str]:
        """The labels that name a container's owner, so that a dead run's can be removed."""
        owner = {HOST_LABEL: socket.gethostname(), PID_LABEL: str(os.getpid())}
        return {RUN_LABEL: self.run_id, **owner}

    def commit(
        self, container: str, tag: str, labels: Mapping[str, str], user: str | None = None
    ) -> None:
        """Saves a container as the image `tag`. The labels that name its owner are blanked."""
        repository, _, version = tag.partition(":")
        config: dict[str, Any] = {"Labels": {**dict.fromkeys(self.labels, ""), **labels}}
        if user:
            config["User"] = user
        self.api.commit(container, repository, version, conf=config)


def explanation(error: Exception) -> str:
    """One of ENGINE_ERRORS, in words for the user."""
    if isinstance(error, APIError) and error.explanation:
        return printable(str(error.explanation))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if not isinstance(error, OSError | EOFError):  # the SDK's own, before it sent anything
        return printable(str(error))
    return f"the Docker engine does not answer ({type(error).__name__})"


class ContainerSandbox(RunningSandbox):
    """A running sandbox that is a container."""

    def __init__(
        self,
        channel: Channel,
        container: "_Container",
        user: str,
        layout: Layout,
        env: Mapping[str, str],
    ) -> None:
        super().__init__(channel, layout.workspace, TESTS)
        self.name = container.name
        self._container, self._user, self._layout, self._env = container, user, layout, env

    @asynccontextmanager
    async def as_user(self, user: str | None) -> AsyncIterator[RunningSandbox]:
        """Starts a second resident for another user, since the first may not change its user."""
        user = user or self._layout.usual_user or self._user
        if user == self._user or (is_root(user) and is_root(self._user)):
            yield self
            return
        self.check_alive()
        process = _ContainerProcess(self._container)
        channel = Channel(process)
        try:
            try:
                await process.start_as(user, [*self._layout.interpreter, *INTERPRETER_ARGUMENTS])
            except (*ENGINE_ERRORS, EOFError) as error:
                raise SandboxBroke(f"nothing can run as {user}: {explanation(error)}") from None
            await channel.open(self.workspace, self._env, None)
            yield RunningSandbox(channel, self.workspace, self.tests)
        finally:
            channel.close()


@asynccontextmanager
async def start_container(
    engine: Engine,
    image: str,
    user: str,
    host_config: Mapping[str, Any],
    layout: Layout,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[ContainerSandbox]:
    """Starts a container and its resident, and removes it on leaving."""
    # Written out, since the SDK's own builder adds the proxies of ~/.docker/config.json.
    config = {
        "Image": image,
        "User": user,
        "Hostname": "sandbox",
        "WorkingDir": layout.workspace,
        "Entrypoint": list(layout.interpreter),
        "Cmd": list(INTERPRETER_ARGUMENTS),
        "Healthcheck": {"Test": ["NONE"]},
        "Labels": engine.labels,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "OpenStdin": True,
        # However we end, the connection closes, the resident exits and the container is removed.
        "StdinOnce": True,
        "HostConfig": {
            "AutoRemove": True,
            "Init": False,
            "LogConfig": {"Type": "none"},
            **host_config,
        },
    }
    container = _Container(engine)
    channel = Channel(container)
    try:
        try:
            await uncancellable(container.start(config))
        except (*ENGINE_ERRORS, EOFError) as error:
            raise SandboxBroke(f"the sandbox would not start: {explanation(error)}") from None
        await channel.open(layout.workspace, env or {}, None)
        yield ContainerSandbox(channel, container, user, layout, env or {})
    finally:
        channel.close()
        await uncancellable(in_thread(container.remove))


class _Container:
    """A container's standard input and output, as the `Pipe` of a channel."""

    def __init__(self, engine: Engine) -> None:
        self.name = f"threeclocks-{uuid.uuid4().hex[:16]}"
        self._engine, self._api = engine, engine.api
        self._id = self.name
        self._stderr = b""
        self._reader: asyncio.StreamReader
        self._writer: asyncio.StreamWriter | None = None

    async def start(self, config: dict[str, Any]) -> None:
        create: Callable[..., dict[str, str]] = self._api.create_container_from_config
        self._id = (await in_thread(lambda: create(config, self.name)))["Id"]
        await self._attach(f"containers/{self._id}/attach?stream=1&stdin=1&stdout=1&stderr=1")
        await in_thread(lambda: self._api.start(self._id))

    async def _attach(self, path: str, body: str = "") -> None:
        async with asyncio.timeout(self._api.timeout):
            self._reader, self._writer = await self._engine.address.open()
            self._writer.write(
                f"POST /v{self._api.api_version}/{path} HTTP/1.1\r\nHost: docker\r\n"
                f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
                f"Connection: Upgrade\r\nUpgrade: tcp\r\n\r\n{body}".encode()
            )
            head = await self._reader.readuntil(b"\r\n\r\n")
        status = head.decode("latin-1").splitlines()[0]
        if status.split()[1:2] not in (["101"], ["200"]):
            raise APIError(status, explanation=f"the engine refused to attach ({status})")

    async def receive(self) -> bytes:
        with suppress(asyncio.IncompleteReadError):
            while True:
                prefix = await self._reader.readexactly(_STREAM_PREFIX.size)
                stream, size = _STREAM_PREFIX.unpack(prefix)
                data = await self._reader.readexactly(size)
                if stream == _STDOUT and data:
                    return data
                self._stderr = (self._stderr + data)[-1000:]
        return b""

    def send(self, data: bytes) -> None:
        if self._writer and not self._writer.is_closing():
            self._writer.write(data)

    def close(self) -> None:
        if self._writer:
            self._writer.transport.abort()

    async def why_silent(self) -> SandboxDied | SandboxBroke:
        connected = not (self._reader.at_eof() or self._reader.exception())
        try:
            events = await in_thread(lambda: self._events(wait=not connected))
        except ENGINE_ERRORS as error:
            return SandboxBroke(explanation(error))
        return cause_of_silence(events, connected, self._stderr.decode(errors="replace"))

    def _events(self, wait: bool) -> list[dict[str, Any]]:
        """The container may be gone already, but the engine remembers its last events."""
        if wait:
            with suppress(*ENGINE_ERRORS):
                self._api.wait(self._id, timeout=10, condition="removed")
        now = datetime.fromisoformat(self._api.info()["SystemTime"]).timestamp()
        until: Any = f"{now:.6f}"  # the SDK would round a time down to the second
        return list(self._api.events(1, until, {"container": self._id}, decode=True))

    def remove(self) -> None:
        # If the engine is lost there is nothing to do: it removes the container when it is back.
        with suppress(*ENGINE_ERRORS):
            try:
                self._api.remove_container(self._id, v=True, force=True)
            except NotFound:
                pass
            except APIError:  # the engine is removing it already
                self._api.wait(self._id, timeout=60, condition="removed")


class _ContainerProcess(_Container):
    """One more process in a container that runs already."""

    def __init__(self, container: _Container) -> None:
        super().__init__(container._engine)
        self._id = container._id

    async def start_as(self, user: str, command: list[str]) -> None:
        created = await in_thread(
            lambda: self._api.exec_create(self._id, command, stdin=True, user=user, workdir="/")
        )
        await self._attach(
            f"exec/{created['Id']}/start", json.dumps({"Detach": False, "Tty": False})
        )

    async def why_silent(self) -> SandboxDied | SandboxBroke:
        try:
            events = await in_thread(lambda: self._events(wait=False))
        except ENGINE_ERRORS as error:
            return SandboxBroke(explanation(error))
        return cause_of_silence(events, connected=True, stderr="")


def cause_of_silence(
    events: list[dict[str, Any]], connected: bool, stderr: str
) -> SandboxDied | SandboxBroke:
    """Why a resident went silent, from the engine's events.

    Only a cause inside the container is SandboxDied, which counts against the arm.
    """
    attributes_by_action = {
        event.get("Action"): event.get("Actor", {}).get("Attributes", {}) for event in events
    }
    if "kill" in attributes_by_action or "pause" in attributes_by_action:
        return SandboxBroke("the container was stopped from outside")
    if connected and "die" not in attributes_by_action:
        return SandboxDied("the sandbox stopped answering")
    status = attributes_by_action.get("die", {}).get("exitCode", "0")
    if status == "0":
        return SandboxBroke("the connection to the Docker engine was lost")
    if status == "137" and "oom" in attributes_by_action:
        return SandboxDied("the sandbox ran out of memory")
    if status in ("137", "255"):
        # Nothing inside can send the first process SIGKILL; 255 is an engine that restarted.
        return SandboxBroke(f"the container was ended by its host (exit status {status})")
    return SandboxDied(f"the sandbox ended with exit status {status}\n{printable(stderr)}".strip())
