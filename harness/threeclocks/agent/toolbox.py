"""Running the tool calls of one reply, each as a span. A wrong call is an answer, not a crash."""

from collections.abc import Mapping, Sequence

from threeclocks.agent.tools import AgentTool, ToolContext, ToolOutput
from threeclocks.errors import nearest
from threeclocks.models.reply import ToolCall, ToolResult
from threeclocks.sandbox.protocol import FileError, Sandbox
from threeclocks.sandbox.waiting import run_together
from threeclocks.spans import names
from threeclocks.spans.kinds import classify
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.providers import Json


class _BadCall(Exception):
    """The model called a tool wrongly. The message is for the model."""


class Toolbox:
    """An agent's tools in one sandbox. `seconds` is the limit on each call."""

    def __init__(
        self,
        tools: Sequence[AgentTool],
        sandbox: Sandbox,
        seconds: float,
        kinds: Mapping[str, Sequence[str]],
    ) -> None:
        self._tools = {tool.spec.name: tool for tool in tools}
        self._sandbox, self._seconds, self._kinds = sandbox, seconds, kinds

    def expect_calls(self) -> None:
        """Starts a shell for the next command, since the caller is about to wait for the model."""
        if "bash" in self._tools:
            self._sandbox.start_shell_ahead()

    def expect_no_calls(self) -> None:
        if "bash" in self._tools:
            self._sandbox.drop_shell_ahead()

    async def run(self, calls: Sequence[ToolCall], parent: ActiveSpan) -> list[ToolResult]:
        """Runs the calls: together when none of them writes, and otherwise in order."""
        known = (self._tools[call.name] for call in calls if call.name in self._tools)
        if len(calls) == 1 or any(tool.writes for tool in known):
            return [await self._run_call(call, parent) for call in calls]
        return await run_together(self._run_call(call, parent) for call in calls)

    async def _run_call(self, call: ToolCall, parent: ActiveSpan) -> ToolResult:
        tool, given = self._tools.get(call.name), call.parsed()
        kind, command = self._kind_of(tool, given)
        name = tool.mcp_name if tool and tool.mcp_name else call.name
        attributes = {
            names.OPERATION: names.Op.TOOL,
            names.TOOL: name,
            names.TOOL_CALL_ID: call.id,
            names.TOOL_KIND: kind,
            names.TOOL_COMMAND: command,
            names.TOOL_ARGUMENTS: call.arguments,
        }
        with parent.child(f"{names.Op.TOOL} {name}", attributes) as span:
            try:
                if tool is None:
                    raise _BadCall(f"there is no such tool. {nearest(call.name, self._tools)}")
                context = ToolContext(self._sandbox, self._seconds, span)
                output = await tool.use(context, **_checked_arguments(tool, given))
            except (_BadCall, FileError) as error:
                output = ToolOutput(f"Error: {error}", is_error=True)
            span.set(
                {
                    names.TOOL_RESULT: output.text,
                    names.EXIT_CODE: output.exit_code,
                    names.ERROR_TYPE: output.error_type if output.is_error else None,
                }
            )
        return ToolResult(call.id, output.text, output.is_error)

    def _kind_of(self, tool: AgentTool | None, arguments: Json | None) -> tuple[str, str | None]:
        """The kind of work that a call does and, for the shell, the command that shows it."""
        if tool is None:
            return "other", None
        if tool.kind is not None:
            return tool.kind, None
        command = arguments.get("command", "") if arguments else ""
        return classify(str(command), self._kinds)


def _checked_arguments(tool: AgentTool, given: Json | None) -> Json:
    """The arguments in the types that the tool takes. A null counts as left out."""
    if given is None:
        raise _BadCall("the arguments are not a JSON object. They may have been cut short.")
    if tool.mcp_name:
        return given
    name, schema = tool.spec.name, tool.spec.parameters
    known = schema["properties"]
    arguments = {key: value for key, value in given.items() if value is not None}
    for key, value in arguments.items():
        if key not in known:
            raise _BadCall(f"{name} has no argument `{key}`. It takes: {', '.join(known)}.")
        if known[key]["type"] == "integer":
            try:
                arguments[key] = int(value)
            except (TypeError, ValueError):
                raise _BadCall(f"`{key}` must be a whole number.") from None
        elif not isinstance(value, str):
            raise _BadCall(f"`{key}` must be a string.")
    if missing := [key for key in schema["required"] if key not in arguments]:
        raise _BadCall(f"{name} needs the argument `{missing[0]}`.")
    return arguments
