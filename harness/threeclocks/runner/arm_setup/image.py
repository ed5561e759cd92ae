"""The image in which an arm's agent works, made and checked before any model is called."""

import importlib
import json
import shlex
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from threeclocks.accept.judge import Judge
from threeclocks.errors import BadInput
from threeclocks.runner.arm_setup.files import ArmFiles
from threeclocks.runner.arm_setup.mcp_servers import DidNotStart, start_server
from threeclocks.runner.trial.agent import TrialSandbox
from threeclocks.sandbox.images.recipe import build_failure
from threeclocks.sandbox.protocol import Backend, Image
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.experiment import Arm, Limits
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.task import Task
from threeclocks.text import listed


@dataclass(frozen=True)
class ArmImage:
    """A task's image with what an arm installs. The criteria keep the one without."""

    image: Image
    # How long each MCP server took to start, when it was tried before the run.
    server_start_s: dict[str, float] = field(default_factory=dict)


async def arm_image(
    arm: Arm, task: Task, image: Image, backend: Backend, judge: Judge, limits: Limits
) -> ArmImage:
    """The task's `image`, with what the arm installs.

    Raises BadInput if something does not install, or an MCP server cannot be used.
    """
    # These are slow to import, so only an arm that needs one does, and before any clock runs.
    if arm.external_agent:
        importlib.import_module("threeclocks.runner.external.agent")
    if arm.tricks.servers_at(task):
        importlib.import_module("threeclocks.runner.arm_setup.mcp_connection")
    if layer := _layer(arm):
        image = await backend.prepare(task, layer)
        async with image.start(services=False) as sandbox:
            if changed := await judge.differences(sandbox):
                raise BadInput(
                    f"{layer.where}.install: with it, {task.name} starts with other files "
                    f"({listed(changed, 3)}), which would count as the agent's work. Install "
                    "outside the workspace, and have the task's .gitignore name what its 'setup' "
                    "makes."
                )
    if not arm.tricks.servers_at(task):
        return ArmImage(image)
    try:
        return ArmImage(image, await _try_servers(arm, task, image, judge, limits))
    except DidNotStart as error:
        output = backend.permissions.scrubbed(error.output)
        raise build_failure(f"{error}, in {task.name}", output) from None


def _layer(arm: Arm) -> ExternalAgentSpec | None:
    """All that the arm installs, as the one layer that a backend puts under a task's own."""
    agent = arm.external_agent if arm.external_agent and arm.external_agent.install else None
    servers = [server for server in arm.tricks.mcp_servers if server.install]
    if not servers:
        return agent
    steps = {f"mcp.{server.name}": server.install for server in servers}
    where = servers[0].where
    if agent or len(servers) > 1:
        where = f"{arm.model.where}.mcp"
    if agent:
        steps = {"agent": agent.install, **steps}
    script = "".join(
        f"(\n{install}\n)\nstatus=$?\n[ $status = 0 ] || "
        f"{{ echo {shlex.quote(f'{key}.install failed')}; exit $status; }}\n"
        for key, install in steps.items()
    )
    name = " and ".join(f"the MCP server {server.name}" for server in servers)
    if agent:
        name = f"{agent.name or 'the agent'} and {name}"
    return ExternalAgentSpec(where, name, None, script, command="", env={}, files=())


async def _try_servers(
    arm: Arm, task: Task, image: Image, judge: Judge, limits: Limits
) -> dict[str, float]:
    """Starts each server as a trial would. Returns the seconds that each took."""
    spans: list[Span] = []
    setup = Tracer(spans.append).root(Op.SETUP)
    async with AsyncExitStack() as cleanup:
        trial_sandbox = TrialSandbox(image, cleanup)
        await trial_sandbox.start()
        async with ArmFiles(trial_sandbox.current, arm).laid():
            for server in arm.tricks.servers_at(task):
                await start_server(server, trial_sandbox, setup, limits.seconds)
        if changed := await judge.differences(trial_sandbox.current):
            _check_leaves(arm, task, changed)
            top_level = sorted({path.partition("/")[0] for path in changed})
            raise BadInput(
                f"{arm.model.where}.mcp: a server changes the workspace of {task.name} "
                f"({listed(changed, 3)}), which would count as the agent's work. If these are its "
                f"own files, add leaves = {json.dumps(top_level[:3])} to its table."
            )
    return {
        str(span.attributes[names.MCP_SERVER]): seconds(span.end_ns - span.start_ns)
        for span in spans
        if span.operation == Op.MCP_START
    }


def _check_leaves(arm: Arm, task: Task, changed: Sequence[str]) -> None:
    """Raises BadInput if a server's `leaves` names a file of the task's own.

    Those paths have been moved aside, so a change under one is a file that has gone missing.
    """
    for server in arm.tricks.mcp_servers:
        for left in server.leaves:
            if any(PurePosixPath(path).is_relative_to(left) for path in changed):
                raise BadInput(
                    f"{server.where}.leaves: {left!r} is a part of {task.name}, and would be "
                    "missing when the work is judged. Name only the paths that the server makes. "
                    "If it edits a file of the task's, give the arm a copy of that in 'files'."
                )
