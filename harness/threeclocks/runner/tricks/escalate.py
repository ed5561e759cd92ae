"""`escalate`: another model takes over, after some turns or after the first attempt."""

from threeclocks.agent.loop import Agent, LimitReached
from threeclocks.runner.trial.agent import GaveWay
from threeclocks.runner.tricks.trick import Trick, TrickHost, Work
from threeclocks.spans import names
from threeclocks.spans.names import ESCALATE_AGENT, MAIN_AGENT, Escalation
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task


class TurnsUsedUp(Exception):
    """The main model has had its `after_turns`."""


class EscalateTrick(Trick):
    """Hands the task to the second model. The two share one arm's turns, attempts and time."""

    def __init__(self, host: TrickHost) -> None:
        super().__init__(host)
        assert host.arm.tricks.escalation
        self._table = host.arm.tricks.escalation
        self._due: Escalation | None = None  # at the start of the next attempt

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return arm.tricks.escalation is not None

    async def work(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        if self.host.lead.name != MAIN_AGENT:
            await go_on(message, attempt)
        elif self._due:
            feedback = message if self._due is Escalation.REJECTION else ""
            await go_on(await self._take_over(self._due, feedback, attempt), attempt)
        else:
            await self._first_attempt(message, attempt, go_on)

    async def _first_attempt(self, message: str, attempt: ActiveSpan, go_on: Work) -> None:
        host = self.host
        try:
            await go_on(message, attempt)
        except TurnsUsedUp:
            opening = await self._take_over(Escalation.TURNS, "", attempt)
            host.lead.turns_taken = self._table.after_turns or 0
            await go_on(opening, attempt)
        except LimitReached:  # on turns, context or output: the time limit cancels the work instead
            if host.experiment.attempts_at(host.task) == 1:
                raise
            self._due = Escalation.LIMIT
            raise GaveWay from None

    async def before_call(self, lead: Agent, span: ActiveSpan) -> None:
        after_turns = self._table.after_turns
        if lead.name == MAIN_AGENT and after_turns and lead.turns_taken > after_turns:
            raise TurnsUsedUp

    def judged(self, accepted: bool) -> None:
        self._due = Escalation.REJECTION

    async def _take_over(self, why: Escalation, feedback: str, attempt: ActiveSpan) -> str:
        """Replaces the lead, and returns the first message to the new one.

        It gets the conversation as text, since no model takes the thinking of another.
        """
        attempt.set({names.ESCALATION: why})
        earlier = self.host.lead.conversation.history
        await self.host.replace_lead(ESCALATE_AGENT, attempt, fresh=self._table.fresh)
        if self._table.fresh:
            return self.host.task.instruction
        self.host.lead.conversation.history.inherit(earlier)
        opening = f"{names.TAKE_OVER_OPENING} The workspace is as they left it. Finish the task."
        return "\n\n".join(filter(None, [opening, earlier.transcript(), feedback]))
