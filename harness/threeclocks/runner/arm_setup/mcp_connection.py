"""The official SDK's client, connected to a server's standard input and output in a sandbox.

The SDK takes seconds to import, so this module is imported only where a trial has a server.
"""

import asyncio
import importlib
import json
import logging
import math
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, cast

import anyio
from mcp import ClientSession, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.message import SessionMessage

from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput
from threeclocks.models.reply import Tool
from threeclocks.sandbox.protocol import Launched, Sandbox, SandboxBroke, SandboxDied
from threeclocks.spans import mcp_names, names
from threeclocks.spec.tricks.mcp import McpServer
from threeclocks.text import well_formed

_RESULT_CHARS = 100_000  # as for the tool `read`
_LONGEST_LINE_BYTES = 64 << 20
_EXIT_TIMEOUT_S = 2

# The SDK imports this at the first result with a schema, and that time would be the tool's.
importlib.import_module("jsonschema")
# The SDK would print a server's mistakes among our own output.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class _JsonLines(asyncio.Protocol):
    """Carries the SDK's messages to and from a server, as lines of JSON."""

    def __init__(self) -> None:
        self._parsed, self.incoming = anyio.create_memory_object_stream[SessionMessage | Exception](
            math.inf
        )
        self.outgoing, self._unsent = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self.stray_output = b""  # the end of what it printed that was no message
        self._transport: asyncio.Future[asyncio.Transport] = asyncio.Future()
        self._buffer = bytearray()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport.set_result(cast(asyncio.Transport, transport))

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        if b"\n" in data:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                self._deliver(line)
        elif len(self._buffer) > _LONGEST_LINE_BYTES:
            self._transport.result().close()

    def _deliver(self, line: bytearray) -> None:
        try:
            parsed = json.loads(line.decode(errors="replace"))
            message = types.jsonrpc_message_adapter.validate_python(parsed, by_name=False)
        except (ValueError, RecursionError):
            self.stray_output = (self.stray_output + line + b"\n")[-2000:]
            return
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            self._parsed.send_nowait(SessionMessage(message))

    def connection_lost(self, exc: Exception | None) -> None:
        self._parsed.close()

    async def keep_sending(self) -> None:
        with self._unsent:
            transport = await self._transport
            async for sent in self._unsent:
                line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                transport.write(f"{line}\n".encode())


class McpConnection:
    """One running server. Call `ready` before anything else."""

    def __init__(self, name: str, lines: _JsonLines, process: Launched) -> None:
        self.tools: list[AgentTool] = []
        self.instructions = ""
        self._name, self._lines, self._process = name, lines, process
        self._session = ClientSession(lines.incoming, lines.outgoing)
        self._serving = asyncio.Event()

    async def serve(self) -> None:
        """Runs the session until it is cancelled. The SDK wants a task of its own for that."""
        async with self._session:
            self._serving.set()
            await self._lines.keep_sending()

    async def ready(self, seconds: float) -> str | None:
        """Greets the server, and lists its tools. Returns what went wrong, if anything did."""
        try:
            async with asyncio.timeout(seconds):
                await self._serving.wait()
                await self._greet()
                await self._list_tools()
        except TimeoutError:
            return f"did not list its tools within {seconds:g} s ('start_seconds')"
        except ConnectionClosedError:
            return "ended before it had listed its tools"
        except (MCPError, RuntimeError, ValueError) as error:
            return f"did not list its tools ({str(error)[:200]})"
        return None if self.tools else "lists no tool"

    async def last_output(self) -> str:
        """Ends the server, and returns what it printed besides its messages."""
        output = self._lines.stray_output.decode(errors="replace")
        self._process.kill()
        with suppress(TimeoutError, SandboxDied, SandboxBroke):
            output += (await asyncio.wait_for(self._process.ended, _EXIT_TIMEOUT_S)).output
        return output

    async def _greet(self) -> None:
        # The older greeting goes first: a server that does not know the newer may not answer it.
        try:
            await self._session.initialize()
        except ConnectionClosedError:
            raise
        except MCPError:
            await self._session.discover()
        self.instructions = well_formed(self._session.instructions or "").strip()

    async def _list_tools(self) -> None:
        page = await self._session.list_tools()
        self.tools = list(map(self._as_tool, page.tools))
        while page.next_cursor:
            params = types.PaginatedRequestParams(cursor=page.next_cursor)
            page = await self._session.list_tools(params=params)
            self.tools += map(self._as_tool, page.tools)

    def _as_tool(self, listed: types.Tool) -> AgentTool:
        # OpenAI refuses the schema of an object that has no `properties`.
        schema = {"type": "object", "properties": {}, **listed.input_schema}
        name = mcp_names.for_model(self._name, listed.name)
        return AgentTool(
            Tool(name, well_formed(listed.description or listed.name), schema),
            kind="mcp",
            writes=not (listed.annotations and listed.annotations.read_only_hint),
            use=partial(self._call, listed.name),
            mcp_name=f"{self._name}.{listed.name}",
        )

    async def _call(self, tool: str, context: ToolContext, /, **arguments: Any) -> ToolOutput:
        called = json.dumps([f"{self._name}.{tool}"])
        context.span.set({names.MCP_CALLS: called, names.TOOL_COMMAND: self._name})
        try:
            async with asyncio.timeout(context.seconds):
                result = await self._session.call_tool(tool, arguments)
        except TimeoutError:
            text = f"Error: the server {self._name} did not answer within {context.seconds:g} s."
            return ToolOutput(text, is_error=True, error_type=names.MCP_HUNG)
        except ConnectionClosedError:
            context.sandbox.check_alive()
            text = f"Error: the server {self._name} has ended. Go on without its tools."
            return ToolOutput(text, is_error=True, error_type=names.MCP_DIED)
        except (MCPError, RuntimeError, ValueError) as error:
            return ToolOutput(well_formed(f"Error: {error}")[:_RESULT_CHARS], is_error=True)
        return ToolOutput(_text_of(result), is_error=result.is_error)


def _text_of(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        inner = block.resource if isinstance(block, types.EmbeddedResource) else block
        parts.append(getattr(inner, "text", f"[content of the type {block.type} is not shown]"))
    if not parts and result.structured_content is not None:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = well_formed("\n".join(parts))
    if len(text) > _RESULT_CHARS:
        return text[:_RESULT_CHARS] + "\n[the rest was cut]"
    return text if text.strip() else "[no output]"


@asynccontextmanager
async def connected(
    server: McpServer, sandbox: Sandbox, env: Mapping[str, str]
) -> AsyncIterator[McpConnection]:
    """Starts the server's command in the workspace, and ends it afterwards."""
    lines = _JsonLines()
    async with sandbox.attached(server.command, env, lines) as process:
        connection = McpConnection(server.name, lines, process)
        serving = asyncio.create_task(connection.serve())
        try:
            yield connection
        finally:
            serving.cancel()
            await asyncio.wait([serving])
