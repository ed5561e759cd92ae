"""The MCP servers of a trial: its arm's, and those of a Harbor task."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from threeclocks.errors import BadInput
from threeclocks.spec.arm import McpTable
from threeclocks.spec.given_files import leaves_the_workspace
from threeclocks.spec.task import Task


@dataclass(frozen=True)
class McpServer:
    """How one server is installed and started. `where` begins its messages."""

    name: str
    where: str
    command: str
    install: str = ""
    index: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    leaves: tuple[str, ...] = ()
    start_seconds: float = McpTable.model_fields["start_seconds"].default


def read_server(name: str, table: McpTable, where: str) -> McpServer:
    leaves = tuple(str(PurePosixPath(path)) for path in table.leaves)
    if any(path == "." or leaves_the_workspace(path) for path in leaves):
        raise BadInput(f"{where}.leaves: should name files or folders inside the workspace.")
    return McpServer(
        name=name,
        where=where,
        command=f"{table.command} {shlex.join(table.args)}".rstrip(),
        install=table.install,
        index=table.index,
        env=table.env,
        leaves=leaves,
        start_seconds=table.start_seconds,
    )


def task_servers(task: Task) -> tuple[McpServer, ...]:
    """The servers that a Harbor task gives to every arm."""
    return tuple(
        McpServer(
            name=server.name,
            where=f"{task.file}: environment.mcp_servers[{number}]",
            command=shlex.join([server.command, *server.args]),
        )
        for number, server in enumerate(task.harbor.environment.mcp_servers, 1)
    )
