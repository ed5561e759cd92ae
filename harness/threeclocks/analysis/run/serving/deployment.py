"""How each arm was served, and the load on its server."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from threeclocks.analysis.results import Distribution, Result
from threeclocks.analysis.stats.intervals import distribution
from threeclocks.spans.names import MAIN_AGENT
from threeclocks.store.queries.records import RunData
from threeclocks.store.queries.run.servers import ServerSamples
from threeclocks.text import count

KEYS = ("weights", "precision", "hardware", "interconnect", "runtime", "context")


@dataclass(frozen=True, slots=True)
class Deployment(Result):
    """How one agent's model was served, by the experiment's word or the server's."""

    arm: str
    agent: str
    weights: str | None
    precision: str | None
    hardware: str | None
    interconnect: str | None
    runtime: str | None
    context: int | None
    from_server: tuple[str, ...]  # the keys that the server filled in


@dataclass(frozen=True, slots=True)
class ServerLoad(Result):
    """Samples of `metrics_url`, taken while the arm's trials ran."""

    arm: str
    agent: str
    concurrency: int
    samples: int
    failed_samples: int
    running_requests: Distribution
    queued_requests: Distribution
    kv_cache_share: Distribution
    gpu_memory_bytes: Distribution
    process_memory_bytes: Distribution


def label(arm: str, agent: str) -> str:
    """An arm's name for its main agent, and ARM.AGENT for a sub-agent."""
    return arm if agent == MAIN_AGENT else f"{arm}.{agent}"


def deployments(data: RunData) -> Iterator[Deployment]:
    """Each deployment of which anything is known. The experiment's word overrides the server's."""
    for (arm, agent), planned in _planned(data).items():
        reported: dict[str, Any] = {}
        for report in data.servers.reported:
            if (report.arm, report.agent) == (arm, agent):
                reported |= report.facts
        if known := {**reported, **planned}:
            from_server = tuple(key for key in KEYS if key in reported and key not in planned)
            facts: dict[str, Any] = {key: known.get(key) for key in KEYS}
            yield Deployment(arm, agent, **facts, from_server=from_server)


def server_load(data: RunData) -> Iterator[ServerLoad]:
    """The load on each server that was sampled."""
    for server in _samples_in_order(data):
        gauges = {name: distribution(values) for name, values in server.values.items()}
        yield ServerLoad(
            server.arm, server.agent, server.concurrency, server.samples, server.failed, **gauges
        )


def warnings(data: RunData) -> list[str]:
    """Where a server contradicted the experiment or itself, or could not be sampled."""
    return list(dict.fromkeys([*_contradictions(data), *_failed_samples(data)]))


def _contradictions(data: RunData) -> Iterator[str]:
    planned = _planned(data)
    first_reported: dict[tuple[str, str], str | int] = {}
    for report in data.servers.reported:
        name = label(report.arm, report.agent)
        for key, value in report.facts.items():
            if key in report.disputed:
                typed = planned.get((report.arm, report.agent), {}).get(key)
                yield (
                    f"{name}: deployment.{key} is {typed}, but its server said {value}. Correct "
                    "the experiment, or check which server it reaches."
                )
            first_value = first_reported.setdefault((name, key), value)
            if first_value != value:
                yield (
                    f"{name}: its server's {key} changed from {first_value} to {value} when the "
                    "run was resumed, so its trials are of two deployments."
                )


def _failed_samples(data: RunData) -> Iterator[str]:
    for server in _samples_in_order(data):
        if server.failed:
            yield (
                f"{label(server.arm, server.agent)}: {server.failed:,} of "
                f"{count(server.samples, 'sample')} from metrics_url failed "
                f"({server.commonest_error}). Check that address."
            )


def _planned(data: RunData) -> dict[tuple[str, str], Mapping[str, Any]]:
    """For each arm and agent, the experiment's `deployment` table."""
    return {
        (arm.name, agent): model.deployment
        for arm in data.run.conditions.arms
        for agent, model in arm.models.items()
    }


def _samples_in_order(data: RunData) -> list[ServerSamples]:
    """By concurrency, then as in the experiment's file."""
    position = {arm_and_agent: index for index, arm_and_agent in enumerate(_planned(data))}

    def order(server: ServerSamples) -> tuple[int, int]:
        return server.concurrency, position.get((server.arm, server.agent), len(position))

    return sorted(data.servers.samples, key=order)
