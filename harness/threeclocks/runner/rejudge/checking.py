"""Running today's criteria on a stored trial's attempts, as its first judge did."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from threeclocks.accept.judge import Judge
from threeclocks.accept.rubric.model_judge import JudgeFailed
from threeclocks.accept.verdict import Verdict
from threeclocks.runner.rejudge.recorded import RecordedAttempt, RecordedTrial
from threeclocks.runner.state import Stopped
from threeclocks.spans.clock import seconds
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span
from threeclocks.spans.tracer import ActiveSpan, Tracer

RubricCheck = Callable[[Verdict, ActiveSpan], Awaitable[Verdict]]


@dataclass(frozen=True)
class Recheck:
    """The new verdict on one attempt, with the spans of its checks."""

    verdict: Verdict | None  # None: the checks ran into the trial's time limit
    verify: Span
    spans: Sequence[Span]  # those below `verify`
    unjudged: str | None = None  # why the rubric has no verdict, although the rest has passed

    @property
    def duration_ns(self) -> int:
        return self.verify.end_ns - self.verify.start_ns

    def added_ns(self, attempt: RecordedAttempt) -> int:
        """How much longer these checks took than the attempt's first ones."""
        return self.duration_ns - (attempt.verify.end_ns - attempt.captured_ns)


async def recheck_trial(
    trial: RecordedTrial,
    judge: Judge,
    rubric: RubricCheck | None,
    time_limit_s: float,
    scrub: Callable[[str], str],
) -> list[Recheck]:
    """A new verdict on each attempt, up to the first that would have ended the trial.

    Raises WorkNotKept if that takes an attempt whose work cannot be restored.
    """
    rechecks = []
    added_ns = 0
    for attempt in trial.attempts:
        left_s = time_limit_s - seconds(trial.clock_ns(attempt.captured_ns) + added_ns)
        recheck = await _recheck(attempt, judge, rubric, left_s, scrub)
        rechecks.append(recheck)
        if recheck.verdict is None or recheck.verdict.accepted:
            break
        added_ns += recheck.added_ns(attempt)
    return rechecks


async def _recheck(
    attempt: RecordedAttempt,
    judge: Judge,
    rubric: RubricCheck | None,
    left_s: float,
    scrub: Callable[[str], str],
) -> Recheck:
    work = await judge.restore(attempt.diff, attempt.packed)
    spans: list[Span] = []
    verdict, unjudged = None, None
    async with AsyncExitStack() as cleanup:
        with Tracer(spans.append, scrub=scrub).root(Op.VERIFY) as verify:
            with suppress(TimeoutError):
                async with asyncio.timeout(left_s):
                    verdict = await judge.rejudge(work, verify, cleanup)
            try:
                if verdict and rubric:
                    verdict = await rubric(verdict, verify)
            except JudgeFailed as error:
                unjudged = scrub(str(error))
            except Stopped:
                unjudged = "the judge could be paid for no more calls"
    *below, ended_verify = spans
    return Recheck(verdict, ended_verify, below, unjudged)
