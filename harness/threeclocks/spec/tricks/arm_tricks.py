"""An arm's tricks, apart from their models, and the checks that each of them can work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from threeclocks.errors import BadInput
from threeclocks.spec.arm import ArmTable, ContextTable, EscalateTable, ModelTable
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.files import text_of
from threeclocks.spec.given_files import GivenFile, leaves_the_workspace, read_files
from threeclocks.spec.model import Model, resolve
from threeclocks.spec.task import Task
from threeclocks.spec.tricks.context import with_context
from threeclocks.spec.tricks.mcp import McpServer, read_server, task_servers

AGENTS_MD = "AGENTS.md"


@dataclass(frozen=True)
class ArmTricks:
    """What an arm adds to its agent. The models that this takes are in `Arm.agents`."""

    files: tuple[GivenFile, ...] = ()
    agents_md: str = ""  # the text of that file, if it is among them
    context: ContextTable | None = None
    mcp_servers: tuple[McpServer, ...] = ()
    search_mode: str | None = None
    review_rounds: int = 0
    escalation: EscalateTable | None = None

    def servers_at(self, task: Task) -> tuple[McpServer, ...]:
        return (*task_servers(task), *self.mcp_servers)


def read_tricks(table: ArmTable, base: Path, where: str) -> ArmTricks:
    files = _workspace_files(table, base, where)
    given = {file.path: file.data for file in files}
    return ArmTricks(
        files=files,
        agents_md=text_of(given.get(AGENTS_MD, b""), f"{where}.files.{AGENTS_MD!r}").strip(),
        context=table.context,
        mcp_servers=tuple(
            read_server(name, server, f"{where}.mcp.{name}") for name, server in table.mcp.items()
        ),
        search_mode=table.search.mode if table.search else None,
        review_rounds=table.review.rounds if table.review else 0,
        escalation=table.escalate,
    )


def _workspace_files(table: ArmTable, base: Path, where: str) -> tuple[GivenFile, ...]:
    for path in table.files:
        if leaves_the_workspace(path):
            raise BadInput(
                f"{where}.files.{path!r}: is outside the workspace. Give a path inside it, such as "
                "'docs/notes.md'. Only an external agent's own 'agent.files' may lie elsewhere."
            )
    files = read_files(table.files, base, f"{where}.files")
    if table.files and not files:
        raise BadInput(f"{where}.files: holds no file, since its folder is empty. Remove it.")
    paths = {file.path for file in files}
    for file in files:
        if folders := paths.intersection(map(str, PurePosixPath(file.path).parents)):
            raise BadInput(f"{where}.files: {min(folders)!r} is both a file and a folder.")
    return files


def builtin_agents(table: ArmTable, base: Path, where: str) -> dict[str, Model]:
    """The model of each agent in an arm that runs our own, the main agent's first."""
    agents = {"main": resolve(table, base, where)}
    for agent in ("search", "review", "plan", "advisor", "escalate"):
        sub_agent: ModelTable | None = getattr(table, agent)
        if sub_agent and agent == "advisor":
            sub_agent = _asked_once(sub_agent)
        if sub_agent:
            agents[agent] = resolve(sub_agent, base, f"{where}.{agent}")
    if context := table.context:
        for agent in agents.keys() & {"main", "escalate"}:
            agents[agent] = with_context(agents[agent], context, f"{where}.context")
        if context.compact_by:
            writer = _asked_once(context.compact_by)
            agents["compact"] = resolve(writer, base, f"{where}.context.compact_by")
    return agents


def _asked_once(table: ModelTable) -> ModelTable:
    """The table with the cache off by default, for a model that never sees a prompt twice.

    Writing such a prompt to the cache may cost extra, and saves nothing.
    """
    if table.model_fields_set & {"cache", "cache_ttl"}:
        return table
    return table.model_copy(update={"cache": "off"})


def check_escalation(escalation: EscalateTable, attempts: int, turns: int, where: str) -> None:
    """Raises BadInput if it could never take over. `attempts` is the most that any task gets."""
    if escalation.after_turns is None and attempts == 1:
        raise BadInput(
            f"{where}.escalate: can never take over, since no task gets a second attempt. Give it "
            "'after_turns', or set attempts = 2 (a Harbor task always gets one)."
        )
    if escalation.after_turns is not None and escalation.after_turns >= turns:
        raise BadInput(
            f"{where}.escalate.after_turns: can never be passed, since limits.turns is {turns}. "
            "Lower it, or raise that limit."
        )


def check_servers(
    tricks: ArmTricks, agent: ExternalAgentSpec | None, tasks: Sequence[Task], where: str
) -> None:
    """Raises BadInput if the arm's agent cannot be given the servers of each of its trials."""
    for task in tasks:
        servers = tricks.servers_at(task)
        if servers and agent and not agent.takes_mcp_servers:
            raise BadInput(
                f"{servers[-1].where}: the agent of {where} takes no MCP server. Use our agent, "
                "claude-code or codex, or a 'command' that reads the file $MCP_CONFIG."
            )
        names = [server.name for server in servers]
        for server in reversed(servers):
            if names.count(server.name) > 1:
                raise BadInput(f"{server.where}: {task.name} has a server of this name. Rename it.")
