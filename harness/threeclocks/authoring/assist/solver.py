"""Has a model try a mined task from its instruction alone, as an arm would."""

import asyncio

from threeclocks.accept.judge import Judge
from threeclocks.agent import loop
from threeclocks.agent.loop import Agent, LimitReached, UnknownEnding
from threeclocks.agent.toolbox import Toolbox
from threeclocks.agent.tools import TOOLS
from threeclocks.authoring.audit.marks import SOLVER_KEY, instruction_version
from threeclocks.authoring.check import judge_workspace
from threeclocks.authoring.spending import Spending
from threeclocks.authoring.task_toml import set_metadata
from threeclocks.models.conversation import Conversation
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.prices import uncached_call_usd
from threeclocks.sandbox.protocol import Backend
from threeclocks.spans import names
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.experiment import Limits
from threeclocks.spec.model import Model
from threeclocks.spec.task import Task

# The assumed size of an attempt. The estimate counts no caching, so most attempts cost less.
ASSUMED_CALLS, _ASSUMED_INPUT_TOKENS, _ASSUMED_OUTPUT_TOKENS = 15, 15_000, 400
_FIRST_CALL_TOKENS = 2000


def attempt_usd(model: Model) -> float | None:
    """An estimate of what one attempt costs. None if the model's price is unknown."""
    call_usd = uncached_call_usd(model, _ASSUMED_INPUT_TOKENS, _ASSUMED_OUTPUT_TOKENS)
    return None if call_usd is None else ASSUMED_CALLS * call_usd


async def try_task(task: Task, backend: Backend, endpoint: Endpoint, spending: Spending) -> bool:
    """Whether the model's work is accepted, which the task's file then records.

    Raises BudgetSpent and GaveUp, which say nothing of the task and are not recorded.
    """
    limits, model = Limits(), endpoint.model
    image = await backend.prepare(task)
    judge = await Judge.prepare(task, image)
    spending.expect(uncached_call_usd(model, _FIRST_CALL_TOKENS, _ASSUMED_OUTPUT_TOKENS))
    conversation = Conversation(endpoint, spending, loop.SYSTEM, [tool.spec for tool in TOOLS])
    stopped = ""
    async with image.start() as sandbox:
        toolbox = Toolbox(TOOLS, sandbox, limits.tool_seconds, {})
        agent = Agent(names.MAIN_AGENT, conversation, toolbox, limits.turns)
        try:
            async with asyncio.timeout(limits.seconds):
                await agent.work(task.instruction, Tracer(lambda span: None).root(names.Op.AGENT))
        except (LimitReached, UnknownEnding, TimeoutError) as error:
            stopped = f"{str(error) or 'its time ran out'}; "
        judged = await judge_workspace(judge, sandbox)
    attempt = {"model": model.name, "accepted": judged.accepted}
    if not judged.accepted:
        attempt["why"] = backend.permissions.scrubbed(stopped + judged.why)[:300]
    set_metadata(task.file, SOLVER_KEY, {**attempt, "instruction": instruction_version(task)})
    return judged.accepted
