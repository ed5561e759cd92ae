"""The MCP tools, skills and sub-agents that an external agent's tool calls name."""

import json
import re
from collections.abc import Iterator, Sequence

from threeclocks.models.reply import ToolCall, ToolResult
from threeclocks.spans import code_mode, names
from threeclocks.spans.kinds import tool_name
from threeclocks.spans.tracer import Attributes

_MCP_IN_A_SCRIPT = re.compile(r"\btools\.(mcp__\w+)\(")
_SKILL_FILE = re.compile(r"([\w.-]{1,64})/SKILL\.md")  # Codex has no tool for a skill: it reads it
_NAME = re.compile(r"[\w.:-]{1,64}")
# Claude Code's and Codex's tools, each with the argument that says which sub-agent it starts.
_DELEGATIONS = {"Agent": "subagent_type", "Task": "subagent_type", "spawn_agent": "agent_type"}
# How those two tell the model that a call of an MCP tool failed. Codex marks no result as an error.
_MCP_FAILURES = {
    names.MCP_DIED: re.compile(
        r"^(MCP error -\d+: )?(Connection closed|Not connected)$|Caused by:\S*\s+Transport closed",
        re.MULTILINE,
    ),
    names.MCP_HUNG: re.compile(
        r'^MCP server "\S+" tool "\S+" timed out|timed out awaiting tools/call', re.MULTILINE
    ),
    "tool_error": re.compile(r'tool call error: |"isError":true'),
}


def named_calls(calls: Sequence[ToolCall]) -> Attributes:
    """The attributes that list them, one name for each call."""
    lists = {
        names.MCP_CALLS: [name for call in calls for name in _mcp_tools(call)],
        names.SKILL_CALLS: [name for call in calls for name in _skills(call)],
        names.SUB_AGENT_CALLS: [name for call in calls for name in _sub_agents(call)],
    }
    return {key: json.dumps(called) for key, called in lists.items() if called}


def mcp_error_type(calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> str | None:
    """How a call of an MCP tool among `calls` failed, as far as its result says."""
    ids = {call.id for call in calls if any(_mcp_tools(call))}
    texts = [result.text for result in results if result.call_id in ids]
    for error_type, pattern in _MCP_FAILURES.items():
        if any(map(pattern.search, texts)):
            return error_type
    return None


def _mcp_tools(call: ToolCall) -> Iterator[str]:
    if call.name == code_mode.TOOL:
        yield from map(tool_name, _MCP_IN_A_SCRIPT.findall(call.arguments))
    elif (name := tool_name(call.name)) != call.name:
        yield name


def _skills(call: ToolCall) -> Iterator[str]:
    if call.name == "Skill":
        yield _name_in(call, "skill")
    elif "/SKILL.md" in call.arguments:
        yield from dict.fromkeys(_SKILL_FILE.findall(call.arguments))


def _sub_agents(call: ToolCall) -> Iterator[str]:
    if key := _DELEGATIONS.get(call.name.rpartition("__")[2]):
        yield _name_in(call, key)


def _name_in(call: ToolCall, key: str) -> str:
    """The argument `key`, if it is a plain name. Anything else may be a part of a prompt."""
    name = str((call.parsed() or {}).get(key) or "")
    return name if _NAME.fullmatch(name) else "default"
