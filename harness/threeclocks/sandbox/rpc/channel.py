"""The host's end of the channel to a resident: overlapping requests, and the resident's death."""

import asyncio
import functools
import itertools
import marshal
from collections.abc import Callable, Mapping
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from typing import Any, Protocol

from threeclocks.sandbox.protocol import FileError, SandboxBroke, SandboxDied
from threeclocks.sandbox.resident import frames

ReplyFrame = tuple[dict[str, Any], bytes]

# The program itself would fill `ps`, and be found by any `pgrep -f`.
INTERPRETER_ARGUMENTS = ("-ISB", "-Xutf8", "-c", "import sys; exec(sys.stdin.buffer.readline())")
# Each comes after those that it imports.
_MODULES = (
    *("frames", "files", "overlay", "scanning", "search"),
    *("processes", "shells", "jobs", "tunnel", "loop"),
)
_LOADER = """
import marshal, sys
same_python = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER == {magic!a}
package = sys.modules["resident"] = type(sys)("resident")
for name, source, code in {sources!a}:
    module = sys.modules["resident." + name] = type(sys)("resident." + name)
    module.__package__ = "resident"
    exec(marshal.loads(code) if same_python else compile(source, name, "exec"), vars(module))
    setattr(package, name, module)
"""
_START_SECONDS = 120


@functools.cache
def _program() -> str:
    """The resident's modules and their loader, as a string literal on one line."""
    folder = Path(__file__).parents[1] / "resident"
    sources = [(name, (folder / f"{name}.py").read_text("utf-8")) for name in _MODULES]
    # Compiling is a third of the resident's start, and is spared where the bytecode is the same.
    compiled = [(name, text, marshal.dumps(compile(text, name, "exec"))) for name, text in sources]
    return ascii(_LOADER.format(sources=compiled, magic=MAGIC_NUMBER))


class Pipe(Protocol):
    """The standard input and output of an interpreter started with INTERPRETER_ARGUMENTS."""

    async def receive(self) -> bytes:
        """The next bytes of output. Empty at the end."""

    def send(self, data: bytes) -> None: ...

    def close(self) -> None: ...

    async def why_silent(self) -> SandboxDied | SandboxBroke:
        """The reason why the resident has ended or has stopped answering. It is asked once."""


class Channel:
    """Sends requests to a resident, and matches its replies to them by id."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self.new_id = itertools.count(1).__next__
        # By id, the handlers of frames that answer no request.
        self.streams: dict[int, Callable[[dict[str, Any], bytes], None]] = {}
        self._waiting: dict[int, asyncio.Future[ReplyFrame | None]] = {}
        self._end_reason: SandboxDied | SandboxBroke | None = None
        self._listener: asyncio.Task[None] | None = None

    async def open(self, workspace: str, env: Mapping[str, str], own_folder: str | None) -> None:
        """Loads the resident into the interpreter, and waits until it is ready."""
        self._listener = asyncio.create_task(self._listen())
        line = f"exec({_program()}); package.loop.main{(workspace, dict(env), own_folder)!a}\n"
        try:
            await self._exchange(0, line.encode(), _START_SECONDS)
        except SandboxDied as error:
            raise SandboxBroke(f"the sandbox would not start: {error}") from None

    def check_alive(self) -> None:
        if self._end_reason:
            raise type(self._end_reason)(*self._end_reason.args)

    def send(self, id: int, head: dict[str, Any], body: bytes = b"") -> None:
        """Sends a frame that has no reply."""
        if not self._end_reason:
            self._pipe.send(frames.encode(id, head, body))

    async def request(
        self, head: dict[str, Any], body: bytes, timeout_s: float | None, id: int | None = None
    ) -> ReplyFrame:
        """Sends a request, and returns its reply. Raises FileError if the resident refuses.

        The resident counts as dead after `timeout_s` of silence.
        """
        id = id or self.new_id()
        try:
            frame = frames.encode(id, head, body)
        except frames.BadFrame as error:
            raise FileError(str(error)) from None
        reply, data = await self._exchange(id, frame, timeout_s)
        if "refused" in reply:
            raise FileError(reply["refused"])
        if "broke" in reply:
            raise SandboxBroke(f"the sandbox failed at '{head['op']}': {reply['broke']}")
        return reply, data

    async def _exchange(self, id: int, request: bytes, timeout_s: float | None) -> ReplyFrame:
        self.check_alive()
        waiting = self._waiting[id] = asyncio.Future[ReplyFrame | None]()
        self._pipe.send(request)
        try:
            async with asyncio.timeout(timeout_s):
                reply = await waiting
        except TimeoutError:
            self._end(await self._pipe.why_silent())
            reply = None
        except asyncio.CancelledError:
            if id:
                self.send(id, {"op": "cancel"})
            raise
        finally:
            del self._waiting[id]
        if reply is None:
            self.check_alive()
        assert reply is not None
        return reply

    async def _listen(self) -> None:
        decoder = frames.Decoder()
        try:
            while data := await self._pipe.receive():
                for id, head, body in decoder.feed(data):
                    if on_frame := self.streams.get(id):
                        on_frame(head, body)
                    elif (waiting := self._waiting.get(id)) and not waiting.done():
                        waiting.set_result((head, body))
        except frames.BadFrame as error:
            self._end(SandboxBroke(f"the sandbox's channel is garbled: {error}"))
            return
        except OSError:
            pass
        self._end(await self._pipe.why_silent())

    def _end(self, reason: SandboxDied | SandboxBroke) -> None:
        if self._end_reason:
            return
        self._end_reason = reason
        self._pipe.close()
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    def close(self) -> None:
        self._end(SandboxBroke("the sandbox was stopped"))
        if self._listener:
            self._listener.cancel()
