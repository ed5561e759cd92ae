"""What a stored trial's spans say of its attempts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from threeclocks.spans import names
from threeclocks.spans.ledger import ledger
from threeclocks.spans.messages import input_messages
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree


@dataclass(frozen=True)
class RecordedAttempt:
    """An attempt whose work was handed to the judge."""

    number: int
    span: Span
    verify: Span
    captured_ns: int  # when the work had been taken from the sandbox, and the checks began
    checks: Sequence[Span]  # the spans of those checks

    @property
    def diff(self) -> str:
        return str(self.verify.attributes[names.DIFF])

    @property
    def packed(self) -> str | None:
        packed = self.verify.attributes.get(names.WORK)
        return None if packed is None else str(packed)

    @property
    def had_no_verdict(self) -> bool:
        """Whether its checks broke, or were cut short."""
        return names.ERROR_TYPE in self.verify.attributes


@dataclass(frozen=True)
class RecordedTrial:
    """A stored trial, with the content of its spans."""

    root: Span
    spans: Sequence[Span]  # in the order in which they started; the root is among them

    @property
    def trial_id(self) -> str:
        return str(self.root.attributes[names.TRIAL_ID])

    @property
    def task(self) -> str:
        return str(self.root.attributes[names.TASK])

    @property
    def arm(self) -> str:
        return str(self.root.attributes[names.ARM])

    @property
    def outcome(self) -> Outcome:
        return Outcome(str(self.root.attributes[names.OUTCOME]))

    @property
    def attempts_made(self) -> int:
        return int(self.root.attributes.get(names.ATTEMPTS, 0))

    @property
    def fingerprints(self) -> dict[str, str]:
        return dict(json.loads(str(self.root.attributes.get(names.FINGERPRINTS, "{}"))))

    @cached_property
    def attempts(self) -> list[RecordedAttempt]:
        """The attempts that left work, in order. One that ran into a limit has left none."""
        tree = SpanTree(self.root, self.spans)
        return [
            _attempt(tree, attempt, verify)
            for attempt in tree.children(self.root)
            for verify in tree.children(attempt)
            if verify.operation == Op.VERIFY and names.DIFF in verify.attributes
        ]

    @property
    def has_older_rules(self) -> bool:
        """Whether its facts were judged under other rules than today's."""
        facts = (span for span in self.spans if span.attributes.get(names.CRITERION) == "facts")
        return any(span.attributes.get(names.RULES) != names.FACT_RULES for span in facts)

    def clock_ns(self, at_ns: int) -> int:
        """What clock 3 read at that moment."""
        return ledger(replace(self.root, end_ns=at_ns), self.spans).task_ns

    def was_told(self, instruction: str) -> bool:
        """Whether that is the instruction which the agent worked from, if it began at all."""
        first = next((span for span in self.spans if span.operation == Op.AGENT), None)
        if first is None:
            return True
        told = str(first.attributes.get(names.INPUT_MESSAGES, ""))
        if first.attributes.get(names.AGENT) == names.MAIN_AGENT:
            return told == input_messages(instruction)
        # A planner works ahead of the main agent, and gets the instruction between these tags.
        return json.dumps(f"<task>\n{instruction}\n</task>", ensure_ascii=False)[1:-1] in told


def _attempt(tree: SpanTree, attempt: Span, verify: Span) -> RecordedAttempt:
    steps = tree.children(verify)
    captured_ns = next(
        (step.end_ns for step in steps if step.operation == Op.DIFF), verify.start_ns
    )
    checks = [
        span
        for step in steps
        if step.start_ns >= captured_ns and step.operation != Op.DIFF
        for span in _with_descendants(tree, step)
    ]
    number = int(attempt.attributes[names.ATTEMPT])
    return RecordedAttempt(number, attempt, verify, captured_ns, checks)


def _with_descendants(tree: SpanTree, span: Span) -> Iterator[Span]:
    yield span
    for child in tree.children(span):
        yield from _with_descendants(tree, child)
