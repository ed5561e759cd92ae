"""The driver's side: it assigns blocks to nodes, keeps the one count, and writes the journal."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from ray.exceptions import RayError

from threeclocks.results.plans import Plan
from threeclocks.runner.cluster.outbox import EndedTrial, NodeUpdate, TrialKey
from threeclocks.runner.cluster.remote import RemoteNode
from threeclocks.runner.monitor.hourly_cost import Share, hourly_meters
from threeclocks.runner.run import ActiveRun, Preparation
from threeclocks.runner.schedule import Round, TrialBlock, TrialSpec
from threeclocks.runner.state import Finished, Stop
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import Span, Value
from threeclocks.spec.experiment import Experiment


@dataclass(eq=False)
class _BlockAssignment:
    """Trials of one block that run on one node. They are written only once all have ended."""

    trials: tuple[TrialSpec, ...]
    is_retry: bool = False  # after its first node was lost
    node: RemoteNode | None = None
    ended: list[tuple[Span, Finished]] = field(default_factory=list)
    hardware_shares: dict[str, list[Share]] = field(default_factory=dict)  # for each arm


class ClusterDriver:
    """The `Executor` that runs trials on the nodes of a cluster."""

    def __init__(
        self,
        experiment: Experiment,
        plan: Plan,
        facts: Mapping[str, str | int],
        nodes: Sequence[RemoteNode],
        notify: Callable[[str], None],
    ) -> None:
        self.experiment = experiment
        self.plan = plan
        self.facts: Mapping[str, str | int] = {**facts, "nodes": len(nodes)}
        self.scrub: Callable[[str], str] = str  # the nodes have the keys, and scrub what they send
        self._nodes = nodes
        self._notify = notify
        self._meters = {arm.name: hourly_meters(arm) for arm in experiment.arms}
        self._node_of_block: dict[TrialBlock, RemoteNode] = {}
        self._queue: deque[tuple[_BlockAssignment, TrialSpec]] = deque()
        self._assignments: dict[TrialKey, _BlockAssignment] = {}  # started, and not yet written
        self._running: dict[TrialKey, ExitStack] = {}  # closing one stops the trial's meters
        self._trial_freed = asyncio.Event()

    async def prepare(self) -> dict[str, Preparation]:
        self._notify("making the images on each node (once)")
        start_ns = now_ns()
        of_each_node = await asyncio.gather(*(node.ask("prepare") for node in self._nodes))
        end_ns = now_ns()
        return {
            task: Preparation(fingerprints, start_ns, end_ns)
            for task, fingerprints in of_each_node[0].items()
        }

    async def ask_servers(self) -> list[str]:
        warnings: list[str] = await self._nodes[0].ask("ask_servers")
        return warnings

    async def run_rounds(self, run: ActiveRun, rounds: Iterable[Round]) -> None:
        self._run, self._state = run, run.state
        pollers = [asyncio.create_task(self._poll(node)) for node in self._nodes if not node.lost]
        try:
            for round_ in rounds:
                for _, trials in itertools.groupby(round_.trials, lambda spec: spec.block):
                    assignment = _BlockAssignment(tuple(trials))
                    self._queue.extend((assignment, spec) for spec in assignment.trials)
                await self._run_queue(round_.concurrency)
        finally:
            await self._finish(pollers)

    async def _finish(self, pollers: list[asyncio.Task[None]]) -> None:
        """Ends the nodes' work, waits for their last updates, and writes what is still held."""
        for node in self._nodes:
            if stop := self._state.stop:
                node.actor.halt.remote(stop, bool(self._running))
            node.actor.finish.remote()
        polling = asyncio.gather(*pollers)
        while not polling.done():  # a cancellation just now must not cut off the last updates
            with suppress(asyncio.CancelledError):
                await asyncio.shield(polling)
        for assignment in set(self._assignments.values()):
            self._write_trials(assignment)
        polling.result()

    async def _run_queue(self, concurrency: int) -> None:
        since_ns, nodes_know_of_stop = now_ns(), False
        while True:
            while self._queue and len(self._running) < concurrency and self._state.may_spend():
                assignment, spec = self._queue.popleft()
                self._start(assignment, spec, queued_s=seconds(now_ns() - since_ns))
            if not self._running:
                return
            if self._state.stop and not nodes_know_of_stop:
                nodes_know_of_stop = True
                for node in self._nodes:
                    node.actor.halt.remote(self._state.stop, False)
            await self._trial_freed.wait()
            self._trial_freed.clear()

    def _start(self, assignment: _BlockAssignment, spec: TrialSpec, queued_s: float) -> None:
        key, meters = TrialKey.of(spec), ExitStack()
        assignment.node = node = self._node_for(spec.block)
        assignment.hardware_shares[key.arm] = [
            meters.enter_context(meter.in_use()) for meter in self._meters[key.arm]
        ]
        self._assignments[key] = assignment
        self._running[key] = meters
        node.running += 1
        node.actor.start.remote(key, queued_s)

    def _node_for(self, block: TrialBlock) -> RemoteNode:
        """The block's node, so that its arms meet the same machine. At first, the least busy."""
        node = self._node_of_block.get(block)
        if node is None or node.lost:
            alive = [node for node in self._nodes if not node.lost]
            node = min(alive, key=lambda node: (node.running + 1) / node.cpus)
            self._node_of_block[block] = node
        return node

    async def _poll(self, node: RemoteNode) -> None:
        """Takes a node's updates until its last, or until it is lost."""
        state, writer = self._state, self._run.writer
        try:
            await node.actor.begin.remote(self._run.resumed, writer.tracer.keeps_content)
            while True:
                state.may_spend()  # sets `stop` if the last update used up the budget
                update = await node.actor.next_update.remote(state.charged_usd, state.stop)
                self._apply(node, update)
                if update.is_last:
                    break
                if update.freed:
                    await writer.sync()
        except RayError:
            self._lose(node)
        for key in list(self._running):
            if self._node_of_block[key.block] is node:
                self._free(node, key)

    def _apply(self, node: RemoteNode, update: NodeUpdate) -> None:
        self._state.spent_usd += update.spent_usd
        self._state.estimated_usd += update.estimated_usd
        self._state.unpriced_calls += update.unpriced_calls
        if update.stop:
            self._state.halt(update.stop, now=update.abandon)
        trial_spans = {}
        for span in update.spans:
            if span.operation == Op.TRIAL:
                trial_spans[span.attributes[names.TRIAL_ID]] = span
                continue
            self._run.writer.keep(span)
            if span.attributes.get(names.ERROR_TYPE) == names.UNFINISHED:
                node.in_flight[span.span_id] = span
            else:
                node.in_flight.pop(span.span_id, None)
        for key in update.freed:
            self._free(node, key)
        for ended in update.ended:
            self._hold_until_block_ends(ended, trial_spans[ended.trial_id])

    def _hold_until_block_ends(self, ended: EndedTrial, span: Span) -> None:
        if meters := self._running.get(ended.key):
            meters.close()
        assignment = self._assignments[ended.key]
        spec = next(spec for spec in assignment.trials if spec.arm.name == ended.key.arm)
        trial = Finished(spec, ended.trial_id, ended.outcome, ended.reason, ended.task_s)
        assignment.ended.append((span, trial))
        if len(assignment.ended) == len(assignment.trials):
            self._write_trials(assignment)

    def _free(self, node: RemoteNode, key: TrialKey) -> None:
        self._running.pop(key).close()
        node.running -= 1
        self._trial_freed.set()

    def _write_trials(self, assignment: _BlockAssignment, interruption: str | None = None) -> None:
        """Writes and counts the trials that have ended. With a reason, all are interrupted."""
        for span, trial in assignment.ended:
            added: dict[str, Value] = {}
            if shares := assignment.hardware_shares[trial.spec.arm.name]:
                added[names.HARDWARE_USD] = hardware_usd = sum(share.usd for share in shares)
                self._state.spent_usd += hardware_usd
            if interruption:
                trial = replace(trial, outcome=Outcome.INTERRUPTED, reason=interruption)
                added |= {names.OUTCOME: str(trial.outcome), names.REASON: interruption}
            self._run.writer.keep(replace(span, attributes={**span.attributes, **added}))
            self._run.report(trial)
        for spec in assignment.trials:
            self._assignments.pop(TrialKey.of(spec), None)

    def _lose(self, node: RemoteNode) -> None:
        """Runs a lost node's unfinished blocks again elsewhere, whole, so that pairs stay fair."""
        node.lost = True
        self._notify(f"node {node.name} was lost")
        for request in node.in_flight.values():
            self._state.unpriced_calls += 1
            self._state.estimated_usd += float(request.attributes.get(names.ESTIMATED_USD, 0))
        running_levels = {key.block.concurrency for key in self._running}
        for assignment in set(self._assignments.values()):
            if assignment.node is not node:
                continue
            self._write_trials(assignment, f"node {node.name} was lost before its block had ended")
            self._queue = deque(entry for entry in self._queue if entry[0] is not assignment)
            if not assignment.is_retry and assignment.trials[0].concurrency in running_levels:
                retry = _BlockAssignment(assignment.trials, is_retry=True)
                self._queue.extendleft((retry, spec) for spec in reversed(retry.trials))
        if all(other.lost for other in self._nodes):
            self._state.halt(Stop("every node was lost"))
