"""`context.compact_at`: at a size, the conversation is replaced by a summary of it."""

from threeclocks.agent.loop import Agent
from threeclocks.models.conversation import Conversation, GaveUp
from threeclocks.models.reply import Compaction
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans import names
from threeclocks.spans.names import COMPACT_AGENT, Op
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

SYSTEM = "You summarise an engineer's work, so that they can go on without their notes."
INSTRUCTION = f"""\
{names.COMPACT_OPENING} The summary will replace it, and the task will be repeated beside it. Say \
what was found and where, what was changed, what was tried and failed, and what is left to do. \
Keep paths, names and numbers exact. Call no tool."""

# Without this, a conversation that is still long once compacted would be compacted on every turn.
_LEAST_GROWTH = 1.5


class CompactTrick(Trick):
    """Has a long conversation summarised: by `compact_by`, or else by its own model."""

    _last_tried: Conversation | None = None
    _tokens_afterwards: int | None = None  # of the first call after that

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.context and arm.tricks.context.compact_at)

    async def before_call(self, lead: Agent, span: ActiveSpan) -> None:
        conversation = lead.conversation
        if not self._is_due(conversation):
            return
        self._last_tried, self._tokens_afterwards = conversation, None
        attributes = {names.OPERATION: Op.AGENT, names.AGENT: COMPACT_AGENT}
        with span.child(f"{Op.AGENT} {COMPACT_AGENT}", attributes) as compacting:
            compaction = await self._summary(conversation, compacting)
            compacting.set({names.COMPACTED: compaction is not None})
        if compaction:
            conversation.history.compact(compaction)

    def _is_due(self, conversation: Conversation) -> bool:
        context = self.host.arm.tricks.context
        assert context and context.compact_at
        due_tokens: float = context.compact_at
        if conversation is self._last_tried:
            self._tokens_afterwards = self._tokens_afterwards or conversation.last_tokens
            due_tokens = max(due_tokens, _LEAST_GROWTH * self._tokens_afterwards)
        has_replied = conversation.last_tokens > 0
        return has_replied and conversation.next_tokens >= due_tokens

    async def _summary(self, conversation: Conversation, span: ActiveSpan) -> Compaction | None:
        """The conversation's summary. None if none came: the history then stays as it is."""
        writer, message = conversation, INSTRUCTION
        if COMPACT_AGENT in self.host.arm.agents:
            writer = self.host.new_agent(COMPACT_AGENT, SYSTEM, ()).conversation
            message = f"{conversation.history.transcript()}\n\n{INSTRUCTION}"
        try:
            return await writer.summarise(message, span)
        except GaveUp as error:
            if error.failure.kind != "context":
                raise
        return None
