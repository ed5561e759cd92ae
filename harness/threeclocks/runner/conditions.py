"""Describing what a run was run under, as the JSON that `spans/conditions.py` reads back."""

import os
import platform
from collections.abc import Mapping
from importlib.metadata import version

import psutil

from threeclocks.runner.fingerprints import describe_external_agent, describe_model, describe_tricks
from threeclocks.sandbox.folder import fingerprint
from threeclocks.spans.names import MAIN_AGENT
from threeclocks.spec.experiment import Arm, Experiment
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json

_PACKAGES = ("threeclocks", "anthropic", "openai", "genai-prices", "duckdb", "opentelemetry-sdk")


def describe(
    experiment: Experiment, engine: Mapping[str, str | int], command: str | None, identity: Json
) -> Json:
    """The conditions of an experiment's run."""
    described: Json = {
        "tasks": [task.name for task in experiment.tasks],
        "repeats": experiment.repeats,
        "concurrency": experiment.concurrency,
        "attempts": experiment.attempts,
        "seed": experiment.seed,
        "sandbox": experiment.sandbox,
        "limits": experiment.limits.model_dump(),
        "arms": [_describe_arm(arm) for arm in experiment.arms],
        **describe_host(engine),
        "command": command,
        "source": experiment.source,
        "identity": identity,
    }
    if experiment.decide:
        described["decide"] = dict(experiment.decide)
    return described | describe_judge(experiment.judge)


def describe_judge(judge: Model | None) -> Json:
    """The key `judge`, if there is one."""
    return {"judge": _with_instructions(judge)} if judge else {}


def describe_host(engine: Mapping[str, str | int]) -> Json:
    """The keys `host` and `versions`."""
    host = {
        "name": platform.node(),
        "system": f"{platform.system()} {platform.release()}",
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "engine": dict(engine),
    }
    versions = {"python": platform.python_version()}
    versions |= {package: version(package) for package in _PACKAGES}
    return {"host": host, "versions": versions}


def _describe_arm(arm: Arm) -> Json:
    """An arm's main model, with each other agent and each trick under a key of its own."""
    described: Json = {"name": arm.name, **_with_instructions(arm.model)}
    for agent, model in arm.agents.items():
        if agent != MAIN_AGENT:
            described[agent] = _with_instructions(model)
    if arm.external_agent:
        described["agent"] = describe_external_agent(arm.external_agent)
    return described | describe_tricks(arm.tricks)


def _with_instructions(model: Model) -> Json:
    """A model's description, with a fingerprint in place of the words of its instructions."""
    described = describe_model(model)
    if instructions := model.table.instructions:
        described["instructions_fingerprint"] = fingerprint(instructions)
    return described
