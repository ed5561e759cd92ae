"""The six fixed tools. Every arm gets the same ones, in the same words."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from threeclocks.models.reply import Tool
from threeclocks.sandbox.protocol import CommandResult, FileError, Sandbox
from threeclocks.spans.tracer import ActiveSpan

_FILE_BYTES = 16 * 2**20
_READ_LINES = 2000
_READ_CHARS = 100_000


@dataclass(frozen=True)
class ToolContext:
    """What a tool is given besides its arguments."""

    sandbox: Sandbox
    seconds: float  # for one call
    span: ActiveSpan  # the call's


@dataclass(frozen=True)
class ToolOutput:
    """A tool's answer to the model."""

    text: str
    is_error: bool = False
    exit_code: int | None = None
    error_type: str = "tool_error"  # for its span, if it is an error


@dataclass(frozen=True)
class AgentTool:
    """A tool: what the model is told of it, and the function that runs it."""

    spec: Tool
    kind: str | None  # None: it depends on the command
    writes: bool
    use: Callable[..., Awaitable[ToolOutput]]
    # The name in spans, of an MCP server's tool. Its arguments are for the server to check.
    mcp_name: str | None = None


async def _bash(context: ToolContext, command: str) -> ToolOutput:
    result = await context.sandbox.run(command, context.seconds)
    if result.exit_code is None:
        return _timed_out(result, context)
    status = f"\n[exit status {result.exit_code}]" if result.exit_code else ""
    text = (result.output.rstrip("\n") + status).lstrip("\n")
    return ToolOutput(text if text.strip() else "[no output]", exit_code=result.exit_code)


async def _read(
    context: ToolContext, path: str, offset: int = 1, limit: int = _READ_LINES
) -> ToolOutput:
    data = await context.sandbox.read(path, _FILE_BYTES)
    if b"\0" in data[:8192]:
        raise FileError(f"{path} is a binary file of {len(data)} bytes")
    lines = data.decode(errors="replace").removesuffix("\n").split("\n") if data else []
    first = max(offset, 1)
    if first > len(lines):
        return ToolOutput(f"[the file has {len(lines)} lines]")
    shown, chars_left = [], _READ_CHARS
    for number, line in enumerate(lines[first - 1 : first - 1 + max(limit, 1)], first):
        numbered = f"{number}\t{line[:chars_left]}"
        if len(line) > chars_left:
            numbered += " [line cut]"
        shown.append(numbered)
        chars_left -= len(numbered)
        if chars_left <= 0:
            break
    if (after := first + len(shown)) <= len(lines):
        shown.append(f"[the file has {len(lines)} lines; read on with offset={after}]")
    return ToolOutput("\n".join(shown))


async def _write(context: ToolContext, path: str, content: str) -> ToolOutput:
    await context.sandbox.write(path, content.encode())
    return ToolOutput(f"Wrote {path}.")


async def _edit(context: ToolContext, path: str, old: str, new: str) -> ToolOutput:
    data = await context.sandbox.read(path, _FILE_BYTES)
    before, after = old.encode(), new.encode()
    # Models write \n, also for a file whose lines end in \r\n.
    if b"\r\n" in data and b"\r" not in before + after:
        windows = before.replace(b"\n", b"\r\n")
        if windows in data:
            before, after = windows, after.replace(b"\n", b"\r\n")
    if not before or (occurrences := data.count(before)) == 0:
        raise FileError(f"`old` is not in {path}. Read the file, and copy the text exactly.")
    if occurrences > 1:
        raise FileError(f"`old` is in {path} {occurrences} times. Give more of the text around it.")
    await context.sandbox.write(path, data.replace(before, after))
    return ToolOutput(f"Edited {path}.")


async def _grep(context: ToolContext, pattern: str, path: str = ".") -> ToolOutput:
    return _matches(await context.sandbox.grep(pattern, path or ".", context.seconds), context)


async def _glob(context: ToolContext, pattern: str) -> ToolOutput:
    return _matches(await context.sandbox.glob(pattern, context.seconds), context)


def _matches(result: CommandResult, context: ToolContext) -> ToolOutput:
    if result.exit_code is None:
        return _timed_out(result, context)
    text = result.output.rstrip("\n") or "[no match]"
    # As with grep, status 1 only means that nothing matched.
    return ToolOutput(text, is_error=result.exit_code > 1, exit_code=result.exit_code)


def _timed_out(result: CommandResult, context: ToolContext) -> ToolOutput:
    note = f"[killed at the time limit of {context.seconds:g} s]"
    return ToolOutput(f"{result.output.rstrip()}\n{note}".lstrip("\n"), is_error=True)


def define(name: str, description: str, **parameters: str) -> Tool:
    """A tool's schema. Each parameter is "TYPE: DESCRIPTION", or "TYPE?: …" if it is optional."""
    properties: dict[str, Any] = {}
    for key, typed in parameters.items():
        kind, _, about = typed.partition(": ")
        properties[key] = {"type": kind.rstrip("?"), "description": about}
    required = [key for key, typed in parameters.items() if "?: " not in typed]
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": required}
    )


_PATH = "string: The file's path, relative to the workspace."

TOOLS = (
    AgentTool(
        define(
            "bash",
            "Run a command in a fresh shell in the workspace. It has no standard input.",
            command="string: The command.",
        ),
        kind=None,
        writes=True,
        use=_bash,
    ),
    AgentTool(
        define(
            "read",
            "Read a text file. Each line comes after its number and a tab.",
            path=_PATH,
            offset="integer?: The first line to read, counted from 1.",
            limit=f"integer?: How many lines to read. The default is {_READ_LINES}.",
        ),
        kind="read",
        writes=False,
        use=_read,
    ),
    AgentTool(
        define(
            "write",
            "Create a file or replace all of it. Missing folders are made.",
            path=_PATH,
            content="string: The whole text of the file.",
        ),
        kind="edit",
        writes=True,
        use=_write,
    ),
    AgentTool(
        define(
            "edit",
            "Replace one piece of text in a file.",
            path=_PATH,
            old="string: The exact text to replace. It must occur once.",
            new="string: The text to put in its place.",
        ),
        kind="edit",
        writes=True,
        use=_edit,
    ),
    AgentTool(
        define(
            "grep",
            "Find the lines that match a regular expression. Gives path:line:text.",
            pattern="string: A Python regular expression.",
            path="string?: The file or folder to search. The default is the workspace.",
        ),
        kind="search",
        writes=False,
        use=_grep,
    ),
    AgentTool(
        define(
            "glob",
            "List the files whose paths match a pattern.",
            pattern="string: Such as src/**/*.py.",
        ),
        kind="search",
        writes=False,
        use=_glob,
    ),
)
