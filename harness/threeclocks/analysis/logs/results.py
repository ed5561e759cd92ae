"""What `threeclocks logs` hands back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

from threeclocks.analysis.results import Distribution, Estimate, Result
from threeclocks.analysis.run.summary import Report


@dataclass(frozen=True, slots=True)
class GroupTime(Result):
    """The requests of one week, project, agent or model, or all of them."""

    name: str
    requests: int
    seconds: float  # clock 3, summed
    # They add up to `seconds`: model.PHASE, tools.KIND, sub-agents, retries, compaction, hooks and
    # agent, which is the agent's own time.
    parts: Mapping[str, float]
    person_s: float  # outside the clocks
    cost_usd: float | None
    unpriced_calls: int

    def seconds_in(self, part: str) -> float:
        """The time of a part, or of all those that begin with it, such as `tools`."""
        return sum(
            seconds for name, seconds in self.parts.items() if part in (name, name.split(".")[0])
        )


@dataclass(frozen=True, slots=True)
class ModelClocks(Result):
    """A model's calls. Its wait and speed are estimates, and are None if the calls show none."""

    model: str
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    call_s: Distribution
    wait_s: Estimate
    tokens_per_s: Estimate


@dataclass(frozen=True, slots=True)
class CommandTime(Result):
    """A command, an MCP server or a tool of the main agent."""

    command: str
    kind: str
    calls: int
    seconds: float


@dataclass(frozen=True, slots=True)
class SlowRequest(Result):
    trial_id: str
    day: date
    project: str
    arm: str
    seconds: float
    calls: int
    cost_usd: float | None
    unpriced_calls: int


@dataclass(frozen=True, slots=True)
class HistoryLever(Result):
    """A change, and what it would have saved on the requests of the report."""

    name: str  # fast-mode, other-provider, faster-tests, faster-command, cache, context or search
    title: str
    saves_s: float | None
    extra_cost_usd: float | None  # negative if it saves money
    usd_per_hour_saved: float | None  # where it costs more
    certainty: Literal["prediction", "ceiling"]  # a ceiling is the most that it could save
    basis: str
    check: str  # a command
    arm: str | None  # in the experiment that `check` writes
    model: str | None  # of that arm, as PROVIDER/MODEL
    base_model: str | None  # of the arm to compare it with


@dataclass(frozen=True, slots=True)
class LogsReport(Report):
    """The report of a run, and what logs add to it. Each trial is one request of a person."""

    first_day: date | None
    last_day: date | None
    total: GroupTime
    request_s: Distribution
    by_week: tuple[GroupTime, ...]
    by_project: tuple[GroupTime, ...]
    by_agent: tuple[GroupTime, ...]
    by_model: tuple[GroupTime, ...]  # the main agent's
    models: tuple[ModelClocks, ...]
    commands: tuple[CommandTime, ...]
    slowest_requests: tuple[SlowRequest, ...]
    levers: tuple[HistoryLever, ...]  # the one that saves the most time first
    experiment: str | None = None  # the file that was written
