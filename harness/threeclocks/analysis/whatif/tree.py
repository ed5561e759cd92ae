"""A trial's tree of spans as it would have been under a change.

A span starts once all its siblings that had ended before it have ended again, after the same gap.
So what followed still follows, what overlapped starts together, and a parent waits for whichever
child now ends last.
"""

import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from threeclocks.analysis.whatif.call import CALL_PHASES, CallTimes, Guess, TimedCall, pooled
from threeclocks.analysis.whatif.change import Change
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.ledger import Account, Ledger, account_of, estimated_first_token_ns, ledger
from threeclocks.spans.names import Op, Phase
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree

# Python 3.11 is slow to look up an enum's member, and these are needed for each span.
_CHAT = Op.CHAT
_CALL_PARTS = _WAIT, _THINKING, _GENERATION = Op.WAIT, Op.THINKING, Op.GENERATION


@dataclass(slots=True, eq=False)
class _TreeNode:
    span: Span
    account: Account
    start_ns: int  # held inside the parent, as the ledger holds it
    end_ns: int
    alone: bool = True  # neither it nor an ancestor overlaps a sibling
    children: list["_TreeNode"] = field(default_factory=list)  # in the order in which they started
    call: TimedCall | None = None


class WhatIfTree:
    """One recorded trial, whose spans can be laid out again under any change."""

    def __init__(self, root: Span, spans: Sequence[Span], task_s: float | None = None) -> None:
        """`task_s` is the trial's time, if that is at hand. The ledger may then not be needed."""
        self.root = root
        self._spans = spans
        self.task_s = seconds(self.measured.task_ns) if task_s is None else task_s
        estimated = [span for span in spans if names.ESTIMATED_WAIT_S in span.attributes]
        spans = [*spans, *(part for span in estimated for part in _estimated_parts(span))]
        self._nodes = _nodes(root, spans)  # parents before their children
        chats = [node for node in self._nodes if _is_successful_call(node)]
        usual = _usual_speeds(chats)
        for node in chats:
            node.call = _call(node, usual.get(node.account.agent))
        self.calls = [node.call for node in chats if node.call]
        self._pooled = list(pooled(self.calls))
        # Serial: no call overlaps other work, and all the model's time is inside some call.
        inside = set(chats).union(*(node.children for node in chats))
        self._is_serial = all(node.alone for node in chats) and all(
            node in inside for node in self._nodes if node.account.phase in CALL_PHASES
        )

    @cached_property
    def measured(self) -> Ledger:
        return ledger(self.root, self._spans)

    def accounts(self) -> Iterator[tuple[Span, Account]]:
        """Each span, with the account of the ledger that its own time goes to."""
        return ((node.span, node.account) for node in self._nodes)

    def ledger_under(self, change: Change, guess: Guess = "likely") -> Ledger:
        if not change.alters_spans:
            return self.measured
        spans = self.altered(change, guess)
        return ledger(spans[0], spans)

    def task_s_under(self, change: Change, guess: Guess = "likely") -> float:
        """The trial's time under a change. It is quicker than `ledger_under` where it can be."""
        scalable = () if change.sets_pace else CALL_PHASES
        if not self._is_serial or any(target not in scalable for target in change.faster):
            return seconds(self.ledger_under(change, guess).task_ns)
        # Only calls change, and each is waited for alone: no need to lay the tree out again.
        saved_s = sum(
            weight * (sum(call.recorded) - sum(call.under(change, guess)))
            for weight, call in self._pooled
        )
        return self.task_s - saved_s

    def altered(self, change: Change, guess: Guess = "likely") -> list[Span]:
        """The spans with their new times, the root first."""
        lengths: dict[_TreeNode, int] = {}
        offsets: dict[_TreeNode, int] = {}
        repaced: dict[_TreeNode, CallTimes] = {}
        for node in reversed(self._nodes):
            factor = change.factor(node.account)
            # At an end of its range a call may keep its time, though a factor reaches its parts.
            if node.call and (
                (paced := node.call.under(change, guess)) != node.call.recorded
                or any(change.factor(part.account) != 1 for part in node.children)
            ):
                repaced[node] = paced
                lengths[node] = _ns(_harness_s(node, node.call) / factor) + sum(map(_ns, paced))
            else:
                lengths[node] = _lay_out(node, 1 if _is_opaque(node) else factor, lengths, offsets)

        spans: list[Span] = []
        pending = [(self._nodes[0], self.root.start_ns)]
        while pending:
            node, start_ns = pending.pop()
            span, end_ns = node.span, start_ns + lengths[node]
            # Whatever hung over the parent's edges still does.
            before_ns, after_ns = node.start_ns - span.start_ns, span.end_ns - node.end_ns
            spans.append(_moved(span, start_ns - before_ns, end_ns + after_ns))
            if node in repaced:
                spans += _part_spans(span, repaced[node], end_ns)
            else:
                pending += [(child, start_ns + offsets[child]) for child in node.children]
        return spans


def _lay_out(
    parent: _TreeNode, factor: float, lengths: dict[_TreeNode, int], offsets: dict[_TreeNode, int]
) -> int:
    """Sets the children's offsets, and gives the parent's length. `factor` is for its own time."""

    def scaled(duration_ns: int) -> int:
        return duration_ns if factor == 1 else round(duration_ns / factor)

    # The ends of the children so far, in the order of `old_ends`. `new_ends` are offsets from the
    # parent's start, and each is the latest new end among the children up to there.
    old_ends, new_ends = [parent.start_ns], [0]
    for child in parent.children:
        last = bisect_right(old_ends, child.start_ns) - 1
        offset_ns = new_ends[last] + scaled(child.start_ns - old_ends[last])
        if last < len(old_ends) - 1:  # a sibling was running, so no idle time may open here
            offset_ns = min(offset_ns, new_ends[-1])
        offsets[child] = offset_ns
        at = bisect_right(old_ends, child.end_ns)
        end_ns = max(offset_ns + lengths[child], new_ends[at - 1])
        old_ends.insert(at, child.end_ns)
        new_ends[at:] = [end_ns, *(max(later_ns, end_ns) for later_ns in new_ends[at:])]
    return new_ends[-1] + scaled(parent.end_ns - old_ends[-1])


