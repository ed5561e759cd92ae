"""The time from a reply that asks for tools to the request that brings their results.

It is one span however many tools were asked for, since nothing shows how they shared it.
"""

import json
from collections.abc import Mapping, Sequence

from threeclocks.models.reply import ToolCall, ToolResult
from threeclocks.servers.proxy.named_calls import mcp_error_type, named_calls
from threeclocks.spans import code_mode, names
from threeclocks.spans.kinds import TOOL_KINDS, of_tool, tool_name
from threeclocks.spans.tracer import ActiveSpan


class Gap:
    """The open span of the tools that one reply asked for. It takes the highest-ranked kind."""

    def __init__(
        self,
        parent: ActiveSpan,
        calls: Sequence[ToolCall],
        own_kinds: Mapping[str, Sequence[str]],
        start_ns: int,
    ) -> None:
        self.calls = calls
        self.ids = {call.id for call in calls}
        tool = "+".join(dict.fromkeys(tool_name(call.name) for call in calls))
        kinds = (_kind(call, own_kinds) for call in calls)
        kind, command = min(kinds, key=lambda classified: TOOL_KINDS.index(classified[0]))
        attributes = {
            names.OPERATION: names.Op.TOOL,
            names.TOOL: tool,
            names.TOOL_CALL_ID: " ".join(call.id for call in calls),
            names.TOOL_KIND: kind,
            names.TOOL_COMMAND: command,
            names.TOOL_ARGUMENTS: _arguments_text(calls),
            names.INFERRED: True,
            **named_calls(calls),
        }
        self.span = parent.child(f"{names.Op.TOOL} {tool}", attributes, start_ns)

    def end(self, results: Sequence[ToolResult] | None, at_ns: int) -> None:
        """Ends the span. `results` is None if none came."""
        if results is None:
            self.span.set({names.ERROR_TYPE: names.CANCELLED})
        elif own := [result for result in results if result.call_id in self.ids]:
            error_type = mcp_error_type(self.calls, own)
            if error_type is None and any(result.is_error for result in own):
                error_type = "tool_error"
            text = "\n\n".join(result.text for result in own)
            self.span.set({names.TOOL_RESULT: text, names.ERROR_TYPE: error_type})
        self.span.end(at_ns)


def _arguments_text(calls: Sequence[ToolCall]) -> str:
    """One call's arguments as they are, or those of several as a JSON list."""
    if len(calls) == 1:
        return calls[0].arguments
    listed = [{"name": call.name, "arguments": call.parsed() or call.arguments} for call in calls]
    return json.dumps(listed, ensure_ascii=False)


def _kind(call: ToolCall, own_kinds: Mapping[str, Sequence[str]]) -> tuple[str, str | None]:
    given = call.parsed()
    if given is None and call.name == code_mode.TOOL:
        return code_mode.of_script(call.arguments, own_kinds)
    return of_tool(call.name, given or {}, own_kinds)
