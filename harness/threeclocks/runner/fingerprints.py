"""The fingerprints that say whether two trials can be compared.

No release may change the fingerprint of an unchanged task, arm, limit or tool set, so nothing that
goes into one here may be added to, reordered or renamed.
"""

from collections.abc import Mapping, Sequence

from threeclocks.accept.rubric.prompt import PROMPT_VERSION
from threeclocks.agent.loop import SYSTEM
from threeclocks.agent.tools import TOOLS
from threeclocks.sandbox.folder import fingerprint, read_folder
from threeclocks.sandbox.protocol import File, Image
from threeclocks.spans.conditions import arm_key, task_key
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.given_files import GivenFile
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json
from threeclocks.spec.task import Task
from threeclocks.spec.tricks.arm_tricks import ArmTricks


def identity(experiment: Experiment, tasks: Mapping[str, Mapping[str, str]]) -> Json:
    """All that must not change when a run is resumed, under names that the user would know.

    `tasks` has the result of `task_fingerprints` for each task.
    """
    parts: Json = {
        "repeats": experiment.repeats,
        "seed": experiment.seed,
        "attempts": experiment.attempts,
        "sandbox": experiment.sandbox,
        "concurrency": list(experiment.concurrency),
    }
    for arm in experiment.arms:
        of_arm = arm_fingerprints(arm, experiment)
        parts[arm_key(arm.name)] = of_arm["arm"]
        parts["the agent's tools"] = of_arm["tools"]
    parts["limits"] = _limits(experiment)
    for name, of_task in tasks.items():
        parts[task_key(name)] = [of_task["task"], of_task["recipe"]]
    return parts


def task_fingerprints(task: Task, image: Image) -> dict[str, str]:
    """The fingerprints of a task, of its sandbox's recipe, and of the image built from that."""
    return {"task": task_fingerprint(task), "recipe": image.recipe, "image": image.id}


def task_fingerprint(task: Task) -> str:
    """The fingerprint of a task's instruction, its keys, its hidden tests and its judge."""
    # Without defaults, so that a key which a later release adds changes no fingerprint.
    tables = [table.model_dump(exclude_defaults=True) for table in (task.workspace, task.accept)]
    if harbor_keys := task.harbor.model_dump(exclude_defaults=True, exclude={"solution"}):
        tables.append(harbor_keys)
    if task.judge:
        tables.append(_judging(task.judge))
    return fingerprint(task.instruction, *tables, files=read_folder(task.folder / "tests"))


def arm_fingerprints(arm: Arm, experiment: Experiment) -> dict[str, str]:
    """The fingerprints of the fixed tools, of the limits, and of all that is the arm's own."""
    models = {
        agent: (describe_model(model), model.table.instructions)
        for agent, model in arm.agents.items()
    }
    own_parts: list[Json] = [models]
    if arm.external_agent:
        own_parts.append(describe_external_agent(arm.external_agent))
    if tricks := describe_tricks(arm.tricks):
        own_parts.append(tricks)
    return {
        "tools": fingerprint(SYSTEM, [vars(tool.spec) for tool in TOOLS]),
        "limits": fingerprint(_limits(experiment), experiment.attempts, experiment.sandbox),
        "arm": fingerprint(*own_parts),
    }


def describe_model(model: Model) -> Json:
    """A model as it is fingerprinted and stored.

    Its headers and its query are left out, since they may hold a key.
    """
    table = model.table
    return {
        "model": model.name,
        "api": model.api,
        "base_url": model.base_url,
        "settings": model.settings,
        "price": table.price.model_dump(exclude_none=True) if table.price else None,
        "deployment": table.deployment.model_dump(exclude_none=True) if table.deployment else {},
    }


def describe_external_agent(agent: ExternalAgentSpec) -> Json:
    """An external agent as it is fingerprinted and stored.

    A fingerprint stands in for its files and for the values of its variables.
    """
    files = _as_files(agent.files)
    return {
        "name": agent.name,
        "version": agent.version,
        "command": agent.command,
        "env": sorted(agent.env),
        "files": len(files),
        "fingerprint": fingerprint(agent.install, agent.command, agent.env, files=files),
    }


def describe_tricks(tricks: ArmTricks) -> Json:
    """The tricks that have no model, as they are fingerprinted and stored.

    A fingerprint stands in for an MCP server's command and variables, since they may hold a key.
    """
    described: Json = {}
    if files := _as_files(tricks.files):
        described["files"] = {"files": len(files), "fingerprint": fingerprint(files=files)}
    if context := tricks.context:
        described["context"] = context.model_dump(exclude={"compact_by"}, exclude_defaults=True)
    for server in tricks.mcp_servers:
        of_server = fingerprint(
            server.install, server.index, server.command, server.env, server.leaves
        )
        described.setdefault("mcp", {})[server.name] = {"fingerprint": of_server}
    return described


def _judging(judge: Model) -> Json:
    """What decides a judge's verdicts. Its address, price and rate limit may be corrected."""
    settings = {
        key: value
        for key, value in judge.settings.items()
        if key not in ("cache", "cache_ttl", "requests_per_minute", "region")
    }
    return {"judge": [judge.name, settings, judge.table.instructions, PROMPT_VERSION]}


def _as_files(given: Sequence[GivenFile]) -> list[File]:
    return [
        File(file.path, "executable" if file.executable else "file", file.data) for file in given
    ]


def _limits(experiment: Experiment) -> Json:
    return experiment.limits.model_dump(exclude={"budget_usd"}, exclude_defaults=True)
