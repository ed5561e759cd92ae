"""A tree of someone else's steps as a trial, in the shape that the runner gives one."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.names import MAIN_AGENT, Op
from threeclocks.spans.span import Span, Value
from threeclocks.store.ingest.ids import derived_id
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.otlp import claude_code, conventions
from threeclocks.store.ingest.otlp.conventions import EMBEDDINGS, embeds, word
from threeclocks.store.ingest.otlp.parsing import RawSpan, with_known
from threeclocks.store.ingest.otlp.tree import TraceStep, TraceTree, tree_of

Price = Callable[[Span], float | None]

_SLACK_NS = 5_000_000  # JavaScript's SDK starts a span on a whole millisecond
_NAME_CHARS = 100
# Python 3.11 is slow to look up an enum's member, and these are needed for each span.
_AGENT, _CHAT, _TOOL = Op.AGENT, Op.CHAT, Op.TOOL


@dataclass(frozen=True, slots=True)
class IngestedTrial:
    """A trial whose spans still lack their run, id, arm and repeat."""

    spans: list[Span]  # the root first
    arm: str
    task: str
    model: str | None
    issues: Counter[str]  # how often each IngestIssue was met

    @property
    def trace_id(self) -> str:
        return self.spans[0].trace_id


class _Converted(NamedTuple):
    """One of our spans, with the span of the trace that it was made from."""

    span: Span
    raw: RawSpan
    is_call: bool


class _Ancestry(NamedTuple):
    """Where a step is met on the way down."""

    parents: tuple[Span, ...]  # the main agent's span first
    agent: str
    is_delegated: bool  # an agent that is met here is a sub-agent


def trial_of(trace: Sequence[RawSpan], price: Price) -> IngestedTrial:
    """Someone else's trace as a trial. `price` gives the cost of a call."""
    issues: Counter[str] = Counter()
    tree = tree_of(trace, issues)
    root, attempt, main_agent = _outer_spans(tree)
    steps = list(_converted(tree, main_agent, issues))
    steps.sort(key=lambda step: (step.span.start_ns, step.span.span_id))
    calls = [step for step in steps if step.is_call]
    main_calls = [call for call in calls if call.span.attributes[names.AGENT] == MAIN_AGENT]

    inner_spans = [attempt, with_known(main_agent, _prompt(tree, main_calls))]
    inner_spans += [step.span for step in steps if not step.is_call]
    for seq, call in enumerate(calls, 1):
        inner_spans += _timed_and_priced(call.span, seq, call.raw, price, issues)

    model = _commonest_model(main_calls)
    service = calls[0].raw.service if calls else trace[0].service
    arm, task = _arm_name(service, model if main_calls else "side calls"), _task(tree)
    root_attributes = {
        names.SOURCE_SPANS: len(trace),
        names.INGEST_ISSUES: json.dumps(+issues),  # the + drops counts of 0
        names.TASK: task,
        names.CONCURRENCY: 1,
    }
    spans = [with_known(root, root_attributes), *inner_spans]
    return IngestedTrial(spans, arm, task, model, issues)


def _prompt(tree: TraceTree, main_calls: Sequence[_Converted]) -> dict[str, Value | None]:
    """The prompt of the main agent's first call, with any gap filled from the outermost step."""
    prompt = conventions.prompt_of(tree.steps[0].span) if tree.steps else {}
    if main_calls:
        prompt |= conventions.prompt_of(main_calls[0].raw)
    return prompt


def _commonest_model(calls: Sequence[_Converted]) -> str | None:
    models = [call.span.attributes.get(names.MODEL) for call in calls]
    counts = Counter(str(model) for model in models if model)
    return max(counts, key=lambda model: counts[model], default=None)


def _arm_name(service: str | None, model: str | None) -> str:
    parts = []
    if service and not service.startswith("unknown_service"):
        parts.append(service[:_NAME_CHARS])
    if model:
        parts.append(model[:_NAME_CHARS])
    return "/".join(parts) or "agent"


def _outer_spans(tree: TraceTree) -> list[Span]:
    """The trial, its attempt and its main agent."""
    # An agent that a request handler only started outlives that handler's span.
    outermost = [*tree.tops, *(step.span for step in tree.steps)]
    start_ns = min(span.start_ns for span in outermost)
    end_ns = max(span.end_ns for span in outermost)
    trace_id, parent, spans = outermost[0].trace_id, None, []
    main: dict[str, Value] = {names.AGENT: MAIN_AGENT, names.EXTERNAL: True}
    for name, attributes in (
        (str(Op.TRIAL), {}),
        (str(Op.ATTEMPT), {names.ATTEMPT: 1}),
        (f"{Op.AGENT} {MAIN_AGENT}", main | {names.ATTEMPT: 1}),
    ):
        span_id = derived_id(trace_id, name)
        spans.append(Span(trace_id, span_id, parent, name, start_ns, end_ns, attributes))
        parent = span_id
    return spans


def _task(tree: TraceTree) -> str:
    agents = [step.span for step in tree.steps if step.operation == Op.AGENT]
    named = word(agents[0], names.TASK, names.AGENT) if agents else None
    return (named or tree.tops[0].name.strip() or "trace")[:_NAME_CHARS]


