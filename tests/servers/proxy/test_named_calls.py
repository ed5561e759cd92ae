"""The MCP tools, skills and sub-agents in an external agent's calls, and how a server failed."""

import json

import pytest

from threeclocks.models.dialects import openai_responses
from threeclocks.models.reply import ToolCall, ToolResult
from threeclocks.servers.proxy.named_calls import mcp_error_type, named_calls
from threeclocks.spans import names

FIND = ToolCall.of("c1", "mcp__code__find", {})


def test_each_agents_way_of_calling_is_read():
    reader = openai_responses.reader()
    item = {"type": "function_call", "call_id": "c", "namespace": "mcp__code", "name": "list"}
    reader.feed(0, {"type": "response.output_item.done", "item": item})
    reader.finish()
    calls = [
        FIND,
        *reader.reply.tool_calls,
        ToolCall.of("", "exec", "text(await tools.mcp__my_db__query({})); tools.exec_command({})"),
        ToolCall.of("", "Skill", {"skill": "pdf"}),
        ToolCall.of("", "exec_command", {"cmd": "cat ~/.agents/skills/notes/SKILL.md"}),
        ToolCall.of("", "Agent", {"subagent_type": "Explore"}),
        ToolCall.of("", "spawn_agent", {"agent_type": "words of a prompt"}),
        ToolCall.of("", "Bash", {"command": "echo mcp__code__find"}),
    ]
    assert {key: json.loads(value) for key, value in named_calls(calls).items()} == {
        names.MCP_CALLS: ["code.find", "code.list", "my_db.query"],
        names.SKILL_CALLS: ["pdf", "notes"],
        names.SUB_AGENT_CALLS: ["Explore", "default"],
    }


@pytest.mark.parametrize(
    ("text", "error_type"),
    [
        ("Connection closed", "mcp_died"),
        ("tool call error: it failed\n\nCaused by:\n    Transport closed", "mcp_died"),
        (json.dumps({"text": "Caused by:\n    Transport closed"}), "mcp_died"),
        ('MCP server "code" tool "find" timed out after 3s', "mcp_hung"),
        ('{"content":[],"isError":true}', "tool_error"),
        ("net.py:12: log('Connection closed')", None),
    ],
)
def test_a_failed_server_is_told_from_what_the_agent_tells_its_model(text, error_type):
    assert mcp_error_type([FIND], [ToolResult("c1", text)]) == error_type
    assert mcp_error_type([ToolCall.of("c1", "Bash", {})], [ToolResult("c1", text)]) is None
