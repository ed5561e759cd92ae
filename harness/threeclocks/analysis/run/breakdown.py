"""Where an arm's time goes, and the largest lever that its trials show."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from threeclocks.analysis import units
from threeclocks.analysis.results import Result
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.spans.names import MAIN_AGENT, Phase
from threeclocks.store.queries.run.arm_sums import AgentRow, ArmSums, TimeRow

_NO_HITS = 0.05  # a cache that serves a smaller share of the input is taken not to work
_CACHEABLE_TOKENS = 4096  # providers cache no shorter prompt
_WORTH_NAMING = 0.1  # of the task's time
OUR_PHASES = (Phase.VERIFICATION, Phase.HARNESS)  # threeclocks' own time, and no user's lever
_PHASE_LEVERS = {
    Phase.SETUP: "starting the sandbox",
    Phase.WAIT: "the wait for first tokens",
    Phase.THINKING: "thinking",
    Phase.GENERATION: "generation",
    Phase.UNSPLIT: "the time that cannot be split",
    Phase.TESTS: "the acceptance tests",
    Phase.RETRY: "failed calls and back-off",
    Phase.AGENT: "the agent's own start-up and idle time",
}


@dataclass(frozen=True, slots=True)
class AgentShare(Result):
    """One agent's part of an arm's work, as means for a trial.

    Its context is the input of its first call, and of its largest.
    """

    agent: str
    used_share: float  # of the trials
    calls: float
    critical_s: float
    input_tokens: float | None
    output_tokens: float | None
    first_context_tokens: float | None
    peak_context_tokens: float | None
    cost_usd: float | None  # None where any of its calls has no price of its own


@dataclass(frozen=True, slots=True)
class CommandShare(Result):
    """One of the shell commands that took an arm the most time."""

    command: str
    kind: str
    calls: int
    mean_s: float  # for a trial


@dataclass(frozen=True, slots=True)
class SlowCall(Result):
    """One of an arm's slowest calls of a model or a tool."""

    trial_id: str
    task: str
    what: str
    seconds: float


@dataclass(frozen=True, slots=True)
class Lever(Result):
    """The one change that could save an arm the most time."""

    name: str  # a phase, tools.KIND, rework or cache
    seconds: float  # the most that it could save in a trial
    sentence: str


@dataclass(frozen=True, slots=True)
class Breakdown(Result):
    """Where an arm's time goes. Seconds are on the critical path, as means for a trial."""

    arm: str
    concurrency: int
    most_saved_share: Mapping[str, float]  # of the task's time, by any speed-up of each phase
    tool_kinds: Mapping[str, float]
    rework_s: float | None  # attempts after the first
    rework_usd: float | None
    agents: tuple[AgentShare, ...]
    commands: tuple[CommandShare, ...]
    slowest: tuple[SlowCall, ...]
    lever: Lever | None


def breakdown(arm: ArmSummary, sums: ArmSums) -> Breakdown:
    """An arm's time by phase, kind of tool, agent and attempt."""
    if not arm.trials or not arm.mean_task_s:
        return Breakdown(arm.arm, arm.concurrency, {}, {}, None, None, (), (), (), None)

    def mean_seconds_by(key: Callable[[TimeRow], str | None]) -> dict[str, float]:
        """The largest first."""
        means: defaultdict[str, float] = defaultdict(float)
        for row in sums.time:
            if name := key(row):
                means[name] += row.seconds / arm.trials
        return dict(sorted(means.items(), key=lambda item: -item[1]))

    phases_s = mean_seconds_by(lambda row: row.phase)
    tool_kinds_s = mean_seconds_by(lambda row: row.kind)
    agents_s = mean_seconds_by(lambda row: row.agent)
    agents = sorted(sums.agents, key=lambda row: row.agent != MAIN_AGENT)  # the main one first
    rework_s = sum(row.seconds for row in sums.time if row.is_rework) / arm.trials
    rework_usd = None
    if not any(row.calls_without_own_cost for row in agents):
        rework_usd = sum(row.rework_usd for row in agents) / arm.trials

    lever = _largest_lever(arm, phases_s, tool_kinds_s, rework_s)
    if agents:
        lever = _cache_lever(arm, agents[0], phases_s.get(Phase.WAIT, 0), lever) or lever
    return Breakdown(
        arm=arm.arm,
        concurrency=arm.concurrency,
        most_saved_share={phase: seconds / arm.mean_task_s for phase, seconds in phases_s.items()},
        tool_kinds=tool_kinds_s,
        rework_s=rework_s,
        rework_usd=rework_usd,
        agents=tuple(_agent_share(row, agents_s.get(row.agent, 0), arm.trials) for row in agents),
        commands=tuple(
            CommandShare(row.command, row.kind, row.calls, mean_s=row.seconds / arm.trials)
            for row in sums.commands
        ),
        slowest=tuple(
            SlowCall(row.trial_id, row.task, row.what, row.seconds) for row in sums.slowest
        ),
        lever=lever if lever.seconds else None,
    )


