"""The work for a request as spans, in the shape that the runner gives a trial."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from threeclocks.spans import messages, names
from threeclocks.spans.kinds import TOOL_KINDS, without_own_words
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span, Value
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs.conversations import RequestWork, SubAgentRun
from threeclocks.store.ingest.logs.steps import (
    Activity,
    LoggedCall,
    LoggedInterval,
    LoggedRequest,
    LoggedTool,
    ModelPace,
)
from threeclocks.store.ingest.otlp.trials import Price
from threeclocks.text import well_formed

_RANKS = {kind: rank for rank, kind in enumerate(TOOL_KINDS)}
# For each activity, the name of its span and its attributes.
_INTERVALS: dict[Activity, tuple[str, dict[str, Value]]] = {
    Activity.HOOK: (
        f"{Op.AGENT} {names.HOOKS_AGENT}",
        {names.AGENT: names.HOOKS_AGENT, names.EXTERNAL: True},
    ),
    Activity.COMPACTION: (
        f"{Op.AGENT} {names.COMPACT_AGENT}",
        {names.AGENT: names.COMPACT_AGENT, names.EXTERNAL: True},
    ),
    Activity.RETRY: (str(Op.BACKOFF), {names.REASON: "failed call"}),
    Activity.PERSON: (str(Op.HELD), {names.REASON: names.PERSON}),
    Activity.PAUSE: (str(Op.HELD), {names.REASON: names.PERSON, names.INFERRED: True}),
}


@dataclass(frozen=True, slots=True)
class SpanSettings:
    """What turning steps into spans needs besides the steps."""

    paces: Mapping[str, ModelPace]
    price: Price
    content: bool  # whether prompts, replies, outputs and arguments are kept


def main_model(work: RequestWork) -> str | None:
    """The model that answered most of the main agent's calls."""
    calls = [step for step in work.request.steps if type(step) is LoggedCall] or work.calls()
    models = Counter(call.model for call in calls)
    return max(models, key=lambda model: models[model], default=work.thread_model)


def trial_spans(
    work: RequestWork,
    trace_id: str,
    inherited: Mapping[str, Value],
    root_attributes: Mapping[str, Value],
    settings: SpanSettings,
) -> list[Span]:
    """The spans of a request's trial, the root first. `inherited` goes on all of them."""
    request = work.request
    has_own_calls = any(type(step) is LoggedCall for step in request.steps)
    end_ns = request.end_ns if has_own_calls else max(part.end_ns for part in work.requests)
    root_id, attempt_id, agent_id = (digest(f"{trace_id} {name}") for name in ("1", "2", "3"))
    of_attempt = {**inherited, names.ATTEMPT: 1}
    of_agent = {**of_attempt, names.AGENT: names.MAIN_AGENT, names.EXTERNAL: True}
    if request.text:
        of_agent[names.INPUT_MESSAGES] = messages.input_messages(well_formed(request.text))
    times = request.start_ns, end_ns
    agent = Span(trace_id, agent_id, attempt_id, f"{Op.AGENT} {names.MAIN_AGENT}", *times, of_agent)
    writer = StepSpans(agent, of_attempt, settings)
    writer.add(work)
    of_root = {**inherited, **root_attributes, names.INGEST_ISSUES: json.dumps(writer.issues)}
    return [
        Span(trace_id, root_id, None, str(Op.TRIAL), *times, of_root),
        Span(trace_id, attempt_id, root_id, str(Op.ATTEMPT), *times, of_attempt),
        agent,
        *writer.spans,
    ]


