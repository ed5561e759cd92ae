"""Adapts a script's reply to an external agent, whose shell tool does the work of our tools."""

import json
import re
import shlex
from typing import Any

from threeclocks.servers.simulated.scripts import ScriptedCall, ScriptedReply
from threeclocks.servers.simulated.wire import Prompt
from threeclocks.spans import code_mode

_BUILTIN_TOOLS = ("bash", "read", "write", "edit", "grep", "glob", "search")
_SHELLS = ("bash", "shell", "shell_command", "exec_command")
_YIELD_TIME_MS = 600_000  # with less, the agent would be told that the command still runs
# mini-swe-agent takes no reply without a call, and names the command that ends its work.
_FINISH_COMMAND = re.compile(r"`(echo COMPLETE_TASK\w*)`")
_REPLACE = (
    "import sys; path, old, new = sys.argv[1:]; text = open(path, newline='').read(); "
    "assert text.count(old) == 1; open(path, 'w', newline='').write(text.replace(old, new))"
)


def adapt_to_tools(reply: ScriptedReply, prompt: Prompt) -> ScriptedReply:
    """The reply with its tool calls as one shell call. Unchanged for the built-in agent."""
    shell = next((name for name in prompt.tools if name.lower() in _SHELLS), None)
    if not shell and code_mode.TOOL in prompt.tools:
        shell = code_mode.TOOL
    if shell == code_mode.TOOL and any(call.tool.startswith("mcp__") for call in reply.call):
        return reply.model_copy(update={"call": tuple(map(_in_a_script, reply.call))})
    commands = [_command(call.tool, call.arguments) for call in reply.call]
    if not commands:
        commands = _FINISH_COMMAND.findall(prompt.opening)[:1]
    is_builtin_agent = {"bash", "read", "edit"} <= prompt.tools.keys()
    if (
        not (shell and commands)
        or is_builtin_agent
        or any(call.tool not in _BUILTIN_TOOLS for call in reply.call)
    ):
        return reply
    # In one call, since the agent might run several at once.
    script = (
        commands[0] if len(commands) == 1 else "\n".join(f"({command}\n)" for command in commands)
    )
    if shell == code_mode.TOOL:
        call = ScriptedCall(tool=shell, arguments={}, input=_as_javascript(script))
        return reply.model_copy(update={"call": (call,)})
    parameters = prompt.tools[shell].get("properties", {})
    key = "cmd" if "cmd" in parameters else "command"
    is_argv = parameters.get(key, {}).get("type") == "array"
    arguments: dict[str, Any] = {key: ["bash", "-c", script] if is_argv else script}
    if "yield_time_ms" in parameters:
        arguments["yield_time_ms"] = _YIELD_TIME_MS
    return reply.model_copy(update={"call": (ScriptedCall(tool=shell, arguments=arguments),)})


def _in_a_script(call: ScriptedCall) -> ScriptedCall:
    """A call of an MCP tool, for Codex on current models."""
    script = f"text(await tools.{call.tool.replace('-', '_')}({json.dumps(call.arguments)}));"
    return ScriptedCall(tool=code_mode.TOOL, arguments={}, input=script)


def _as_javascript(command: str) -> str:
    """For Codex on current models, which reaches its shell through a script alone."""
    yield_time = {"yield_time_ms": _YIELD_TIME_MS}
    call = f"tools.exec_command({json.dumps({'cmd': command, **yield_time})})"
    return f"// @exec: {json.dumps(yield_time)}\ntext((await {call}).output);"


def _command(tool: str, arguments: dict[str, Any]) -> str:
    """The shell command that does what one of our tools would."""
    path = shlex.quote(str(arguments.get("path") or "."))
    match tool:
        case "bash":
            return str(arguments["command"])
        case "read":
            first = arguments.get("offset", 1)
            return f"sed -n {first},{first + arguments.get('limit', 2000) - 1}p {path}"
        case "write":
            text = shlex.quote(arguments["content"])
            return f'mkdir -p "$(dirname {path})" && printf %s {text} > {path}'
        case "edit":
            return shlex.join(
                ["python3", "-c", _REPLACE, arguments["path"], arguments["old"], arguments["new"]]
            )
        case "grep":
            return f"grep -rnP --exclude-dir=.git -e {shlex.quote(arguments['pattern'])} {path}"
        case "glob":
            return shlex.join(["find", ".", "-path", f"./{arguments['pattern']}"])
    return "ls"
