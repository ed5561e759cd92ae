"""A trial's waterfall, from its spans. Both `show` and the HTML page draw this one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from threeclocks.analysis.trial.attributes import attribute
from threeclocks.analysis.trial.results import Criterion
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.ledger import critical_path
from threeclocks.spans.names import Op, Phase
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree
from threeclocks.text import count

_PARTS_OF_A_CALL = (Op.WAIT, Op.THINKING, Op.GENERATION)  # they colour the call's own bar
_PHASE_NAMES: dict[Phase | None, str] = {phase: str(phase) for phase in Phase}
# Python 3.11 is slow to look up an enum's member, and these are needed for each span.
_ATTEMPT, _CRITERION, _TRIAL, _VERIFY = Op.ATTEMPT, Op.CRITERION, Op.TRIAL, Op.VERIFY
_STAND_IN = ""  # the id of the root that a trial with no end is given


class TimelineStep(NamedTuple):
    """A line of the waterfall. Its times are from the trial's start."""

    span: Span
    name: str
    depth: int
    parent: int | None  # the index of the step that holds this one
    start_s: float
    seconds: float
    note: str | None


class PathSegment(NamedTuple):
    """A piece of the critical path."""

    step: int | None  # the index of the innermost step; None for the trial's own time
    phase: str | None  # None for time that was held back, outside the clocks
    from_s: float
    to_s: float


@dataclass(frozen=True, slots=True)
class TrialTimeline:
    """A trial's steps, each before those that it holds, and the critical path through them."""

    length_s: float  # with the time that was held back
    spans: Sequence[Span]  # all but the trial's own
    steps: Sequence[TimelineStep]
    path: Sequence[PathSegment]
    phases: Mapping[str, float]  # the seconds of each phase that is on the path
    diff: str | None  # of the last attempt


def timeline(all_spans: Sequence[Span]) -> TrialTimeline:
    """`all_spans` are those of one trial, in order of their start."""
    root, spans = _root_and_others(all_spans)
    steps = list(_steps(SpanTree(root, spans)))
    step_indexes = {step.span.span_id: index for index, step in enumerate(steps)}
    parent_ids = {span.span_id: span.parent_span_id for span in spans}

    def innermost_step(span_id: str | None) -> int | None:
        while span_id is not None:
            if span_id in step_indexes:
                return step_indexes[span_id]
            span_id = parent_ids.get(span_id)
        return None

    path = []
    phases_ns: defaultdict[str, int] = defaultdict(int)
    from_s = 0.0  # each segment starts where the last one ended
    for span_id, start_ns, end_ns, account in critical_path(root, spans):
        phase = _PHASE_NAMES.get(account.phase)
        if span_id == _STAND_IN:  # whose time this was, only the missing spans could say
            phase = str(Phase.UNSPLIT)
        to_s = seconds(end_ns - root.start_ns)
        path.append(PathSegment(innermost_step(span_id), phase, from_s, to_s))
        from_s = to_s
        if phase:
            phases_ns[phase] += end_ns - start_ns

    verifications = [span for span in spans if span.operation == _VERIFY]
    return TrialTimeline(
        length_s=seconds(max(root.end_ns - root.start_ns, 0)),
        spans=spans,
        steps=steps,
        path=path,
        phases={phase: seconds(duration_ns) for phase, duration_ns in phases_ns.items()},
        diff=attribute(verifications[-1], names.DIFF, str) if verifications else None,
    )


def criterion_of(span: Span) -> Criterion | None:
    """The criterion that a span checked, or None for any other span."""
    if span.operation != _CRITERION:
        return None
    return Criterion(
        attempt=attribute(span, names.ATTEMPT, int),
        name=attribute(span, names.CRITERION, str) or span.name,
        passed=attribute(span, names.PASSED, bool),
        seconds=seconds(span.end_ns - span.start_ns),
        detail=attribute(span, names.DETAIL, str),
        output=attribute(span, names.CRITERION_OUTPUT, str),
    )


def _root_and_others(spans: Sequence[Span]) -> tuple[Span, list[Span]]:
    """The trial's span and the others.

    A trial that is running or was killed lacks the spans that had not ended. It gets a stand-in
    for its root, and a span whose parent is missing becomes a child of the root.
    """
    root = next((span for span in spans if span.operation == _TRIAL), None)
    if root is None:
        end_ns = max(span.end_ns for span in spans)
        root = Span(spans[0].trace_id, _STAND_IN, None, Op.TRIAL, spans[0].start_ns, end_ns, {})
    ids = {span.span_id for span in spans}
    others = [
        span if span.parent_span_id in ids else replace(span, parent_span_id=root.span_id)
        for span in spans
        if span is not root
    ]
    return root, others


def _steps(tree: SpanTree) -> Iterator[TimelineStep]:
    """The steps, depth first. A stack does the walk, since a foreign trace may be very deep."""
    stack: list[tuple[Span, int, int | None]] = [
        (span, 0, None) for span in reversed(tree.children(tree.root))
    ]
    index = 0
    while stack:
        span, depth, parent = stack.pop()
        start_s = seconds(span.start_ns - tree.root.start_ns)
        length_s = seconds(max(span.end_ns - span.start_ns, 0))
        yield TimelineStep(span, _name(span), depth, parent, start_s, length_s, _note(span))
        for child in reversed(tree.children(span)):
            if child.operation not in _PARTS_OF_A_CALL:
                stack.append((child, depth + 1, index))
        index += 1


def _name(span: Span) -> str:
    if span.operation == _ATTEMPT:
        return f"{Op.ATTEMPT} {span.attributes.get(names.ATTEMPT, '')}".strip()
    return span.name


def _note(span: Span) -> str | None:
    """The one fact that says most about how a step went."""
    if (passed := attribute(span, names.PASSED, bool)) is not None:
        return "passed" if passed else "failed"
    if exit_code := attribute(span, names.EXIT_CODE, int):
        return f"exit {exit_code}"
    tokens = attribute(span, names.OUTPUT_TOKENS, int)
    if tokens and attribute(span, names.OK, bool):
        return count(tokens, "token")
    if span.attributes.get(names.INFERRED) and span.operation == Op.TOOL:
        return f"{attribute(span, names.TOOL_KIND, str) or 'other'}, inferred"
    if span.attributes.get(names.INFERRED) and span.operation == Op.HELD:
        return f"{attribute(span, names.REASON, str) or 'held'}, inferred"
    for key in (names.ERROR_TYPE, names.TOOL_KIND, names.REASON):
        if note := attribute(span, key, str):
            return note
    return None
