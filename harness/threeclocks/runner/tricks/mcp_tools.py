"""`mcp`: the tools of the arm's and the task's MCP servers are offered beside the fixed ones."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from threeclocks.agent.tools import AgentTool
from threeclocks.runner.arm_setup.mcp_servers import DidNotStart, start_server
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

if TYPE_CHECKING:
    from threeclocks.runner.arm_setup.mcp_connection import McpConnection


class McpTrick(Trick):
    """Starts each server anew in each sandbox, as a part of its set-up, and offers its tools."""

    _connections: list["McpConnection"]

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.servers_at(task))

    async def start(self, setup: ActiveSpan) -> None:
        host, self._connections = self.host, []
        for server in host.arm.tricks.servers_at(host.task):
            # It started when it was tried before the run, so the trial goes on without it. Its span
            # has the error, which the report counts.
            with suppress(DidNotStart):
                seconds = host.experiment.limits.seconds
                self._connections.append(
                    await start_server(server, host.trial_sandbox, setup, seconds)
                )

    def instructions(self) -> str:
        return "\n".join(filter(None, (server.instructions for server in self._connections)))

    def tools(self, tools: Sequence[AgentTool]) -> Sequence[AgentTool]:
        # Two long names may be cut to the same one, and a provider refuses a name given twice.
        offered = {tool.spec.name: tool for server in self._connections for tool in server.tools}
        return [*tools, *offered.values()]
