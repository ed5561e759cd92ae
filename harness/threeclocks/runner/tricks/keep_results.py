"""`context.keep_results`: all but the last few tool results are cleared from the history."""

from threeclocks.agent.loop import Agent
from threeclocks.runner.tricks.trick import Trick
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task


class KeepResultsTrick(Trick):
    """Clears old results. A provider that can clear them itself is asked to, and is sent all."""

    @staticmethod
    def applies_to(arm: Arm, task: Task) -> bool:
        return bool(arm.tricks.context and arm.tricks.context.keep_results)

    async def before_call(self, lead: Agent, span: ActiveSpan) -> None:
        context, conversation = self.host.arm.tricks.context, lead.conversation
        assert context and context.keep_results
        by_provider = conversation.model.clears_results
        conversation.history.clear_results(context.keep_results, in_messages=not by_provider)
