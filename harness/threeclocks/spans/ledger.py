"""From a trial's tree of spans to its ledger: each nanosecond in exactly one phase."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from threeclocks.spans import names
from threeclocks.spans.names import Op, Phase
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree


class Account(NamedTuple):
    """What a stretch of time is booked to. With no phase it lies outside the clocks."""

    agent: str | None
    attempt: int | None
    phase: Phase | None
    kind: str | None = None  # of the tool


class Segment(NamedTuple):
    """A stretch of the critical path, with the span that was being waited for."""

    span_id: str
    start_ns: int
    end_ns: int
    account: Account

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(frozen=True, slots=True)
class Ledger:
    """One trial's time, divided between accounts."""

    rows: dict[Account, int]  # nanoseconds; they add up to `task_ns`
    task_ns: int
    held_ns: int  # the rest of the trial's span: held back by the user's own settings
    submit_to_output_ns: int | None
    person_ns: int = 0  # the part of `held_ns` that was spent waiting for the person

    @property
    def agent_ns(self) -> int:
        """The task's time without set-up and verdicts. A reviewer's diff is the arm's own work."""
        return sum(
            ns
            for account, ns in self.rows.items()
            if account.phase not in AROUND_THE_AGENT or account.agent == names.REVIEW_AGENT
        )


_PHASES: dict[str, Phase | None] = {
    Op.SETUP: Phase.SETUP,
    Op.HELD: None,
    Op.WAIT: Phase.WAIT,
    Op.THINKING: Phase.THINKING,
    Op.GENERATION: Phase.GENERATION,
    Op.BACKOFF: Phase.RETRY,
    Op.TOOL: Phase.TOOLS,
    Op.VERIFY: Phase.VERIFICATION,
    Op.SNAPSHOT: Phase.VERIFICATION,
    Op.DIFF: Phase.VERIFICATION,
    Op.FRESH_SANDBOX: Phase.VERIFICATION,
    Op.TRIAL: Phase.HARNESS,
    Op.ATTEMPT: Phase.HARNESS,
    Op.AGENT: Phase.HARNESS,
    Op.CHAT: Phase.HARNESS,
}
# All that happens under one of these is part of it.
_WHOLE = frozenset({Phase.SETUP, Phase.TESTS, Phase.RETRY, None})
AROUND_THE_AGENT = (Phase.SETUP, Phase.TESTS, Phase.VERIFICATION)
# These run a command of the task's. Any other criterion is our own code, and so is verification.
_CRITERIA_WITH_COMMAND = ("regression", "behaviour", "reward")
_PERSON = Account(None, None, None, names.PERSON)
# Python 3.11 is slow to look up an enum's member, and these are needed for each span.
_AGENT, _CHAT, _GENERATION, _HELD, _TOOL = Op.AGENT, Op.CHAT, Op.GENERATION, Op.HELD, Op.TOOL
_VERIFICATION = Phase.VERIFICATION
# A few accounts serve all the spans, and finding one again is quicker than making it.
_account = functools.lru_cache(1024, typed=True)(Account)


def ledger(root: Span, spans: Sequence[Span]) -> Ledger:
    """The ledger of the trial whose span is `root`."""
    path = critical_path(root, spans)
    spent_ns: defaultdict[Account, int] = defaultdict(int)
    for _, start_ns, end_ns, account in path:
        spent_ns[account] += end_ns - start_ns
    rows = {account: ns for account, ns in spent_ns.items() if account.phase}
    held_ns = sum(ns for account, ns in spent_ns.items() if not account.phase)
    task_ns = max(root.end_ns - root.start_ns, 0) - held_ns
    return Ledger(rows, task_ns, held_ns, _submit_to_output_ns(path, spans), spent_ns[_PERSON])


def critical_path(root: Span, spans: Sequence[Span]) -> list[Segment]:
    """Segments that tile `root` in order, each given to the span that was being waited for."""
    tree = SpanTree(root, spans)
    path: list[Segment] = []
    pending = [(root, root.start_ns, root.end_ns, Account(None, None, Phase.HARNESS))]
    while pending:
        span, start_ns, end_ns, parent_account = pending.pop()
        children = tree.children(span)
        account = account_of(span, parent_account, bool(children))
        if not children and start_ns < end_ns:  # most spans, so it saves time
            if names.ESTIMATED_WAIT_S in span.attributes and account.phase == Phase.WAIT:
                path += _estimated_segments(span, start_ns, end_ns, account)
            else:
                path.append(Segment(span.span_id, start_ns, end_ns, account))
            continue
        for child, from_ns, to_ns in _waited_for(children, start_ns, end_ns):
            if child:
                pending.append((child, from_ns, to_ns, account))
            else:
                path.append(Segment(span.span_id, from_ns, to_ns, account))
    return sorted(path, key=attrgetter("start_ns"))


