"""Telling a wait for the person, or a machine that slept, from slow work.

A log has only the start and the end of a step. A step that took longer than it could have keeps its
usual time, and the rest becomes a pause, which lies outside the clocks.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from threeclocks.store.ingest.logs.conversations import RequestWork
from threeclocks.store.ingest.logs.steps import (
    Activity,
    LoggedCall,
    LoggedInterval,
    LoggedRequest,
    LoggedStep,
    LoggedTool,
    ModelPace,
)

# The longest that a tool is believed to have run, in seconds.
_FILE_TOOL_S = 5  # the agent's own tools that read or edit a file
_QUICK_COMMAND_S = {"read": 10, "edit": 10, "search": 30, "vcs": 30}
_COMMAND_S = 120  # Claude Code's timeout, unless the call or a setting gives another
_LONG_COMMAND_S = 600  # and the longest that it allows
_SUB_AGENT_S = 7200
_UNSEEN_SUB_AGENT_S = 1800  # one whose log is missing, and which may have waited for approval
_TIMEOUT_SLACK_S = 15

_LONG_KINDS = ("test", "build", "install", "sleep")
_WITH_HOOKS = ("git commit", "git push")
_ENOUGH_CALLS = 5  # to know a command's usual time
_TIMES_USUAL = 3
_APPROVAL_S = 3  # beyond the time that a tool itself reports
_ASLEEP_S = 30  # with nothing running
_STALLED_CALL_S, _SLOWEST_TOKENS_PER_S = 300, 10
_LONGEST_UNCOUNTED_S = 1800  # of a call without its final count, a compaction or a retry
_ANY_PACE = ModelPace(wait_s=2, tokens_per_s=50)


class ToolTimes:
    """How long each command or tool has taken in the user's history."""

    def __init__(self, stored: Mapping[str, Sequence[float]]) -> None:
        self._seconds = defaultdict(list, {name: list(times) for name, times in stored.items()})
        self._medians: dict[tuple[str, float], float] = {}

    def add(self, tools: Iterable[LoggedTool]) -> None:
        for tool in tools:
            self._seconds[tool.command or tool.name].append(_seconds(tool))
        self._medians.clear()

    def calls(self, tool: LoggedTool) -> int:
        return len(self._seconds[tool.command or tool.name])

    def usual_s(self, tool: LoggedTool, most_s: float = float("inf")) -> float:
        """The median of the calls like `tool` that took at most `most_s`. 0 if there is none."""
        key = tool.command or tool.name, most_s
        if key not in self._medians:
            times = [seconds for seconds in self._seconds[key[0]] if seconds <= most_s]
            self._medians[key] = median(times) if times else 0
        return self._medians[key]


def set_pauses_apart(work: RequestWork, times: ToolTimes, paces: Mapping[str, ModelPace]) -> None:
    """Shortens the steps that hold a pause, and adds an interval for each pause."""
    seen_sub_agents = {run.thread.sub_agent_id for run in work.sub_agents}
    for request in work.requests:
        pauses = []
        for step in request.steps:
            if type(step) is LoggedTool:
                if step.sub_agent_id in seen_sub_agents:  # its own log shows its pauses
                    continue
                kept_s = _tool_s(step, times)
            elif type(step) is LoggedCall:
                kept_s = _call_s(step, paces)
            else:
                kept_s = 0 if _seconds(step) > _LONGEST_UNCOUNTED_S else None
            if kept_s is None:
                continue
            until_ns = step.end_ns - round(kept_s * 1e9)
            if until_ns > step.start_ns:
                is_known = type(step) is LoggedTool and step.waits_for_person
                activity = Activity.PERSON if is_known else Activity.PAUSE
                pauses.append(
                    LoggedInterval(f"{step.key} pause", step.start_ns, until_ns, activity)
                )
                step.start_ns = until_ns
        request.steps += pauses
    for run in work.sub_agents:
        run.request.steps += _idle_times(run.request, ())
    work.request.steps += _idle_times(work.request, work.requests[1:])


def _seconds(step: LoggedStep) -> float:
    return (step.end_ns - step.start_ns) / 1e9


def _tool_s(tool: LoggedTool, times: ToolTimes) -> float | None:
    """The time that the tool keeps, or None if it keeps it all."""
    if tool.waits_for_person:
        return 0
    seconds = _seconds(tool)
    if seconds <= _APPROVAL_S:
        return None
    if tool.ran_s is not None:
        unexplained_s = _APPROVAL_S if tool.may_need_approval else _ASLEEP_S
        return tool.ran_s if seconds - tool.ran_s > unexplained_s else None
    most_s = _longest_s(tool, times)
    return times.usual_s(tool, most_s) if seconds > most_s else None


def _longest_s(tool: LoggedTool, times: ToolTimes) -> float:
    if tool.may_need_approval and tool.command not in _WITH_HOOKS:
        if tool.command is None and tool.kind in ("read", "edit"):
            return _FILE_TOOL_S
        if tool.kind in _QUICK_COMMAND_S:
            return _QUICK_COMMAND_S[tool.kind]
    if tool.timeout_s is not None:
        return tool.timeout_s + _TIMEOUT_SLACK_S
    if tool.kind == "agent":
        return _UNSEEN_SUB_AGENT_S if tool.sub_agent_id and tool.may_need_approval else _SUB_AGENT_S
    most_s = _COMMAND_S + _TIMEOUT_SLACK_S
    if not tool.may_need_approval or (
        tool.kind in _LONG_KINDS and times.calls(tool) < _ENOUGH_CALLS
    ):
        most_s = _LONG_COMMAND_S + _TIMEOUT_SLACK_S
    if times.calls(tool) >= _ENOUGH_CALLS:
        return max(most_s, _TIMES_USUAL * times.usual_s(tool))
    return most_s


def _call_s(call: LoggedCall, paces: Mapping[str, ModelPace]) -> float | None:
    """The time that the call keeps, or None if it keeps it all."""
    tokens = call.output_tokens or 0
    most_s = _STALLED_CALL_S + tokens / _SLOWEST_TOKENS_PER_S
    if call.is_lower_bound or call.output_tokens is None:
        most_s = max(most_s, _LONGEST_UNCOUNTED_S)
    return paces.get(call.pace_key, _ANY_PACE).seconds(tokens) if _seconds(call) > most_s else None


def _idle_times(request: LoggedRequest, beside: Sequence[LoggedRequest]) -> list[LoggedInterval]:
    """The long stretches of a request in which nothing ran, neither in it nor `beside` it."""
    busy = sorted((item.start_ns, item.end_ns) for item in (*request.steps, *beside))
    idle, reached_ns = [], request.start_ns
    for start_ns, end_ns in busy:
        if start_ns - reached_ns > _ASLEEP_S * 10**9:
            key = f"{request.key} idle {reached_ns}"
            idle.append(LoggedInterval(key, reached_ns, start_ns, Activity.PAUSE))
        reached_ns = max(reached_ns, end_ns)
    return idle
