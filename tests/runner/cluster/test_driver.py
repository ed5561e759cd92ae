"""The cluster's driver and a node in one process, where their messages can be delayed."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from tests.models.canned import CUT, Response, canned, chat, refusal, says, sse
from tests.runner.trials import at
from threeclocks.api.progress import Progress
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.cluster.bundle import pack
from threeclocks.runner.cluster.driver import ClusterDriver
from threeclocks.runner.cluster.node import ClusterNode
from threeclocks.runner.cluster.remote import RemoteNode
from threeclocks.runner.run import Run
from threeclocks.runner.schedule import schedule
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.experiment import load
from threeclocks.store.journal import Journal, is_note

pytestmark = pytest.mark.anyio


class LateNode:
    """A node whose word to abandon the run comes only with that of the trial's end."""

    def __init__(self, node):
        self.node = node

    def __getattr__(self, name):
        method = self.late_update if name == "next_update" else getattr(self.node, name)
        return SimpleNamespace(remote=lambda *given: asyncio.ensure_future(method(*given)))

    async def late_update(self, *given):
        update = await self.node.next_update(*given)
        while update.abandon and not update.is_last:
            more = await self.node.next_update(given[0] + update.spent_usd, given[1])
            update.spans += more.spans
            update.ended += more.ended
            update.freed += more.freed
            update.is_last = more.is_last
        return update


@asynccontextmanager
async def run_on_a_late_node(experiment):
    node = RemoteNode("n", LateNode(ClusterNode("n")), 1)
    plan, facts = await node.ask("open", pack(experiment, 1), "r", Permissions(), True)
    driver = ClusterDriver(experiment, plan, facts, [node], lambda line: None)
    run = Run("r", driver)
    await run.prepare()
    yield run, schedule(experiment)
    await node.ask("close")


async def test_the_driver_has_written_each_request_before_a_node_sends_it(lab):
    on_record = []

    def cut(request):
        on_record.append(sum(map(is_note, journal.path.read_bytes().splitlines())))
        return Response([sse(chat({"content": "word " * 12_000})), CUT])  # taken for $0.20

    with canned(cut) as server:
        experiment = load(lab.keys({"a": at(server)}, repeats=5, limits={"budget_usd": 0.5}))
        async with run_on_a_late_node(experiment) as (run, rounds):
            with Journal(lab.db, "r") as journal:
                conditions = run.conditions(command=None)
                await run.execute(
                    journal, Progress(False), rounds, ResumeState(), conditions=conditions
                )
    assert on_record == [1, 2, 3] and "budget" in run.state.stop.reason
    assert (run.state.unpriced_calls, run.state.estimated_usd) == (3, pytest.approx(0.6, abs=0.02))


async def test_a_finished_trial_of_a_half_done_block_outlives_an_abandoned_run(lab):
    with canned(says("openai-chat"), refusal(401)) as server:
        experiment = load(lab.keys({name: at(server) for name in "abc"}))
        async with run_on_a_late_node(experiment) as (run, rounds):
            with Journal(lab.db, "r") as journal:
                conditions = run.conditions(command=None)
                await run.execute(
                    journal, Progress(False), rounds, ResumeState(), conditions=conditions
                )
    assert [outcome for outcome, _ in lab.outcomes()] == ["rejected", "interrupted"]
