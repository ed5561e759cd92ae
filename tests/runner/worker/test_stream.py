import asyncio
from contextlib import closing

import pytest

from tests.runner.trials import simulated
from threeclocks.accept.commands.fresh_sandbox import FreshSandbox
from threeclocks.runner.state import Stop
from threeclocks.runner.worker.stream import TrialStream
from threeclocks.sandbox.docker.engine import connect
from threeclocks.sandbox.protocol import SandboxBroke


@pytest.fixture
def spares(monkeypatch):
    """For each run of a task's commands, the spare sandbox that it was given."""
    given, check = [], FreshSandbox.check

    async def noting(self, carried, verify, cleanup, spare):
        given.append(spare)
        return await check(self, carried, verify, cleanup, spare)

    monkeypatch.setattr(FreshSandbox, "check", noting)
    return given


def containers_of(lab):
    ((run_id,),) = lab.rows("SELECT run_id FROM runs")
    with closing(connect()) as client:
        return client.api.containers(all=True, filters={"label": f"threeclocks.run={run_id}"})


@pytest.mark.docker
def test_a_spare_serves_one_verdict_and_all_arms_of_a_block_or_none(lab, spares):
    lab.task("echo no > note.txt", "echo done > note.txt")
    arms = {"a": simulated(), "b": simulated()}
    lab.run(arms, sandbox="docker", repeats=2, attempts=2, concurrency=1)
    assert [outcome for outcome, _ in lab.outcomes()] == ["accepted"] * 4
    assert [bool(spare) for spare in spares] == [False] * 4 + [True, False] * 2
    gaps = """SELECT abs(any_value(task_s) - sum(seconds)) < 1e-6
        FROM trials JOIN ledger USING (trial_id) GROUP BY trial_id"""
    assert lab.rows(gaps) == [(True,)] * 4
    assert not containers_of(lab)


@pytest.mark.docker
def test_a_spare_that_is_lost_or_would_not_start_is_replaced(lab, spares, monkeypatch):
    started, start_spare = [], FreshSandbox.start_spare

    async def failing(self, cleanup):
        started.append(await start_spare(self, cleanup))
        if len(started) == 2:
            raise SandboxBroke("it would not start")
        started[0].stop()
        return started[0]

    monkeypatch.setattr(FreshSandbox, "start_spare", failing)
    lab.run(sandbox="docker", repeats=3, concurrency=1)
    assert [outcome for outcome, _ in lab.outcomes()] == ["accepted"] * 3
    assert spares == [None, started[0], None]
    assert not containers_of(lab)


@pytest.mark.docker
@pytest.mark.parametrize("now", [False, True])
def test_a_run_that_stops_removes_the_spare_of_a_trial_that_never_starts(lab, monkeypatch, now):
    prepare_next = TrialStream.prepare_next

    async def stopping(self):
        preparing = asyncio.create_task(prepare_next(self))
        await asyncio.sleep(0.02)
        self._context.run.state.halt(Stop("it was told to"), now=now)
        await preparing

    monkeypatch.setattr(TrialStream, "prepare_next", stopping)
    assert lab.run(sandbox="docker", repeats=2, concurrency=1).status == "incomplete"
    assert [outcome for outcome, _ in lab.outcomes()] == ["accepted"]
    assert not containers_of(lab)


def test_a_local_agent_could_reach_a_spare_so_there_is_none(lab, spares):
    lab.run(repeats=2, concurrency=1)
    assert spares == [None, None]
