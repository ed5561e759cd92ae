"""The agent: ask the model, run its tools, and go on until it calls none."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from threeclocks.agent import unfinished
from threeclocks.agent.toolbox import Toolbox
from threeclocks.models.conversation import Conversation, GaveUp
from threeclocks.models.reply import Reply, ToolResult
from threeclocks.spans import names
from threeclocks.spans.messages import input_messages, system_instructions
from threeclocks.spans.names import Ending
from threeclocks.spans.tracer import ActiveSpan

SYSTEM = """\
You are an engineer. You work alone, with the tools, in a workspace that holds the task's files. \
Paths are relative to the workspace, and each command starts there.
Nobody can answer questions, so decide for yourself and finish the whole task. Change only what \
the task needs, and check your work where you can.
When you are done, reply with a short summary and no tool call. Your work is then judged."""

CONTEXT_FULL = "the context is full"


class LimitReached(Exception):
    """A limit on time, turns, context or output ended the work. The message says which."""


def turn_limit_reason(turns: int) -> str:
    return f"the limit of {turns} turns was reached"


class UnknownEnding(Exception):
    """Replies keep ending for an unknown reason, so nobody can say whether the agent is done."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(unfinished.unknown_reason(reply))
        self.text = reply.text


@dataclass
class Agent:
    """One conversation and its tools: the main agent, or one that a trick adds."""

    name: str
    conversation: Conversation
    toolbox: Toolbox
    turns: int  # for each attempt
    before_call: Sequence[Callable[["Agent", ActiveSpan], Awaitable[None]]] = ()  # of tricks
    turns_taken: int = 0

    async def work(self, message: str, parent: ActiveSpan, *, same_attempt: bool = False) -> str:
        """Works on `message`, and returns the last reply's text. The conversation carries on.

        Raises LimitReached, UnknownEnding and GaveUp.
        """
        if not same_attempt:
            self.turns_taken = 0
        try:
            return await self._take_turns(message, parent)
        finally:
            self.toolbox.expect_no_calls()

    async def _take_turns(self, message: str, parent: ActiveSpan) -> str:
        with parent.child(f"{names.Op.AGENT} {self.name}", self._span_attributes(message)) as span:
            self.conversation.tell(message)
            unfinished_in_a_row, was_questioned = 0, False
            while self.turns_taken < self.turns:
                self.turns_taken += 1
                reply = await self._ask(span)
                if reply.tool_calls and reply.ending not in unfinished.RUNS_NO_TOOLS:
                    unfinished_in_a_row, was_questioned = 0, False
                    self.conversation.give(await self.toolbox.run(reply.tool_calls, span))
                elif reply.ending is Ending.COMPLETE:
                    # A model that ends in this way twice has ended its turn on purpose.
                    if was_questioned or not unfinished.may_not_be_final(reply):
                        return reply.text
                    was_questioned = True
                    self.conversation.tell(unfinished.notice(reply))
                elif reply.ending is not Ending.PAUSED:
                    unfinished_in_a_row += 1
                    self._handle_unfinished(reply, unfinished_in_a_row)
            raise LimitReached(turn_limit_reason(self.turns))

    async def _ask(self, span: ActiveSpan) -> Reply:
        """The next reply. A full context is a limit, and no failure of the provider."""
        for hook in self.before_call:
            await hook(self, span)
        self.toolbox.expect_calls()
        try:
            return await self.conversation.ask(span)
        except GaveUp as error:
            if error.failure.kind != "context":
                raise
        raise LimitReached(CONTEXT_FULL)

    def _handle_unfinished(self, reply: Reply, in_a_row: int) -> None:
        """Tells the model why its reply did not count, or raises if that is of no more use."""
        notice = unfinished.notice(reply)
        # Each call in the history needs a result even if this raises, since the conversation may go
        # on: a reviewer is asked again in the next round.
        calls = [] if reply.ending is Ending.REFUSED else reply.tool_calls
        if calls:
            self.conversation.give([ToolResult(call.id, notice, is_error=True) for call in calls])
        if reply.ending is Ending.CONTEXT_FULL:
            raise LimitReached(CONTEXT_FULL)
        if in_a_row >= unfinished.MOST_IN_A_ROW:
            if reply.ending is Ending.UNKNOWN:
                raise UnknownEnding(reply)
            raise LimitReached(unfinished.limit(reply, self.conversation.model.output_cap))
        if not calls:
            self.conversation.tell(notice)

    def _span_attributes(self, message: str) -> dict[str, str]:
        return {
            names.OPERATION: names.Op.AGENT,
            names.AGENT: self.name,
            names.SYSTEM_INSTRUCTIONS: system_instructions(self.conversation.system),
            names.INPUT_MESSAGES: input_messages(message),
        }
