"""A second agent that reads the work before the criteria do, and may send it back."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from threeclocks.accept.capture import CapturedWork
from threeclocks.agent.loop import Agent, LimitReached, UnknownEnding
from threeclocks.runner.tricks.trick import READ_ONLY_TOOLS, Trick, TrickHost, Work
from threeclocks.sandbox.protocol import SandboxBroke
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

SYSTEM = """\
You review an engineer's work before it is judged. You get the task and the diff, and can read the \
workspace with the tools. Ask only whether the work does all that the task demands, correctly, and \
nothing that it forbids. Style does not matter.
End with a reply that has no tool call. Its first line is APPROVE or REVISE. After REVISE, say \
briefly what is wrong and where."""

_DIFF_CHARS = 200_000
# Markup before the verdict may not span lines, or many blank lines would take quadratic time.
_VERDICT = re.compile(
    r"^[^\w\n]*(?:(?i:verdict)\W*)?(?:(?P<approve>APPROVE)D?|REVISE)\b", re.MULTILINE
)


@dataclass(frozen=True)
class Opinion:
    """What a reviewer said."""

    verdict: Literal["approve", "revise", "none"]  # with none the work goes on to the criteria
    text: str

    @property
    def feedback(self) -> str:
        """What the main agent is told when its work is sent back."""
        return f"A reviewer sent your work back:\n\n{self.text}\n\nMend what is wrong, and finish."


@dataclass
class _Review:
    """One review. Its span stays open until it is known what the criteria make of the same work."""

    span: ActiveSpan
    end_ns: int
    work: CapturedWork
    sent_back: bool
    passed: bool | None = None


class ReviewTrick(Trick):
    """Has the work reviewed. The reviewer keeps one conversation as long as the sandbox lasts."""

    _reviewer: Agent

    def __init__(self, host: TrickHost) -> None:
        super().__init__(host)
        self._reviews: list[_Review] = []

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return arm.tricks.review_rounds > 0

    async def start(self, setup: ActiveSpan) -> None:
        self._reviewer = self.host.new_agent(names.REVIEW_AGENT, SYSTEM, READ_ONLY_TOOLS)

    async def work(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        await go_on(message, attempt)
        for _ in range(self.host.arm.tricks.review_rounds):
            opinion = await self._review(attempt)
            if opinion.verdict != "revise":
                return
            await go_on(opinion.feedback, attempt)

    def judged(self, accepted: bool) -> None:
        if self._reviews and not self._reviews[-1].sent_back:
            self._reviews[-1].passed = accepted

    async def close(self, *, trial_counts: bool) -> None:
        """Finds out whether work that was sent back would have passed, and ends the reviews."""
        try:
            for reviewed in self._reviews:
                if reviewed.sent_back and trial_counts:
                    with suppress(SandboxBroke):
                        reviewed.passed = await self.host.judge.would_accept(reviewed.work)
        finally:
            for reviewed in self._reviews:
                reviewed.span.set({names.REVIEWED_WORK_PASSED: reviewed.passed})
                reviewed.span.end(reviewed.end_ns)

    async def _review(self, attempt: ActiveSpan) -> Opinion:
        host, span = self.host, attempt.child(names.Op.REVIEW)
        try:
            work = await host.judge.capture(host.trial_sandbox.current, span)
            opinion = await _opinion_of(self._reviewer, host.task.instruction, work.diff, span)
        except BaseException:
            span.end()
            raise
        span.set({names.REVIEW_VERDICT: opinion.verdict})
        self._reviews.append(_Review(span, now_ns(), work, sent_back=opinion.verdict == "revise"))
        return opinion


async def _opinion_of(reviewer: Agent, instruction: str, diff: str, span: ActiveSpan) -> Opinion:
    """The reviewer's opinion of `diff`. One that reaches a limit has no verdict."""
    if not diff:
        diff = "[nothing was changed]"
    elif len(diff) > _DIFF_CHARS:
        diff = diff[:_DIFF_CHARS] + "\n[the rest was cut: read the files]"
    message = f"{names.REVIEW_OPENING}\n\n<task>\n{instruction}\n</task>\n\n<diff>\n{diff}\n</diff>"
    try:
        return opinion_in(await reviewer.work(message, span))
    except UnknownEnding as ending:
        return opinion_in(ending.text)
    except LimitReached:
        return Opinion("none", "")


def opinion_in(text: str) -> Opinion:
    """Finds the verdict: in capitals at the start of any line, or in any case at the very start."""
    match = _VERDICT.search(text) or _VERDICT.match(text.strip().upper())
    if match is None:
        return Opinion("none", text.strip())
    return Opinion("approve" if match["approve"] else "revise", text.strip())