def estimated_first_token_ns(call: Span) -> int | None:
    """When a call's first token is estimated to have come, if it has such an estimate."""
    wait_s = call.attributes.get(names.ESTIMATED_WAIT_S)
    if not isinstance(wait_s, int | float):
        return None
    return min(call.start_ns + max(round(wait_s * 1e9), 0), call.end_ns)


def _estimated_segments(call: Span, start_ns: int, end_ns: int, wait: Account) -> list[Segment]:
    first_ns = min(max(estimated_first_token_ns(call) or end_ns, start_ns), end_ns)
    segments = []
    if start_ns < first_ns:
        segments.append(Segment(call.span_id, start_ns, first_ns, wait))
    if first_ns < end_ns:
        generation = Account(wait.agent, wait.attempt, Phase.GENERATION)
        segments.append(Segment(call.span_id, first_ns, end_ns, generation))
    return segments


def _waited_for(
    children: Sequence[Span], start_ns: int, end_ns: int
) -> Iterator[tuple[Span | None, int, int]]:
    """The child that was waited for in each stretch of time, or None in a gap.

    Work in the background gets only what would otherwise be a gap.
    """
    background = [span for span in children if names.BACKGROUND in span.attributes]
    if not background:
        yield from _walk_back(children, start_ns, end_ns)
        return
    foreground = [span for span in children if names.BACKGROUND not in span.attributes]
    for child, from_ns, to_ns in _walk_back(foreground, start_ns, end_ns):
        if child:
            yield child, from_ns, to_ns
        else:
            started = [span for span in background if span.start_ns < to_ns]
            yield from _walk_back(started, from_ns, to_ns)


def _walk_back(
    children: Sequence[Span], start_ns: int, end_ns: int
) -> Iterator[tuple[Span | None, int, int]]:
    """Walks back from `end_ns`, always through the child that ended last."""
    cursor_ns = end_ns
    for child in sorted(children, key=lambda span: (-span.end_ns, span.start_ns, span.span_id)):
        from_ns = child.start_ns if child.start_ns > start_ns else start_ns
        to_ns = child.end_ns if child.end_ns < cursor_ns else cursor_ns
        if from_ns >= to_ns:
            continue
        if to_ns < cursor_ns:
            yield None, to_ns, cursor_ns
        yield child, from_ns, to_ns
        cursor_ns = from_ns
    if start_ns < cursor_ns:
        yield None, start_ns, cursor_ns


def account_of(span: Span, parent_account: Account, has_children: bool) -> Account:
    """The account that a span's own time goes to, apart from its children's."""
    attributes, operation = span.attributes, span.operation
    if parent_account.phase in _WHOLE:
        return parent_account
    if parent_account.phase == _VERIFICATION:
        if operation == _HELD and attributes.get(names.REASON) == names.JUDGE_AGENT:
            return parent_account._replace(phase=None)
        return parent_account._replace(phase=Phase.TESTS) if _is_command(span) else parent_account
    agent, attempt = attributes.get(names.AGENT), attributes.get(names.ATTEMPT)
    agent = agent if isinstance(agent, str) else parent_account.agent
    attempt = attempt if isinstance(attempt, int) else parent_account.attempt
    if operation not in _PHASES:
        return _account(agent, attempt, parent_account.phase, parent_account.kind)
    if operation == _HELD and attributes.get(names.REASON) == names.PERSON:
        return _PERSON
    phase, kind = _PHASES[operation], None
    if attributes.get(names.UNSPLIT):
        phase = Phase.UNSPLIT
    elif operation == _TOOL:
        kind = str(attributes.get(names.TOOL_KIND, "other"))
    elif operation == _AGENT and attributes.get(names.EXTERNAL):
        phase = Phase.AGENT
    elif operation == _CHAT:
        if attributes.get(names.ERROR_TYPE, names.CANCELLED) != names.CANCELLED:
            phase = Phase.RETRY
        elif not has_children:
            phase = Phase.WAIT
    return _account(agent, attempt, phase, kind)


def _is_command(span: Span) -> bool:
    name = span.attributes.get(names.CRITERION, span.name.partition(" ")[2])
    return span.operation == Op.CRITERION and name in _CRITERIA_WITH_COMMAND


def _submit_to_output_ns(path: list[Segment], spans: Sequence[Span]) -> int | None:
    """The time on the clocks until the main agent's first successful call began its output."""
    call_ids = {
        span.span_id
        for span in spans
        if span.attributes.get(names.OK) and span.attributes.get(names.AGENT) == names.MAIN_AGENT
    }
    output_starts_ns = [
        span.start_ns
        for span in spans
        if span.operation == _GENERATION and span.parent_span_id in call_ids
    ]
    if not output_starts_ns:
        return None
    first_ns = min(output_starts_ns)
    return sum(
        min(segment.end_ns, first_ns) - segment.start_ns
        for segment in path
        if segment.account.phase and segment.start_ns < first_ns
    )
