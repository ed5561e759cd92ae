"""One node's side: it runs the trials that it is sent, and hands back what they make."""

import asyncio
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from pathlib import Path

from threeclocks.results.plans import Plan
from threeclocks.runner.agenda.resume import ResumeState
from threeclocks.runner.cluster.bundle import ExperimentBundle, unpack
from threeclocks.runner.cluster.outbox import NodeUpdate, Outbox, TrialKey
from threeclocks.runner.preflight import preflight
from threeclocks.runner.run import ActiveRun
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.schedule import TrialSpec
from threeclocks.runner.state import RunState, Stop
from threeclocks.runner.worker.context import RunContext
from threeclocks.runner.worker.worker import Worker
from threeclocks.sandbox.permissions import Permissions


class ClusterNode:
    """A Ray actor. The driver calls `open`, `prepare` and `begin`, and then polls for updates."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stack = AsyncExitStack()

    async def release(self) -> str:
        """The version of threeclocks on this node."""
        return version("threeclocks")

    async def open(
        self, bundle: ExperimentBundle, run_id: str, permissions: Permissions, is_first: bool
    ) -> tuple[Plan, Mapping[str, str | int]]:
        """Checks the experiment here. Returns its plan, and the facts of this node's engine."""
        folder = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="threeclocks-"))
        experiment = unpack(bundle, Path(folder))
        checking = preflight(experiment, run_id, permissions, notify=lambda line: None)
        resources = await self._stack.enter_async_context(checking)
        self._run_id = run_id
        self._task_fingerprints = bundle.fingerprints
        # Only the driver knows how many trials share an arm's hardware.
        self._worker = Worker(resources, meters_hardware=False, watches_servers=is_first)
        self._state = RunState(resources.plan.trials, experiment.limits.budget_usd)
        # Each is a trial, and the seconds for which it has queued. None means that no more come.
        self._orders: asyncio.Queue[tuple[TrialKey, float] | None] = asyncio.Queue()
        return resources.plan, resources.backend.facts

    async def prepare(self) -> dict[str, Mapping[str, str]]:
        """Makes the images, and returns the fingerprints of each task."""
        # Packing changes where a task's commit comes from, which must not change its fingerprint.
        return {
            task: self._worker.override_fingerprint(task, self._task_fingerprints[task])
            for task in await self._worker.prepare()
        }

    async def ask_servers(self) -> list[str]:
        return await self._worker.ask_servers()

    async def begin(self, resumed: ResumeState, content: bool) -> None:
        """Starts to take orders. The driver writes the run's start and its end."""
        state, scrub = self._state, self._worker.scrub
        state.spent_usd = resumed.spent_usd + resumed.estimated_usd
        state.driver = self._outbox = outbox = Outbox(self._name, state, scrub)
        writer = RunWriter(self._run_id, outbox, state, content=content, scrub=scrub)
        run = ActiveRun(self._run_id, writer, state, resumed, outbox.trial_ended)
        self._working = asyncio.create_task(state.run_until_abandoned(self._run_orders(run)))
        self._working.add_done_callback(lambda _: outbox.flush())

    async def start(self, key: TrialKey, queued_s: float) -> None:
        self._orders.put_nowait((key, queued_s))

    async def halt(self, stop: Stop, now: bool) -> None:
        self._state.halt(stop, now=now)

    async def finish(self) -> None:
        self._orders.put_nowait(None)

    async def next_update(self, total_usd: float, stop: Stop | None) -> NodeUpdate:
        """Waits for something to report, and returns it.

        By asking, the driver confirms that it has written the last update, and that `total_usd`
        includes that update's spending.
        """
        if stop:
            self._state.halt(stop)
        self._outbox.confirm(total_usd)
        update = await self._outbox.take()
        if self._working.done():
            self._working.result()  # raises a fault of ours
            update.is_last = True
        return update

    async def close(self) -> None:
        with suppress(OSError):
            await self._stack.aclose()

    async def _run_orders(self, run: ActiveRun) -> None:
        async with self._worker.started(run) as context, asyncio.TaskGroup() as group:
            while order := await self._orders.get():
                key, queued_s = order
                group.create_task(self._run_trial(context, key, queued_s))

    async def _run_trial(self, context: RunContext, key: TrialKey, queued_s: float) -> None:
        block, experiment = key.block, self._worker.experiment
        task = next(task for task in experiment.tasks if task.name == block.task)
        arm = next(arm for arm in experiment.arms if arm.name == key.arm)
        spec = TrialSpec(task, arm, block.repeat, block.concurrency)
        await self._worker.run_trial(context, spec, queued_s)
        self._outbox.trial_freed(key)
