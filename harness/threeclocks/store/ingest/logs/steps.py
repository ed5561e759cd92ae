"""What a log says happened, in the same terms for every agent.

A `key` names a thing wherever it is copied to, as by a fork, so that it counts once.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from threeclocks.spans.names import SUB_AGENT

FAST_SUFFIX = " (fast)"


@dataclass(slots=True)
class LoggedCall:
    """A call of a model, from the last input before it to its last block."""

    key: str
    start_ns: int
    end_ns: int
    model: str | None
    input_tokens: int | None = None  # with the cache's reads and writes
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    output_tokens: int | None = None  # with the reasoning
    reasoning_tokens: int | None = None
    is_lower_bound: bool = False  # the log lacks its final counts
    speed: str | None = None
    service_tier: str | None = None
    agent: str | None = None  # if it is not its thread's
    tools: list["LoggedTool"] = field(default_factory=list)  # that it asked for
    text: str = ""

    @property
    def pace_key(self) -> str:
        return pace_key(self.model, self.speed, self.service_tier)


def pace_key(model: str | None, speed: str | None, service_tier: str | None) -> str:
    """The name under which calls share a pace. A fast mode has its own."""
    is_fast = speed == "fast" or service_tier in ("fast", "priority")
    return f"{model or 'unknown'}{FAST_SUFFIX if is_fast else ''}"


@dataclass(slots=True)
class LoggedTool:
    """A call of a tool, from the block that asked for it to its result."""

    key: str
    start_ns: int
    end_ns: int
    name: str
    kind: str
    command: str | None
    call_id: str
    error: str | None = None
    ran_s: float | None = None  # where the log says how long it really ran
    timeout_s: float | None = None
    may_need_approval: bool = True
    waits_for_person: bool = False  # a question to the person, or a call that they refused
    sub_agent_id: str | None = None  # of the thread that it started
    arguments: str | None = None
    result: str | None = None


class Activity(StrEnum):
    """What else an agent spends time on."""

    HOOK = "hook"
    COMPACTION = "compaction"
    RETRY = "retry"
    PERSON = "person"
    PAUSE = "pause"  # probably a wait for approval, or a machine that slept


@dataclass(slots=True)
class LoggedInterval:
    key: str
    start_ns: int
    end_ns: int
    activity: Activity


LoggedStep = LoggedCall | LoggedTool | LoggedInterval


@dataclass(slots=True)
class LoggedRequest:
    """A message to an agent, and all that the agent did about it."""

    key: str
    start_ns: int
    folder: str | None  # where the agent worked
    text: str = ""
    steps: list[LoggedStep] = field(default_factory=list)

    @property
    def end_ns(self) -> int:
        return max((step.end_ns for step in self.steps), default=self.start_ns)


@dataclass(slots=True)
class LoggedThread:
    """The requests to one agent: a person's to the main one, or an agent's to a sub-agent."""

    requests: list[LoggedRequest]
    sub_agent_id: str | None = None
    sub_agent_name: str = SUB_AGENT


@dataclass(frozen=True, slots=True)
class ModelPace:
    """How long a model usually takes to begin a reply, and how fast it then writes."""

    wait_s: float
    tokens_per_s: float

    def seconds(self, output_tokens: int) -> float:
        return self.wait_s + output_tokens / self.tokens_per_s


def with_steps(
    requests: Iterable[LoggedRequest], steps: Iterable[LoggedStep], folder: str | None
) -> list[LoggedRequest]:
    """The requests in order, each with the steps that began after it and before the next.

    Steps that come before any request, as in a log that lacks its start, get one of their own.
    """
    ordered = sorted(requests, key=lambda request: request.start_ns)
    in_order = sorted(steps, key=lambda step: step.start_ns)
    first_call = next((step for step in in_order if isinstance(step, LoggedCall)), None)
    if first_call and not (ordered and ordered[0].start_ns <= first_call.start_ns):
        ordered.insert(0, LoggedRequest(first_call.key, first_call.start_ns, folder))
    starts_ns = [request.start_ns for request in ordered]
    for step in in_order:
        if position := bisect_right(starts_ns, step.start_ns):
            ordered[position - 1].steps.append(step)
    return ordered
