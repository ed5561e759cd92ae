"""The experiment's one judge: a model that checks work against a task's rubric."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.accept.rubric import prompt
from threeclocks.accept.rubric.reply import ItemVerdict, UnreadableReply, read_reply
from threeclocks.accept.verdict import Verdict, verdict_from
from threeclocks.errors import BadInput
from threeclocks.models.conversation import CallHooks, Conversation, GaveUp
from threeclocks.models.endpoint import Endpoint
from threeclocks.spans import names
from threeclocks.spans.names import RUBRIC, Ending, Op
from threeclocks.spans.tracer import ActiveSpan, Attributes, Tracer
from threeclocks.spec.task import Task
from threeclocks.text import count, listed

MOST_REPLIES = 3  # for one verdict
# The judge is asked a second time about the first few verdicts, and then about one in so many.
_SAMPLE_STRIDE = 5


class JudgeFailed(Exception):
    """The judge gave no verdict. That is our error, and never a rejection."""

    def __init__(self, why: str, cause: GaveUp | None = None) -> None:
        super().__init__(f"the judge gave no verdict: {why}")
        self.cause = cause


@dataclass(frozen=True)
class RubricOpinion:
    """What the judge made of one piece of work."""

    items: Sequence[ItemVerdict]
    second_opinion: bool | None = None  # whether it passed the same work when asked again

    @property
    def finding(self) -> Finding:
        """The criterion's finding. It only names items: their sentences may give answers away."""
        total = count(len(self.items), "item")
        if unmet := [item.name for item in self.items if not item.met]:
            detail = f"{len(unmet)} of {total} not met: {listed(unmet)}"
            return Finding(RUBRIC, False, detail, detail)
        return Finding(RUBRIC, True, f"{total} met")

    @property
    def attributes(self) -> Attributes:
        """The attributes of the criterion's span, beside those of its finding."""
        lines = []
        for item in self.items:
            lines.append(f"{item.name}: {'met' if item.met else 'not met'}. {item.reason}".strip())
            lines += [f"  {json.dumps(quote, ensure_ascii=False)}" for quote in item.quotes]
        return {names.CRITERION_OUTPUT: "\n".join(lines), names.SECOND_OPINION: self.second_opinion}


class ModelJudge:
    """Asks the judge's model about work.

    Its calls are traces of their own, so their cost is in the run's total and in no arm's.
    """

    def __init__(
        self, endpoint: Endpoint, hooks: CallHooks, tracer: Tracer, run_id: str | None = None
    ) -> None:
        self._endpoint = endpoint
        self._hooks = hooks
        self._tracer = tracer
        self._run_id = run_id
        self._verdicts = 0

    async def check(self, task: Task, verdict: Verdict, verify: ActiveSpan) -> Verdict:
        """The verdict with the rubric's finding, if the work has come that far.

        It takes no time on the clocks. If it raises, the criterion's span keeps the work.
        """
        if verdict.for_rubric is None:
            return verdict
        held = verify.child(Op.HELD, {names.REASON: names.JUDGE_AGENT})
        with held, criterion_span(held, RUBRIC) as span:
            span.set({names.RUBRIC_WORK: verdict.for_rubric})
            opinion = await self.opinion(task, verdict.for_rubric)
            span.set(opinion.attributes)
            return verdict_from([*verdict.findings, record(span, opinion.finding)])

    async def opinion(self, task: Task, work: str, *, samples: bool = True) -> RubricOpinion:
        """The judge's opinion of `work`. With `samples`, it is sometimes asked a second time.

        Raises JudgeFailed, or what the hooks raise when no more calls may be paid for.
        """
        is_sampled = self._verdicts < _SAMPLE_STRIDE or self._verdicts % _SAMPLE_STRIDE == 0
        self._verdicts += 1
        first = await self._ask(task, work)
        if not (samples and is_sampled):
            return RubricOpinion(first)
        try:
            second = await self._ask(task, work)
        except Exception:  # the verdict stands, whatever stops the second call
            return RubricOpinion(first)
        return RubricOpinion(first, second_opinion=all(item.met for item in second))

    async def _ask(self, task: Task, work: str) -> list[ItemVerdict]:
        conversation = Conversation(self._endpoint, self._hooks, prompt.SYSTEM, ())
        conversation.tell(prompt.request(task, work))
        attributes = {names.RUN_ID: self._run_id, names.AGENT: names.JUDGE_AGENT}
        with self._tracer.root(f"{Op.AGENT} {names.JUDGE_AGENT}", attributes) as span:
            for _ in range(MOST_REPLIES):
                try:
                    reply = await conversation.ask(span)
                except GaveUp as error:
                    raise JudgeFailed(error.failure.summary, error) from None
                except BadInput as error:  # from its `api_key_command`
                    raise JudgeFailed(str(error)) from None
                if reply.ending in (Ending.REFUSED, Ending.CONTEXT_FULL):
                    raise JudgeFailed(f"its reply ended as {reply.ending}")
                try:
                    return read_reply(reply.text, task.accept.rubric, work)
                except UnreadableReply as error:
                    problem = str(error)
                conversation.tell(
                    f"That reply cannot be used. {problem} Give the whole reply again."
                )
        raise JudgeFailed(f"{MOST_REPLIES} replies could not be used. {problem.rstrip('.')}")
