"""All that surrounds a trial: its place in the queue, its span, its meters and its teardown."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from threeclocks.runner.outages.detector import Suspect
from threeclocks.runner.state import Finished
from threeclocks.runner.trial.attempts import Trial
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.runner.worker.agents import new_agent
from threeclocks.runner.worker.context import RunContext
from threeclocks.runner.worker.outcome import TrialEnding, ending_of
from threeclocks.runner.worker.stream import QueuedTrial
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import trial_id_of
from threeclocks.spans.tracer import ActiveSpan, Attributes

_TEARDOWN_ERRORS = (SandboxDied, SandboxBroke, OSError, asyncio.CancelledError)
_PEAK_MEMORY_TIMEOUT_S = 5


class TrialRunner:
    """Runs one `Trial`, writes its span, and reports it to the run.

    `prepare_next` runs during the trial's teardown, and its time counts as a part of that.
    """

    def __init__(
        self,
        context: RunContext,
        queued: QueuedTrial,
        prepare_next: Callable[[], Coroutine[None, None, None]] | None = None,
    ) -> None:
        spec = queued.spec
        self._context = context
        self._run = context.run
        self._spec = spec
        self._block: Attributes = {
            names.TASK: spec.task.name,
            names.REPEAT: spec.repeat,
            names.CONCURRENCY: spec.concurrency,
        }
        self._task = context.tasks[spec.task.name]
        self._arm = context.arms[spec.arm.name]
        self._limits = TrialLimits(context.run.state, context.experiment.limits)
        self._cleanup = queued.cleanup
        self._prepare_next = prepare_next
        self._host_slept = False
        self._trial = Trial(
            task=spec.task,
            image=self._task.images[spec.arm.name].image,
            judge=self._task.judge,
            model_judge=context.model_judge,
            attempts=context.experiment.attempts_at(spec.task),
            limits=self._limits,
            new_agent=partial(new_agent, context, spec, self._limits),
            spare=queued.spare,
        )

    async def run(self, queued_s: float) -> None:
        """Runs the trial. Cancelling it gives the outcome `interrupted`."""
        waiting_since_ns = now_ns()
        end_startup = await self._context.startup.enter()
        queued_s += seconds(now_ns() - waiting_since_ns)
        with ExitStack() as meters:
            meters.callback(end_startup)
            if not self._run.state.may_spend():
                return
            load = meters.enter_context(self._context.host.during(self._note_sleep))
            shares = [meters.enter_context(meter.in_use()) for meter in self._arm.hourly_meters]
            span = self._open_span(queued_s)
            ending = await self._run_steps(span, end_startup)
            verdict_ns = now_ns()
        ending = self._amended(ending)
        suspect = self._suspect(ending)
        if shares:
            hardware_usd = sum(share.usd for share in shares)
            self._run.state.spent_usd += hardware_usd
            span.set({names.HARDWARE_USD: hardware_usd})
        async with self._preparing_next():
            peak_memory_bytes = await self._tear_down(ending.outcome)
        span.set(
            {
                names.SIMULATED: self._limits.simulated or None,
                names.LOOP_LAG_S: load.loop_lag_s,
                names.HOST_BUSY_SHARE: load.host_busy_share,
                names.PEAK_MEMORY_BYTES: peak_memory_bytes,
                names.TEARDOWN_S: seconds(now_ns() - verdict_ns),
            }
        )
        await self._write_or_hold(span, ending, verdict_ns, suspect)

    def _open_span(self, queued_s: float) -> ActiveSpan:
        spec, resumed = self._spec, self._run.resumed
        attributes: Attributes = {
            names.RUN_ID: self._run.run_id,
            names.ARM: spec.arm.name,
            **self._block,
            names.TAGS: json.dumps(spec.task.tags),
            names.ATTEMPTS: 0,
            names.SPLIT_BLOCK: resumed.splits_block(spec) or None,
            names.EXTENSION: resumed.extension or None,
            names.DRIFT_CHECK: resumed.is_done(spec) or None,
            names.QUEUED_S: queued_s,
            names.SIMULATED: any(model.simulation for model in spec.arm.models) or None,
            names.FINGERPRINTS: json.dumps({**self._task.fingerprints, **self._arm.fingerprints}),
        }
        span = self._run.writer.tracer.root(Op.TRIAL, attributes)
        span.set({names.TRIAL_ID: trial_id_of(span.trace_id)})
        return span

    async def _run_steps(self, span: ActiveSpan, end_startup: Callable[[], None]) -> TrialEnding:
        self._limits.start_clock()
        try:
            trial_sandbox = await self._trial.start(span, self._cleanup, self._block)
            end_startup()
            outcome, reason = await self._trial.solve(trial_sandbox, span)
        except (Exception, asyncio.CancelledError) as error:
            return ending_of(error, self._limits, self._run.state)
        return TrialEnding(outcome, reason)

    def _note_sleep(self) -> None:
        self._host_slept = True

    def _amended(self, ending: TrialEnding) -> TrialEnding:
        """The ending, with what the host's monitor and the agent know about it."""
        if self._host_slept:
            return TrialEnding(Outcome.INTERRUPTED, "the host slept or stalled during the trial")
        agent = self._trial.agent
        if agent is None or ending.outcome in (Outcome.ACCEPTED, Outcome.INTERRUPTED):
            return ending
        if ending.outcome is Outcome.REJECTED:
            ending = replace(ending, provider_error=agent.unraised_failure())
        keeps_content = self._run.writer.tracer.keeps_content
        return replace(ending, reason=agent.explain(ending.reason, keeps_content=keeps_content))

    def _suspect(self, ending: TrialEnding) -> Suspect | None:
        """Registers a provider's error that ended the trial, as it may not be the arm's doing."""
        error, agent, outages = ending.provider_error, self._trial.agent, self._context.outages
        if error is None or agent is None or outages is None:
            return None
        call = self._limits.last_failed[error.endpoint]
        is_opening = agent.has_standard_opening and not self._limits.answered_ns
        return outages.suspect(error, call, self._spec.task.name, is_opening=is_opening)

    @asynccontextmanager
    async def _preparing_next(self) -> AsyncIterator[None]:
        preparing = asyncio.create_task(self._prepare_next()) if self._prepare_next else None
        try:
            yield
        finally:
            if preparing:
                with suppress(*_TEARDOWN_ERRORS):
                    await preparing

    async def _tear_down(self, outcome: Outcome) -> int | None:
        """Removes the sandboxes, and returns the peak memory. No error here changes the verdict."""
        peak_bytes = None
        if sandbox := self._limits.sandbox:
            with suppress(*_TEARDOWN_ERRORS):
                async with asyncio.timeout(_PEAK_MEMORY_TIMEOUT_S):
                    peak_bytes = await sandbox.peak_memory_bytes()
        with suppress(*_TEARDOWN_ERRORS):
            await self._cleanup.aclose()
        if agent := self._trial.agent:
            with suppress(*_TEARDOWN_ERRORS):
                await agent.close(trial_counts=outcome.counts)
        return peak_bytes

    async def _write_or_hold(
        self, span: ActiveSpan, ending: TrialEnding, verdict_ns: int, suspect: Suspect | None
    ) -> None:
        """Writes the trial now, or leaves that to the outage detector if it is a suspect."""
        task_s = seconds(verdict_ns - span.start_ns) - self._limits.held_s

        def write(interruption: str | None) -> None:
            final = TrialEnding(Outcome.INTERRUPTED, interruption) if interruption else ending
            span.set({names.OUTCOME: final.outcome, names.REASON: final.reason})
            span.end(verdict_ns)
            trial_id = trial_id_of(span.trace_id)
            self._run.report(Finished(self._spec, trial_id, final.outcome, final.reason, task_s))

        outages = self._context.outages
        if outages is None:
            write(None)
            return
        if suspect:
            outages.hold(suspect, write)
        else:
            write(None)
            if ending.outcome in (Outcome.ACCEPTED, Outcome.REJECTED, Outcome.LIMIT):
                outages.finished(self._spec.task.name, self._limits.answered_ns)
        await outages.decide(list(self._arm.endpoints.values()))