def _estimated_parts(call: Span) -> Iterator[Span]:
    """The wait and the generation of a call from a log, which has only an estimate of them."""
    if (first_ns := estimated_first_token_ns(call)) is not None:
        parts = (Op.WAIT, call.start_ns, first_ns), (Op.GENERATION, first_ns, call.end_ns)
        for op, start_ns, end_ns in parts:
            yield Span(
                call.trace_id, f"{call.span_id}-{op}", call.span_id, op, start_ns, end_ns, {}
            )


def _nodes(root: Span, spans: Sequence[Span]) -> list[_TreeNode]:
    """The tree's nodes, parents before their children."""
    tree = SpanTree(root, spans)
    top = account_of(root, Account(None, None, Phase.HARNESS), tree.has_children(root))
    nodes = [_TreeNode(root, top, root.start_ns, max(root.end_ns, root.start_ns))]
    for parent in nodes:  # which grows as the children are found
        if not (children := tree.children(parent.span)):
            continue
        for span in children:
            start_ns, end_ns = span.start_ns, span.end_ns
            if not parent.start_ns <= start_ns <= end_ns <= parent.end_ns:
                start_ns = min(max(start_ns, parent.start_ns), parent.end_ns)
                end_ns = min(max(end_ns, start_ns), parent.end_ns)
            account = account_of(span, parent.account, tree.has_children(span))
            parent.children.append(_TreeNode(span, account, start_ns, end_ns, parent.alone))
        parent.children.sort(key=lambda node: (node.start_ns, node.end_ns, node.span.span_id))
        longest: _TreeNode | None = None
        for child in parent.children:
            if longest and longest.end_ns > child.start_ns:
                longest.alone = child.alone = False
            if not longest or child.end_ns > longest.end_ns:
                longest = child
        nodes += parent.children
    return nodes


def _is_successful_call(node: _TreeNode) -> bool:
    span = node.span
    return (
        span.operation == _CHAT
        and node.account.phase in (Phase.HARNESS, Phase.WAIT)
        and names.ERROR_TYPE not in span.attributes
        and (node.start_ns, node.end_ns) == (span.start_ns, span.end_ns)
        and all(part.span.operation in _CALL_PARTS and not part.children for part in node.children)
    )


def _is_opaque(node: _TreeNode) -> bool:
    """A call with no parts of its own: all of it is booked as `wait`."""
    return node.call is not None and not node.children


def _call(node: _TreeNode, usual_speed: float | None) -> TimedCall:
    spent_ns: dict[str, int] = {_WAIT: 0, _THINKING: 0, _GENERATION: 0}
    reach_ns = node.start_ns
    for child in node.children:
        spent_ns[child.span.operation] += max(child.end_ns - max(child.start_ns, reach_ns), 0)
        reach_ns = max(reach_ns, child.end_ns)
    if not node.children:
        spent_ns[_WAIT] = node.end_ns - node.start_ns
    span = node.span
    return TimedCall(
        agent=node.account.agent,
        recorded=CallTimes(
            wait_s=seconds(spent_ns[_WAIT]),
            thinking_s=seconds(spent_ns[_THINKING]),
            generation_s=seconds(spent_ns[_GENERATION]),
        ),
        connect_s=_number(span, names.CONNECT_S) or 0,
        output_tokens=_number(span, names.OUTPUT_TOKENS),
        reasoning_tokens=_number(span, names.REASONING_TOKENS),
        holds_decoding=bool(span.attributes.get(names.WAIT_HOLDS_DECODING)) or not node.children,
        tokens_per_s=_number(span, names.OUTPUT_TOKENS_PER_S) or usual_speed,
    )


def _usual_speeds(chats: list[_TreeNode]) -> dict[str | None, float]:
    """Each agent's median tokens a second."""
    speeds: defaultdict[str | None, list[float]] = defaultdict(list)
    for node in chats:
        if speed := _number(node.span, names.OUTPUT_TOKENS_PER_S):
            speeds[node.account.agent].append(speed)
    return {agent: statistics.median(values) for agent, values in speeds.items()}


def _number(span: Span, key: str) -> float | None:
    value = span.attributes.get(key)
    return value if isinstance(value, (int, float)) and value >= 0 else None


def _harness_s(node: _TreeNode, call: TimedCall) -> float:
    """The harness's own part of a call."""
    return max(seconds(node.end_ns - node.start_ns) - sum(call.recorded), 0)


def _part_spans(chat: Span, paced: CallTimes, end_ns: int) -> Iterator[Span]:
    """New spans for a call's wait, thinking and generation, which end at `end_ns`."""
    at_ns = end_ns - sum(map(_ns, paced))
    for op, length_ns in zip(_CALL_PARTS, map(_ns, paced), strict=True):
        span_id = f"{chat.span_id}-{op}"
        yield Span(chat.trace_id, span_id, chat.span_id, op, at_ns, at_ns + length_ns, {})
        at_ns += length_ns


def _moved(span: Span, start_ns: int, end_ns: int) -> Span:
    return Span(
        span.trace_id,
        span.span_id,
        span.parent_span_id,
        span.name,
        start_ns,
        end_ns,
        span.attributes,
    )


def _ns(duration_s: float) -> int:
    return round(duration_s * 1e9)
