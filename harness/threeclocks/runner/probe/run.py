"""A probe: each arm alone, at each size of input and each number of streams."""

import asyncio
import json
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass

from threeclocks.models.conversation import Conversation, GaveUp
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.http.timestamped_reader import read_ahead
from threeclocks.models.keys import Secrets
from threeclocks.results.plans import ProbePlan
from threeclocks.runner.monitor.host import HostMonitor
from threeclocks.runner.monitor.hourly_cost import HourlyCostMeter
from threeclocks.runner.probe.pace import pace
from threeclocks.runner.probe.plan import Target
from threeclocks.runner.probe.prompts import prompt
from threeclocks.runner.run_writer import RunWriter
from threeclocks.runner.state import INTERRUPTED, RunState, Stop, Stopped
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.names import Op
from threeclocks.spans.span import SpanLog
from threeclocks.spans.tracer import Attributes

_WRONG_SET_UP = ("request", "connect", "not_a_stream")


@dataclass
class Batch:
    """One arm at one input, with a number of streams that are each replaced as they end."""

    target: Target
    endpoint: Endpoint
    concurrency: int
    calls: int
    failures: int = 0
    seconds: float = 0


class _SampleHooks:
    """The `CallHooks` of one request, which is not tried again."""

    retries = 0

    def __init__(self, seq: int) -> None:
        self._seq = seq
        self.call: Call | None = None

    async def next_call(self) -> int:
        return self._seq

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        self.call = call

    def outside_the_clocks(self) -> AbstractContextManager[None]:
        return nullcontext()


class Probe:
    """One run of a probe."""

    def __init__(
        self,
        run_id: str,
        plan: ProbePlan,
        state: RunState,
        secrets: Secrets,
        log: SpanLog,
        notify: Callable[[str], None],
    ) -> None:
        self._run_id = run_id
        self._plan = plan
        self._state = state
        self._writer = RunWriter(
            run_id, log, state, content=True, scrub=secrets.scrub, notify=notify
        )
        self._host = HostMonitor()
        self._calls_begun = 0
        self._first_failure: GaveUp | None = None

    async def execute(
        self,
        targets: Sequence[Target],
        endpoints: Sequence[Endpoint],
        on_finished: Callable[[Batch], None],
    ) -> None:
        """Times each target at its endpoint. It leaves `state.stop` set if it is incomplete."""
        self._write_start()
        for target in targets:
            prompt(target.workload)  # the first is slow to make
        monitoring = asyncio.create_task(self._host.run())
        try:
            await self._state.run_until_abandoned(
                self._run_batches(targets, endpoints, on_finished)
            )
        except BaseException:
            self._state.halt(INTERRUPTED)
            raise
        finally:
            monitoring.cancel()
            self._writer.write_end()

    def _write_start(self) -> None:
        plan = self._plan
        conditions = plan.to_dict() | {"host": {"name": platform.node()}}
        self._writer.write_start(
            plan.name,
            {
                names.RUN_KIND: names.PROBE,
                names.SIMULATED: any(arm.simulated for arm in plan.arms) or None,
                names.CONDITIONS: json.dumps(conditions),
            },
        )

    async def _run_batches(
        self,
        targets: Sequence[Target],
        endpoints: Sequence[Endpoint],
        on_finished: Callable[[Batch], None],
    ) -> None:
        for target, endpoint in zip(targets, endpoints, strict=True):
            for level in self._plan.concurrency:
                batch = Batch(target, endpoint, level, calls=level * self._plan.samples)
                await self._run_batch(batch)
                if self._state.stop:
                    return
                on_finished(batch)
        # One refusal among answers is a result. With no answer at all, the set-up is wrong.
        error = self._first_failure
        any_answered = any(endpoint.has_answered for endpoint in endpoints)
        if error and not any_answered and error.failure.kind in _WRONG_SET_UP:
            self._state.halt_for(error)

    async def _run_batch(self, batch: Batch) -> None:
        per_hour_usd = batch.target.model.per_hour_usd
        meter = None if per_hour_usd is None else HourlyCostMeter(per_hour_usd)
        calls_left, start_ns = iter(range(batch.calls)), now_ns()
        async with asyncio.TaskGroup() as group:
            for _ in range(batch.concurrency):
                group.create_task(self._stream(batch, calls_left, meter))
        batch.seconds = seconds(now_ns() - start_ns)

    async def _stream(
        self, batch: Batch, calls_left: Iterator[int], meter: HourlyCostMeter | None
    ) -> None:
        """Makes one call after another, until the batch's streams have made them all."""
        for _ in calls_left:
            if self._state.stop:
                return
            try:
                await self._sample(batch, meter)
            except Stopped:
                return
            except GaveUp as error:
                batch.failures += 1
                if self._first_failure is None:
                    self._first_failure = error
                if error.failure.is_account_error or error.failure.kind == "model":
                    self._state.halt_for(error)

    async def _sample(self, batch: Batch, meter: HourlyCostMeter | None) -> None:
        self._calls_begun += 1
        hooks, request = _SampleHooks(self._calls_begun), prompt(batch.target.workload)
        conversation = Conversation(batch.endpoint, hooks, request.system, ())
        conversation.tell(request.text, request.png)
        attributes: Attributes = {
            names.RUN_ID: self._run_id,
            names.ARM: batch.target.arm,
            names.PROBE_INPUT: batch.target.workload.name,
            names.CONCURRENCY: batch.concurrency,
        }
        with self._writer.tracer.root(Op.SAMPLE, attributes) as span:
            meters = ExitStack()
            load = meters.enter_context(self._host.during(self._note_sleep))
            share = meters.enter_context(meter.in_use()) if meter else None
            try:
                with meters:
                    await conversation.ask(span)
            finally:
                span.set(
                    {
                        names.LOOP_LAG_S: load.loop_lag_s,
                        names.HOST_BUSY_SHARE: load.host_busy_share,
                        names.HARDWARE_USD: share.usd if share else None,
                        **_pace_attributes(hooks.call),
                    }
                )

    def _note_sleep(self) -> None:
        self._state.halt(Stop("the host slept"), now=True)


def _pace_attributes(call: Call | None) -> Attributes:
    if call is None or (sent_ns := call.stamps.sent_ns) is None:
        return {}
    if not call.ok:
        return {names.SENT_NS: sent_ns}
    measured = pace(call.stream.reply, sent_ns)
    read_ahead()
    return {
        names.SENT_NS: sent_ns,
        names.CURVE: json.dumps(measured.curve, separators=(",", ":")),
        names.GAPS: json.dumps(measured.gaps, separators=(",", ":")),
        names.PEAK_TOKENS_PER_S: measured.peak_tokens_per_s,
    }
