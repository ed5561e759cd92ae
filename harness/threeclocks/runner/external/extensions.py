"""Giving an external agent the MCP servers and the skills of its trial. It starts them itself."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from threeclocks.runner.arm_setup.mcp_servers import server_env
from threeclocks.runner.trial.agent import TrialSandbox
from threeclocks.sandbox.protocol import SHORT_COMMAND_S
from threeclocks.spec.providers import Json
from threeclocks.spec.tricks.mcp import McpServer

_SKILL_FOLDERS = ("$HOME/.claude/skills", "$HOME/.agents/skills")  # Claude Code's, and the rest's


@dataclass(frozen=True)
class ServerSettings:
    """What is added to an agent's command and variables, for it to know of the servers."""

    arguments: str = ""
    env: Mapping[str, str] = field(default_factory=dict)


async def offer_skills(trial_sandbox: TrialSandbox, skills_dir: str) -> None:
    """Copies a task's skills to where agents look for them, as Harbor does."""
    source = shlex.quote(f"{skills_dir}/.")
    copies = (f'mkdir -p "{folder}" && cp -R {source} "{folder}"' for folder in _SKILL_FOLDERS)
    await trial_sandbox.current.run("\n".join(copies), SHORT_COMMAND_S)


async def offer_servers(
    agent: str | None,
    servers: Sequence[McpServer],
    trial_sandbox: TrialSandbox,
    folder: str,
    tool_seconds: float,
) -> ServerSettings:
    """Writes the servers' settings into `folder`, for the ready-made `agent` or any other."""
    commands = {
        server.name: await _write_script(server, trial_sandbox, folder) for server in servers
    }
    config = f"{folder}/mcp.json"
    await trial_sandbox.current.write(config, json.dumps({"mcpServers": commands}).encode())
    env = {"MCP_CONFIG": config}
    start_s = math.ceil(max(server.start_seconds for server in servers))
    tool_s = math.ceil(tool_seconds)
    if agent == "claude-code":
        env |= {
            "MCP_TIMEOUT": str(start_s * 1000),
            "MCP_CONNECT_TIMEOUT_MS": str(start_s * 1000),
            "MCP_TOOL_TIMEOUT": str(tool_s * 1000),
            "MCP_CONNECTION_NONBLOCKING": "false",  # or its first call may lack their tools
        }
        return ServerSettings(shlex.join(["--mcp-config", config]), env)
    if agent == "codex":
        limits = {"startup_timeout_sec": start_s, "tool_timeout_sec": tool_s, "required": True}
        words = [
            word
            for name, command in commands.items()
            for key, value in (command | limits).items()
            for word in ("-c", f"mcp_servers.{name}.{key}={json.dumps(value)}")
        ]
        return ServerSettings(shlex.join(words), env)
    return ServerSettings(env=env)


async def _write_script(server: McpServer, trial_sandbox: TrialSandbox, folder: str) -> Json:
    """Writes a script that starts the server, and returns the settings that run the script.

    Agents differ in the folder and in the variables that they give a server, so it sets both.
    """
    sandbox, script = trial_sandbox.current, f"{folder}/mcp-{server.name}.sh"
    command = f"cd {shlex.quote(sandbox.workspace)}\n{server.command}\n"
    # The shell that will run it prints its own path, and writes its own variables.
    save = f"{{ export -p; printf %s {shlex.quote(command)}; }} > {shlex.quote(script)}"
    env = server_env(server, trial_sandbox)
    result = await sandbox.run(f'{save}; command -v "$0"', SHORT_COMMAND_S, env)
    return {"command": result.output.strip().rpartition("\n")[2], "args": [script]}