class StepSpans:
    """Makes the spans that lie under a main agent's."""

    def __init__(self, main: Span, inherited: Mapping[str, Value], settings: SpanSettings) -> None:
        self.spans: list[Span] = []
        self.issues: Counter[str] = Counter()
        self._main, self._inherited, self._settings = main, inherited, settings
        self._provider = ""
        self._calls = 0
        self._delegating: list[tuple[LoggedTool, Span]] = []
        self._starting_calls: dict[str, dict[str, Value]] = {}  # attributes, by sub-agent's id

    def add(self, work: RequestWork) -> None:
        self._provider = work.source.provider
        self._add_steps(work.request, self._main, names.MAIN_AGENT)
        for run in work.sub_agents:
            self._add_steps(run.request, self._sub_agent(run), run.thread.sub_agent_name)
        started = {tool.sub_agent_id for tool, _ in self._delegating}
        if missing := started - {run.thread.sub_agent_id for run in work.sub_agents}:
            self.issues[IngestIssue.MISSING_SUB_AGENT] += len(missing)
        # The call that started it stands for its unknown cost, so that each sum is a lower bound.
        for sub_agent_id, attributes in self._starting_calls.items():
            if sub_agent_id in missing:
                attributes[names.COST_IS_PARTIAL] = True
        self._delegating.clear()
        self._starting_calls.clear()

    def _sub_agent(self, run: SubAgentRun) -> Span:
        """The sub-agent's span: in the tool that waited for it, or else in the background."""
        start_ns, end_ns = run.request.start_ns, run.request.end_ns
        agent = run.thread.sub_agent_name
        waiting = (
            span
            for tool, span in self._delegating
            if tool.sub_agent_id == run.thread.sub_agent_id
            and span.start_ns < end_ns <= span.end_ns
            and span.start_ns - 10**9 <= start_ns
        )
        attributes = {**self._inherited, names.AGENT: agent, names.EXTERNAL: True}
        if (parent := next(waiting, None)) is None:
            parent = self._main
            attributes[names.BACKGROUND] = True
        span_id = digest(f"{run.thread.sub_agent_id} {run.request.key}")
        name = f"{Op.AGENT} {agent}"
        span = Span(parent.trace_id, span_id, parent.span_id, name, start_ns, end_ns, attributes)
        self.spans.append(span)
        return span

    def _add_steps(self, request: LoggedRequest, agent_span: Span, agent: str) -> None:
        inherited = {**self._inherited, names.AGENT: agent}
        trace_id, last_tool = agent_span.trace_id, None
        for step in sorted(request.steps, key=lambda step: step.start_ns):
            parent, attributes = agent_span, inherited.copy()
            if isinstance(step, LoggedCall):
                name = self._call(step, attributes)
            elif isinstance(step, LoggedTool):
                name = self._tool(step, attributes)
            else:
                name = self._interval(step, attributes)
                if step.activity == Activity.HOOK and last_tool and step.end_ns <= last_tool.end_ns:
                    parent = last_tool
            span_id = digest(step.key)
            span = Span(
                trace_id, span_id, parent.span_id, name, step.start_ns, step.end_ns, attributes
            )
            self.spans.append(span)
            if isinstance(step, LoggedCall):
                self._add_cost(step, span, attributes)
                for tool in step.tools:
                    if tool.sub_agent_id:
                        self._starting_calls[tool.sub_agent_id] = attributes
            elif isinstance(step, LoggedTool):
                last_tool = span
                if step.sub_agent_id:
                    self._delegating.append((step, span))

    def _call(self, call: LoggedCall, attributes: dict[str, Value]) -> str:
        self._calls += 1
        wait_s = self._wait_s(call)
        kinds = (tool.kind for tool in call.tools)
        known: dict[str, Any] = {
            names.AGENT: call.agent,
            names.SEQ: self._calls,
            names.OK: True,
            names.PROVIDER: self._provider,
            names.MODEL: call.model,
            names.INPUT_TOKENS: call.input_tokens,
            names.CACHE_READ_TOKENS: call.cache_read_tokens,
            names.CACHE_WRITE_TOKENS: call.cache_write_tokens,
            names.CACHE_WRITE_1H_TOKENS: call.cache_write_1h_tokens,
            names.OUTPUT_TOKENS: call.output_tokens,
            names.REASONING_TOKENS: call.reasoning_tokens,
            names.SPEED: call.speed,
            names.SERVICE_TIER: call.service_tier,
            names.TOOL_KIND: min(kinds, key=_RANKS.__getitem__, default=None),
            names.ESTIMATED_WAIT_S: wait_s,
            names.UNSPLIT: True if wait_s is None else None,
        }
        for key, value in known.items():
            if value is not None:
                attributes[key] = value
        if self._settings.content:
            attributes[names.OUTPUT_MESSAGES] = _reply(call)
        return f"{Op.CHAT} {call.model}" if call.model else str(Op.CHAT)

    def _wait_s(self, call: LoggedCall) -> float | None:
        """How much of the call was waiting. A slow call is taken to have waited for longer."""
        pace = self._settings.paces.get(call.pace_key)
        if pace is None or call.output_tokens is None or call.is_lower_bound:
            return None
        self.issues[IngestIssue.ESTIMATED_WAIT] += 1
        seconds, usual_s = (call.end_ns - call.start_ns) / 1e9, pace.seconds(call.output_tokens)
        generation_s = call.output_tokens / pace.tokens_per_s
        if seconds < usual_s:
            generation_s *= seconds / usual_s
        return round(seconds - generation_s, 6)

    def _add_cost(self, call: LoggedCall, span: Span, attributes: dict[str, Value]) -> None:
        if (cost_usd := self._settings.price(span)) is not None:
            attributes[names.COST_USD] = cost_usd
            self.issues[IngestIssue.LIST_PRICE] += 1
        if call.is_lower_bound:
            attributes[names.COST_IS_PARTIAL] = True
            self.issues[IngestIssue.PLACEHOLDER] += 1

    def _tool(self, tool: LoggedTool, attributes: dict[str, Value]) -> str:
        attributes[names.TOOL], attributes[names.TOOL_KIND] = tool.name, tool.kind
        attributes[names.TOOL_CALL_ID] = tool.call_id
        if command := tool.command:
            is_private = not self._settings.content and tool.kind != "mcp"
            command = without_own_words(command) if is_private else command
            attributes[names.TOOL_COMMAND] = well_formed(command)
        if tool.error:
            attributes[names.ERROR_TYPE] = tool.error
        if tool.arguments is not None:
            attributes[names.TOOL_ARGUMENTS] = well_formed(tool.arguments)
        if tool.result is not None:
            attributes[names.TOOL_RESULT] = well_formed(tool.result)
        return f"{Op.TOOL} {tool.name}"

    def _interval(self, interval: LoggedInterval, attributes: dict[str, Value]) -> str:
        name, of_activity = _INTERVALS[interval.activity]
        attributes.update(of_activity)
        if interval.activity == Activity.PAUSE:
            self.issues[IngestIssue.PAUSE] += 1
        return name


def _reply(call: LoggedCall) -> str:
    parts: list[dict[str, str | None]] = [{"type": "text", "content": call.text}]
    for tool in call.tools:
        parts.append(
            {
                "type": "tool_call",
                "id": tool.call_id,
                "name": tool.name,
                "arguments": tool.arguments,
            }
        )
    return well_formed(json.dumps([{"role": "assistant", "parts": parts}], ensure_ascii=False))
