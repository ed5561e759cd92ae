"""Someone else's trace as a valid tree of steps: agents, calls and tools, and nothing between."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.otlp import claude_code, openinference, usage_keys
from threeclocks.store.ingest.otlp.conventions import embeds, has_usage, operation_of, word
from threeclocks.store.ingest.otlp.parsing import RawSpan

_OF_A_FAILURE = (names.ERROR_TYPE, names.HTTP_STATUS)
# Python 3.11 is slow to look up an enum's member, and these are needed for each span.
_CHAT, _TOOL = Op.CHAT, Op.TOOL


@dataclass(slots=True, eq=False)
class TraceStep:
    """An agent, call, tool or pause, with the steps inside it."""

    span: RawSpan
    operation: Op
    below: list["TraceStep"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class TraceTree:
    tops: list[RawSpan]  # the spans with no parent, steps or not
    steps: list[TraceStep]  # the outermost


def tree_of(trace: Sequence[RawSpan], issues: Counter[str]) -> TraceTree:
    """The steps of a trace. What had to be repaired or left out is counted in `issues`.

    This cannot use SpanTree, which needs one root and parents that are already valid.
    """
    rewritten = openinference.conventional(list(claude_code.conventional(trace)))
    spans = {span.span_id: span for span in rewritten}
    children: defaultdict[str | None, list[RawSpan]] = defaultdict(list)
    for span_id, parent in _parents(spans, issues).items():
        children[parent].append(spans[span_id])
    order = list(children[None])
    for span in order:  # which grows, so that parents come before their children
        order += children[span.span_id]

    # From the leaves up, each span is replaced by the steps that it stands for.
    stands_for: dict[str, list[TraceStep]] = {}
    counted: set[str | None] = set()  # spans with tokens below them, of which theirs are a sum
    for span in reversed(order):
        below = [step for child in children[span.span_id] for step in stands_for.pop(child.span_id)]
        operation = operation_of(span)
        if span.span_id in counted or operation == _CHAT or has_usage(span):
            if span.span_id not in counted and operation != _CHAT:
                issues[IngestIssue.UNCOUNTED] += 1
            counted.add(span.parent_span_id)
        if not operation:
            if span.attributes.get(names.OPERATION) != claude_code.PART_OF_A_TOOL:
                issues[IngestIssue.OTHER] += 1
            stands_for[span.span_id] = below
        elif operation == _CHAT:
            stands_for[span.span_id] = _call(span, below, issues)
        elif operation == _TOOL:
            stands_for[span.span_id] = [_tool(span, below, issues)]
        elif operation in (Op.HELD, Op.BACKOFF):
            stands_for[span.span_id] = [TraceStep(span, operation), *below]
        else:
            stands_for[span.span_id] = [TraceStep(span, operation, below)]
    tops = sorted(children[None], key=lambda span: (span.start_ns, span.span_id))
    return TraceTree(tops, [step for span in tops for step in stands_for[span.span_id]])


def _parents(spans: dict[str, RawSpan], issues: Counter[str]) -> dict[str, str | None]:
    """The id of each span's parent, repaired so that none is missing and there is no cycle."""
    parents = {span_id: span.parent_span_id for span_id, span in sorted(spans.items())}
    for span_id, parent in parents.items():
        if parent is not None and parent not in spans:
            parents[span_id] = None
            issues[IngestIssue.ORPHAN] += 1
    reached_from: dict[str, str] = {}
    for first, its_parent in parents.items():
        if its_parent in reached_from:  # most spans, and none of them closes a cycle
            reached_from.setdefault(first, first)
            continue
        path: list[str] = []
        current: str | None = first
        while current is not None and current not in reached_from:
            reached_from[current] = first
            path.append(current)
            current = parents[current]
        if current in path:
            cycle = path[path.index(current) :]
            outermost = min(cycle, key=lambda key: (spans[key].start_ns, -spans[key].end_ns))
            parents[outermost] = None
            issues[IngestIssue.CYCLE] += 1
    return parents


def _call(span: RawSpan, below: list[TraceStep], issues: Counter[str]) -> list[TraceStep]:
    """The steps for a call, which counts once though a framework and its SDK may both report it."""
    if not below:
        return [TraceStep(span, _CHAT)]
    calls = [step for step in _calls(below) if embeds(step.span) == embeds(span)]
    is_repeated = len(calls) == 1 and below == calls
    has_inner_usage = any(has_usage(step.span) for step in calls)
    if calls and not is_repeated and (has_inner_usage or not has_usage(span)):
        issues[IngestIssue.DOUBLED] += 1
        return below
    others = [step for step in below if step not in calls]
    issues[IngestIssue.DOUBLED] += len(below) - len(others)
    issues[IngestIssue.INSIDE] += sum(step.span.end_ns <= span.end_ns for step in others)
    if is_repeated:
        inner, inherits = calls[0].span.attributes, span.error is not None
        more = {key: value for key, value in inner.items() if inherits or key not in _OF_A_FAILURE}
        if not has_usage(span):  # its zeros are no counts
            span = span._replace(attributes=_without_usage(span))
        merged = {**more, **span.attributes}
        if provider := word(calls[0].span, names.PROVIDER, "gen_ai.system"):
            merged[names.PROVIDER] = provider  # a framework may name its own maker
        span = span._replace(attributes=merged)
    return [TraceStep(span, _CHAT), *others]


def _calls(steps: Sequence[TraceStep]) -> Iterator[TraceStep]:
    """The calls among `steps` and inside their agents, but not those that a tool made."""
    pending = list(steps)
    for step in pending:
        if step.operation == _CHAT:
            yield step
        elif step.operation == Op.AGENT:
            pending += step.below


def _without_usage(span: RawSpan) -> dict[str, object]:
    return {
        key: value
        for key, value in span.attributes.items()
        if not key.startswith(usage_keys.PREFIX)
    }


def _tool(span: RawSpan, below: list[TraceStep], issues: Counter[str]) -> TraceStep:
    """The step for a tool call, which an agent, an MCP client and its server may each report."""
    name = word(span, names.TOOL) if below else None
    inner = [(step.operation, word(step.span, names.TOOL)) for step in below]
    if name and inner == [(_TOOL, name)]:
        issues[IngestIssue.DOUBLED] += 1
        span = span._replace(attributes={**below[0].span.attributes, **span.attributes})
        below = below[0].below
    return TraceStep(span, _TOOL, below)