def _agent_share(row: AgentRow, critical_s: float, trials: int) -> AgentShare:
    return AgentShare(
        agent=row.agent,
        used_share=row.trials / trials,
        calls=row.calls / trials,
        critical_s=critical_s,
        input_tokens=None if row.input_tokens is None else row.input_tokens / trials,
        output_tokens=None if row.output_tokens is None else row.output_tokens / trials,
        first_context_tokens=row.first_context_tokens,
        peak_context_tokens=row.peak_context_tokens,
        cost_usd=None if row.calls_without_own_cost else row.priced_usd / trials,
    )


def _largest_lever(
    arm: ArmSummary,
    phases_s: Mapping[str, float],
    tool_kinds_s: Mapping[str, float],
    rework_s: float,
) -> Lever:
    """The phase, kind of tool or rework that takes the most time."""
    descriptions = dict(_PHASE_LEVERS)
    if arm.unstreamed_calls:
        descriptions[Phase.WAIT] = "the wait for replies"
    levers = [
        _lever(arm, phase, description, phases_s.get(phase, 0))
        for phase, description in descriptions.items()
    ]
    for kind, seconds in tool_kinds_s.items():
        levers.append(_lever(arm, f"tools.{kind}", f"its {kind} tools", seconds))
    levers.append(_lever(arm, "rework", "passing at the first attempt", rework_s))
    return max(levers, key=lambda lever: lever.seconds)


def _cache_lever(arm: ArmSummary, main: AgentRow, wait_s: float, largest: Lever) -> Lever | None:
    """A prompt cache that never hits, if that is better advice than the `largest` lever."""
    hit_share = arm.waits.cache_hit_share
    repeated_tokens = (main.repeated_tokens or 0) / arm.trials
    if hit_share is None or hit_share >= _NO_HITS or repeated_tokens < _CACHEABLE_TOKENS:
        return None
    description = (
        f"a prompt cache that never hits, though a trial resends {repeated_tokens:,.0f} tokens"
    )
    growth = arm.waits.per_1k_uncached_s
    if growth.value is not None and growth.low is not None and growth.low > 0:
        # A cause that can be fixed is worth more than the phase that it shows in, so half will do.
        saved_s = min(growth.value * repeated_tokens / 1000, wait_s)
        if saved_s >= max(_WORTH_NAMING * (arm.mean_task_s or 0), largest.seconds / 2):
            return _lever(arm, "cache", description, saved_s, bound="about")
    elif largest.name == Phase.WAIT:
        return _lever(arm, "cache", description, wait_s)
    return None


def _lever(
    arm: ArmSummary, name: str, description: str, seconds: float, bound: str = "at most"
) -> Lever:
    assert arm.mean_task_s
    saving = f"{units.seconds(seconds)} of {units.seconds(arm.mean_task_s)}"
    share = units.percent(seconds / arm.mean_task_s)
    return Lever(name, seconds, f"{description}: {bound} {saving} ({share})")
