"""A running sandbox of either kind: the protocol's calls as requests on a channel."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from threeclocks.sandbox.protocol import (
    CommandResult,
    Entry,
    File,
    FileError,
    Launched,
    SandboxBroke,
)
from threeclocks.sandbox.rpc.channel import Channel, ReplyFrame
from threeclocks.sandbox.rpc.forwarding import forwarding
from threeclocks.spec import harbor
from threeclocks.spec.task import Task

SERVICE_SECONDS = 120.0
GRACE_SECONDS = 60.0  # past a command's limit, before the resident counts as dead
_FILE_SECONDS = 600.0
_BATCH_BYTES = 8 << 20


class RunningSandbox:
    """The `Sandbox` at the other end of a channel."""

    def __init__(self, channel: Channel, workspace: str, tests: str) -> None:
        self.workspace, self.tests = workspace, tests
        self._channel = channel
        self._service: asyncio.Task[CommandResult] | None = None  # kept, so that it goes on running
        self.host_variables: Mapping[str, str] = {}

    @asynccontextmanager
    async def as_user(self, user: str | None) -> AsyncIterator["RunningSandbox"]:
        yield self  # without a container there is only one user

    def expanded(self, env: Mapping[str, str], where: str) -> dict[str, str]:
        return harbor.expanded(env, self.host_variables, where)

    def launch(self, command: str, env: Mapping[str, str] | None = None) -> Launched:
        return self._launch(command=command, env=dict(env or {}))

    @asynccontextmanager
    async def attached(
        self, command: str, env: Mapping[str, str], peer: asyncio.Protocol
    ) -> AsyncIterator[Launched]:
        peers = iter([peer])  # the tunnel's first connection is the command's
        async with self.forwarding(lambda: next(peers, asyncio.Protocol())) as port:
            launched = self._launch(command=command, env=dict(env), tunnel=port)
            try:
                yield launched
            finally:
                launched.kill()

    def _launch(self, **fields: Any) -> Launched:
        id = self._channel.new_id()
        ended = asyncio.create_task(self._job("run", None, id, **fields))
        # It may fail when the sandbox ends. Reading the exception keeps asyncio from logging it.
        ended.add_done_callback(lambda done: done.cancelled() or done.exception())
        return Launched(ended, lambda: self._channel.send(id, {"op": "cancel"}))

    def forwarding(self, serve: Callable[[], asyncio.Protocol]) -> AbstractAsyncContextManager[int]:
        return forwarding(self._channel, serve)

    def check_alive(self) -> None:
        self._channel.check_alive()

    async def run(
        self, command: str, seconds: float | None, env: Mapping[str, str] | None = None
    ) -> CommandResult:
        return await self._job("run", seconds, command=command, env=dict(env or {}))

    def start_shell_ahead(self) -> None:
        self._channel.send(self._channel.new_id(), {"op": "start_shell"})

    def drop_shell_ahead(self) -> None:
        self._channel.send(self._channel.new_id(), {"op": "drop_shell"})

    async def grep(self, pattern: str, path: str, seconds: float) -> CommandResult:
        return await self._job("grep", seconds, pattern=pattern, path=path)

    async def glob(self, pattern: str, seconds: float) -> CommandResult:
        return await self._job("glob", seconds, pattern=pattern)

    async def _job(
        self, op: str, seconds: float | None, id: int | None = None, **fields: Any
    ) -> CommandResult:
        timeout_s = None if seconds is None else max(seconds, 0) + GRACE_SECONDS
        try:
            head, output = await self._channel.request(
                {"op": op, "seconds": seconds, **fields}, b"", timeout_s, id
            )
        except FileError as error:
            return CommandResult(126, f"It could not be started in the workspace: {error}\n")
        return CommandResult(head["exit_code"], output.decode(errors="replace"))

    async def _request(self, op: str, about: str, body: bytes = b"", **fields: Any) -> ReplyFrame:
        try:
            return await self._channel.request({"op": op, **fields}, body, _FILE_SECONDS)
        except FileError as error:
            raise FileError(f"{about}: {error}") from None

    async def read(self, path: str, max_bytes: int) -> bytes:
        return (await self._request("read", path, path=path, max_bytes=max_bytes))[1]

    async def write(self, path: str, data: bytes) -> None:
        await self._request("write", path, data, path=path)

    async def scan(
        self,
        skip_names: Collection[str],
        skip_paths: Collection[str],
        *,
        everything: bool = False,
        fold: bool = False,
    ) -> list[Entry]:
        names, paths = list(skip_names), [path.rstrip("/") for path in skip_paths]
        head, _ = await self._request(
            "scan", self.workspace, names=names, paths=paths, everything=everything, fold=fold
        )
        return [Entry(*row) for row in head["entries"]]

    async def fetch(self, paths: Sequence[str]) -> list[File]:
        files, remaining = [], list(paths)
        while remaining:
            head, body = await self._request("fetch", self.workspace, paths=remaining)
            offset = 0
            for path, kind, size in head["files"]:
                files.append(File(path, kind, body[offset : offset + size]))
                offset += size
            del remaining[: head["done"]]
        return files

    async def place(self, top: str, files: Sequence[File], remove: Sequence[str] = ()) -> None:
        for batch in _batches(files):
            rows = [(file.path, file.kind, len(file.data)) for file in batch]
            body = b"".join(file.data for file in batch)
            await self._request("place", top, body, top=top, remove=list(remove), files=rows)
            remove = ()

    async def peak_memory_bytes(self) -> int | None:
        peak: int | None = (await self._request("peak", "memory"))[0]["bytes"]
        return peak

    async def start_services(self, task: Task) -> None:
        """Runs the task's `start`, which may stay in the foreground if the task has a `ready`."""
        start, ready = task.workspace.start, task.workspace.ready
        if start and ready:
            self._service = self.launch(start).ended
        elif start:
            _require_success(task, "start", await self.run(start, SERVICE_SECONDS))
        if not ready:
            return
        now = asyncio.get_running_loop().time
        deadline = now() + _ready_timeout_s(task)
        while (result := await self.run(ready, max(deadline - now(), 1))).exit_code != 0:
            if self._service and self._service.done():
                _require_success(task, "start", self._service.result())
            if now() >= deadline:
                _require_success(task, "ready", CommandResult(None, result.output))
            await asyncio.sleep(0.02)

    def stop(self) -> None:
        self._channel.close()


def _ready_timeout_s(task: Task) -> float:
    check = task.harbor.environment.healthcheck
    return check.seconds if check else SERVICE_SECONDS


def _require_success(task: Task, key: str, result: CommandResult) -> None:
    if result.exit_code == 0:
        return
    if result.exit_code is not None:
        what = f"failed with exit status {result.exit_code}."
    elif key == "start":
        what = f"still ran after {SERVICE_SECONDS:g} s. End it with '&', or add 'ready'."
    else:
        what = f"did not pass within {_ready_timeout_s(task):g} s."
    is_healthcheck = key == "ready" and task.harbor.environment.healthcheck
    key = "environment.healthcheck" if is_healthcheck else f"workspace.{key}"
    raise SandboxBroke(f"{task.file}: {key}: {what}\n{result.output[-2000:]}".strip())


def _batches(files: Sequence[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in files:
        if batch and size + len(file.data) > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += len(file.data)
    yield batch
