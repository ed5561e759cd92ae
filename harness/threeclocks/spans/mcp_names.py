"""The name under which a model is offered an MCP tool. `kinds.tool_name` reads it back."""

import re

_LONGEST = 64  # that the providers take


def for_model(server: str, tool: str) -> str:
    """The name in Claude Code's form, which our agent uses too."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")[:_LONGEST]
