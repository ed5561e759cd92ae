"""The run's own calls, which tell whose doing an error was. They are in no trial and no arm."""

import asyncio

import httpx2

from threeclocks.agent import loop
from threeclocks.agent.tools import TOOLS
from threeclocks.errors import BadInput
from threeclocks.models.chat_span import end_chat, note_chat, start_chat
from threeclocks.models.conversation import Conversation, GaveUp, wait_until_allowed
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.reply import ToolResult
from threeclocks.runner.run_calls import RunCalls
from threeclocks.runner.state import RunState
from threeclocks.spans.clock import now_ns
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.experiment import Limits
from threeclocks.spec.task import Task

_MOST_RETRIES = 2


class EndpointChecks(RunCalls):
    """Asks an endpoint whether it works. It is also the `CallHooks` of those calls.

    Each check raises Stopped if the run may pay for no more calls.
    """

    def __init__(self, run: ActiveSpan, state: RunState, limits: Limits) -> None:
        super().__init__(state, min(limits.retries, _MOST_RETRIES))
        self._run_span = run
        self._seconds = limits.seconds + limits.stall_seconds

    async def answers(self, endpoint: Endpoint, task: Task, turns: int) -> bool:
        """Whether the endpoint answers the first turns of `task`. No tool is run."""
        conversation = Conversation(endpoint, self, loop.SYSTEM, [tool.spec for tool in TOOLS])
        conversation.tell(task.instruction)
        try:
            async with asyncio.timeout(self._seconds):
                for _ in range(turns):
                    reply = await conversation.ask(self._run_span)
                    if reply.tool_calls:
                        results = [ToolResult(call.id, "Not run.") for call in reply.tool_calls]
                        conversation.give(results)
                    else:
                        conversation.tell("Go on.")
        except (GaveUp, TimeoutError, BadInput):
            return False
        return True

    async def fails_again(self, endpoint: Endpoint, failed: Call) -> bool:
        """Whether the very request of `failed` fails once more, and in the same way."""
        assert failed.failure and failed.failed_request is not None
        call, model = failed.again(), failed.priced_as or endpoint.model
        try:
            async with asyncio.timeout(self._seconds):
                await wait_until_allowed(endpoint, self, self._run_span)
                seq = await self.next_call()
                start_ns = now_ns()
                await note_chat(self._run_span, model, seq, start_ns, call)
                chat = start_chat(self._run_span, model, seq, start_ns, call.span_id)
                try:
                    if isinstance(request := failed.failed_request, httpx2.Request):
                        await endpoint.relay(request, call, _DiscardingReceiver(), lambda: None)
                    else:
                        await endpoint.send(request, call)
                finally:
                    self.called(endpoint, call, end_chat(chat, model, call))
        except (TimeoutError, BadInput):
            return False
        return call.failure is not None and call.failure.kind == failed.failure.kind


class _DiscardingReceiver:
    """Receives the reply to an external agent's request, when that agent has gone."""

    async def begin(self, response: httpx2.Response) -> None: ...

    async def write(self, chunk: bytes) -> None: ...
