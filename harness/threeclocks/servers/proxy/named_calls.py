"""The MCP tools, skills and sub-agents that an external agent's tool calls name."""

import json
import re
from collections.abc import Iterator, Sequence

from threeclocks.models.reply import ToolCall
from threeclocks.spans import code_mode, names
from threeclocks.spans.kinds import tool_name
from threeclocks.spans.tracer import Attributes

_MCP_IN_A_SCRIPT = re.compile(r"\btools\.(mcp__\w+)\(")
_SKILL_FILE = re.compile(r"([\w.-]{1,64})/SKILL\.md")  # Codex has no tool for a skill: it reads it
_NAME = re.compile(r"[\w.:-]{1,64}")
# Claude Code's and Codex's tools, each with the argument that says which sub-agent it starts.
_DELEGATIONS = {"Agent": "subagent_type", "Task": "subagent_type", "spawn_agent": "agent_type"}


def named_calls(calls: Sequence[ToolCall]) -> Attributes:
    """The attributes that list them, one name for each call."""
    lists = {
        names.MCP_CALLS: [name for call in calls for name in _mcp_tools(call)],
        names.SKILL_CALLS: [name for call in calls for name in _skills(call)],
        names.SUB_AGENT_CALLS: [name for call in calls for name in _sub_agents(call)],
    }
    return {key: json.dumps(called) for key, called in lists.items() if called}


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