def _converted(tree: TraceTree, main: Span, issues: Counter[str]) -> Iterator[_Converted]:
    """Our span for each step, under the main agent's."""
    outermost = _Ancestry((main,), MAIN_AGENT, False)
    pending = [(step, outermost) for step in tree.steps]
    while pending:
        step, ancestry = pending.pop()
        if step.operation == _AGENT and not ancestry.is_delegated:
            # The agents that the user waits for, one after another, are together the main one.
            makes_calls = any(child.operation == _CHAT for child in step.below)
            inside = ancestry._replace(is_delegated=makes_calls)
            pending += [(child, inside) for child in step.below]
            continue
        span, parents = _fitted(_span(step, ancestry), ancestry.parents, issues)
        yield _Converted(span, step.span, step.operation == _CHAT)
        if step.below:
            inside = _Ancestry((*parents, span), str(span.attributes[names.AGENT]), True)
            pending += [(child, inside) for child in step.below]


def _span(step: TraceStep, ancestry: _Ancestry) -> Span:
    raw, agent, parent = step.span, ancestry.agent, ancestry.parents[-1]
    attributes: Mapping[str, Value | None]
    subject: Value | None = None
    # What works inside a tool, and does not say who it is, goes by the tool's name.
    enclosing_tool = parent.attributes.get(names.TOOL)
    if step.operation == _CHAT:
        attributes = conventions.of_call(raw)
        subject = attributes[names.MODEL]
        if embeds(raw):
            agent = EMBEDDINGS
        elif other := word(raw, claude_code.SIDE_AGENT) or enclosing_tool:
            agent = _not_main(str(other))
    elif step.operation == _TOOL:
        attributes = conventions.of_tool_call(raw)
        subject = attributes[names.TOOL]
    elif step.operation == _AGENT:
        attributes = {names.EXTERNAL: True}
        agent = subject = _not_main(word(raw, names.AGENT) or str(enclosing_tool or "sub-agent"))
    else:
        attributes = {names.REASON: word(raw, names.REASON)}
    name = f"{step.operation} {subject or ''}".strip()
    known = {key: value for key, value in attributes.items() if value is not None}
    known[names.AGENT], known[names.ATTEMPT] = agent, 1
    return Span(raw.trace_id, raw.span_id, parent.span_id, name, raw.start_ns, raw.end_ns, known)


def _not_main(agent: str) -> str:
    return f"{agent} (inner)" if agent == MAIN_AGENT else agent


def _fitted(
    span: Span, parents: tuple[Span, ...], issues: Counter[str]
) -> tuple[Span, tuple[Span, ...]]:
    """The span under the nearest of `parents` that it lies in, and its parents from there up.

    Work that was left in the background outlives its own parent.
    """
    if parents[-1].start_ns <= span.start_ns and span.end_ns <= parents[-1].end_ns:
        return span, parents
    for depth in range(len(parents), 0, -1):
        parent = parents[depth - 1]
        if max(parent.start_ns - span.start_ns, span.end_ns - parent.end_ns) <= _SLACK_NS:
            if depth < len(parents):
                issues[IngestIssue.OUTSIDE] += 1
            start_ns = min(max(span.start_ns, parent.start_ns), parent.end_ns)
            end_ns = max(min(span.end_ns, parent.end_ns), start_ns)
            span = replace(span, parent_span_id=parent.span_id, start_ns=start_ns, end_ns=end_ns)
            return span, parents[:depth]
    issues[IngestIssue.OUTSIDE] += 1
    return replace(span, parent_span_id=parents[0].span_id), parents[:1]


def _timed_and_priced(
    call: Span, seq: int, raw: RawSpan, price: Price, issues: Counter[str]
) -> Iterator[Span]:
    """The call with its place, cost and clocks, then its wait and generation if those are known."""
    known = call.attributes
    added: dict[str, Value | None] = {names.SEQ: seq}
    if names.COST_USD not in known and (cost_usd := price(call)) is not None:
        issues[IngestIssue.LIST_PRICE] += 1
        partial = None if known[names.OK] else True
        added |= {names.COST_USD: cost_usd, names.COST_IS_PARTIAL: partial}
    call = with_known(call, added)
    if not isinstance(ttft_s := known.get(names.TTFT_S), int | float):
        yield call
        return
    first_ns = min(call.start_ns + round(ttft_s * 1e9), call.end_ns)
    is_first_event = bool(raw.attributes.get(claude_code.FIRST_EVENT))
    if is_first_event:
        issues[IngestIssue.FIRST_EVENT] += 1
    if known.get(names.REASONING_TOKENS) == 0 and not is_first_event:
        generation_s = seconds(call.end_ns - first_ns)
        call = with_known(call, {names.FIRST_OUTPUT_S: ttft_s, names.GENERATION_S: generation_s})
    else:
        issues[IngestIssue.FIRST_TOKEN_ONLY] += 1
    yield call
    inherited = {key: known[key] for key in names.INHERITED & known.keys()}
    parts = ((Op.WAIT, call.start_ns, first_ns), (Op.GENERATION, first_ns, call.end_ns))
    for op, start_ns, end_ns in parts:
        span_id = derived_id(call.trace_id, f"{call.span_id} {op}")
        yield Span(call.trace_id, span_id, call.span_id, str(op), start_ns, end_ns, inherited)
