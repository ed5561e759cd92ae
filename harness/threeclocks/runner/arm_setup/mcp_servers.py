"""Indexing for an MCP server, and starting it, each as a span."""

from typing import TYPE_CHECKING

from threeclocks.runner.trial.agent import TrialSandbox
from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.tricks.mcp import McpServer

if TYPE_CHECKING:
    from threeclocks.runner.arm_setup.mcp_connection import McpConnection


class DidNotStart(Exception):
    """A server cannot be used. The message names its key, and `output` is what it printed."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def server_env(server: McpServer, trial_sandbox: TrialSandbox) -> dict[str, str]:
    """A server's variables. Raises BadInput if one needs a host's variable that is not allowed."""
    own = trial_sandbox.current.expanded(server.env, f"{server.where}.env")
    return {"AGENT_DIR": trial_sandbox.image.agent_folder, **own}


async def run_index(
    server: McpServer, trial_sandbox: TrialSandbox, setup: ActiveSpan, seconds: float
) -> None:
    """Runs a server's `index`, if it has one. Raises DidNotStart."""
    if not server.index:
        return
    with setup.child(f"{Op.MCP_INDEX} {server.name}", {names.MCP_SERVER: server.name}):
        result = await trial_sandbox.current.run(
            server.index, seconds, server_env(server, trial_sandbox)
        )
        if failure := result.failure(seconds):
            raise DidNotStart(f"{server.where}.index: {failure}", result.output)


async def start_server(
    server: McpServer, trial_sandbox: TrialSandbox, setup: ActiveSpan, index_seconds: float
) -> "McpConnection":
    """Indexes, and starts a server that lasts as long as the sandbox. Raises DidNotStart."""
    from threeclocks.runner.arm_setup.mcp_connection import connected  # `arm_image` has loaded it

    await run_index(server, trial_sandbox, setup, index_seconds)
    with setup.child(f"{Op.MCP_START} {server.name}", {names.MCP_SERVER: server.name}):
        connecting = connected(server, trial_sandbox.current, server_env(server, trial_sandbox))
        connection = await trial_sandbox.cleanup.enter_async_context(connecting)
        if failure := await connection.ready(server.start_seconds):
            output = await connection.last_output()
            trial_sandbox.current.check_alive()
            raise DidNotStart(f"{server.where}.command: the server {failure}", output)
    return connection
