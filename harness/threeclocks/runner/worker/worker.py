"""The executor that runs trials on this machine."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from threeclocks.accept.judge import Judge
from threeclocks.accept.rubric.model_judge import ModelJudge
from threeclocks.runner.arm_setup.image import arm_image
from threeclocks.runner.fingerprints import arm_fingerprints, task_fingerprints
from threeclocks.runner.monitor.host import HostMonitor
from threeclocks.runner.monitor.hourly_cost import hourly_meters
from threeclocks.runner.monitor.servers import Servers
from threeclocks.runner.outages.detector import OutageDetector
from threeclocks.runner.outages.endpoint_checks import EndpointChecks
from threeclocks.runner.preflight import RunResources
from threeclocks.runner.run import ActiveRun, Preparation
from threeclocks.runner.run_calls import RunCalls
from threeclocks.runner.schedule import Round, TrialSpec
from threeclocks.runner.worker.context import PreparedArm, PreparedTask, RunContext
from threeclocks.runner.worker.startup_limiter import StartupLimiter
from threeclocks.runner.worker.stream import QueuedTrial, TrialStream, streams_of
from threeclocks.runner.worker.trial_runner import TrialRunner
from threeclocks.sandbox.protocol import explaining_failed_start
from threeclocks.sandbox.waiting import run_together
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spec.experiment import Arm
from threeclocks.spec.task import Task

_PREPARED_AT_ONCE = 2


class Worker:
    """Makes the tasks' images on this machine, and runs trials in them.

    On its own it is a run's `Executor`. A cluster's node holds one, and hands it single trials.
    `context_for` may give a trial another context than the run's, as a replay does.
    """

    def __init__(
        self,
        resources: RunResources,
        *,
        context_for: Callable[[RunContext, TrialSpec], RunContext] = lambda context, spec: context,
        meters_hardware: bool = True,
        watches_servers: bool = True,
    ) -> None:
        self.experiment = resources.experiment
        self.plan = resources.plan
        self.facts = resources.backend.facts
        self.scrub: Callable[[str], str] = resources.secrets.scrub
        self._resources = resources
        self._context_for = context_for
        self._meters_hardware = meters_hardware
        self._servers = Servers(
            self.experiment.arms if watches_servers else (), resources.endpoints
        )
        self._tasks: dict[str, PreparedTask] = {}

    async def prepare(self) -> dict[str, Preparation]:
        preparations: dict[str, Preparation] = {}
        semaphore = asyncio.Semaphore(_PREPARED_AT_ONCE)

        async def prepare(task: Task) -> None:
            async with semaphore:
                start_ns = now_ns()
                self._tasks[task.name] = prepared = await self._prepare_task(task)
                preparations[task.name] = Preparation(prepared.fingerprints, start_ns, now_ns())

        await run_together(prepare(task) for task in self.experiment.tasks)
        return preparations

    def override_fingerprint(self, task: str, fingerprint: str) -> Mapping[str, str]:
        """Replaces a prepared task's own fingerprint. Returns all of that task's fingerprints."""
        fingerprints = {**self._tasks[task].fingerprints, "task": fingerprint}
        self._tasks[task] = replace(self._tasks[task], fingerprints=fingerprints)
        return fingerprints

    async def ask_servers(self) -> list[str]:
        return [self.scrub(warning) for warning in await self._servers.ask()]

    async def run_rounds(self, run: ActiveRun, rounds: Iterable[Round]) -> None:
        async with self.started(run) as context:
            for round_ in rounds:
                since_ns = now_ns()
                async with asyncio.TaskGroup() as group:
                    for stream in streams_of(round_, context):
                        group.create_task(self._run_stream(context, stream, since_ns))

    @asynccontextmanager
    async def started(self, run: ActiveRun) -> AsyncIterator[RunContext]:
        """Watches the host, the servers and for outages, while the caller runs trials."""
        experiment, run_span = self.experiment, run.writer.run_span
        arms = {arm.name: self._prepare_arm(arm) for arm in experiment.arms}
        checks = EndpointChecks(run_span, run.state, experiment.limits)
        outages = OutageDetector(run.state, experiment.tasks, checks)
        for name, arm in arms.items():
            outages.remember(name, arm.endpoints, run.resumed)
        model_judge = None
        if endpoint := self._resources.judge:
            hooks = RunCalls(run.state, experiment.limits.retries)
            model_judge = ModelJudge(endpoint, hooks, run.writer.tracer, run.run_id)
        context = RunContext(
            run=run,
            experiment=experiment,
            tasks=self._tasks,
            arms=arms,
            secrets=self._resources.secrets,
            host=HostMonitor(),
            startup=StartupLimiter(max(int(self.facts["cpus"]), 2)),
            outages=outages,
            model_judge=model_judge,
        )
        monitoring = asyncio.create_task(context.host.run())
        try:
            async with self._servers.watched(run_span):
                yield context
            for endpoints in self._resources.endpoints.values():
                await outages.decide(endpoints, is_last=True)
        finally:
            outages.close()
            monitoring.cancel()

    async def run_trial(self, context: RunContext, spec: TrialSpec, queued_s: float) -> None:
        """Runs one trial by itself. Its verdict starts its own second sandbox."""
        await self._run_trial(context, QueuedTrial(spec), queued_s)

    async def _run_trial(
        self,
        context: RunContext,
        queued: QueuedTrial,
        queued_s: float,
        stream: TrialStream | None = None,
    ) -> None:
        spec, prepare_next = queued.spec, stream.prepare_next if stream else None
        with self._servers.in_use(spec.arm.name, spec.concurrency):
            await TrialRunner(self._context_for(context, spec), queued, prepare_next).run(queued_s)

    async def _run_stream(self, context: RunContext, stream: TrialStream, since_ns: int) -> None:
        async with aclosing(stream):
            while queued := stream.take():
                async with queued.cleanup:  # a trial that never starts still has its spare
                    if not context.run.state.may_spend():
                        return
                    await self._run_trial(context, queued, seconds(now_ns() - since_ns), stream)
                await context.run.writer.sync()

    async def _prepare_task(self, task: Task) -> PreparedTask:
        backend = self._resources.backend
        with explaining_failed_start(task):
            image = await backend.prepare(task)
            judge = await Judge.prepare(task, image)
            images = {
                arm.name: await arm_image(arm, task, image, backend, judge, self.experiment.limits)
                for arm in self.experiment.arms
            }
        fingerprints = task_fingerprints(task, image)
        if image.emulation:
            fingerprints["emulated"] = image.emulation
        return PreparedTask(images, judge, fingerprints)

    def _prepare_arm(self, arm: Arm) -> PreparedArm:
        return PreparedArm(
            endpoints=dict(zip(arm.agents, self._resources.endpoints[arm.name], strict=True)),
            hourly_meters=hourly_meters(arm) if self._meters_hardware else (),
            fingerprints=arm_fingerprints(arm, self.experiment),
        )
