"""`context.keep_results`: all but the last few tool results are cleared from the history."""

from threeclocks.agent.loop import Agent
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task


class KeepResultsTrick(Trick):
    """A provider that has an edit for this is sent the whole history, and the edit."""

    @staticmethod
    def is_in(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.context and arm.tricks.context.keep_results)

    async def before_call(self, lead: Agent, span: ActiveSpan) -> None:
        context, conversation = self.host.arm.tricks.context, lead.conversation
        assert context and context.keep_results
        by_provider = conversation.model.clears_results
        conversation.history.clear_results(context.keep_results, in_messages=not by_provider)
