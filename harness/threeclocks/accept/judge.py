"""From an agent's sandbox to a verdict."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from threeclocks.accept.capture import CapturedWork, capture_work
from threeclocks.accept.commands.fresh_sandbox import FreshSandbox
from threeclocks.accept.commands.held_back import HeldBack, ignored_changes
from threeclocks.accept.document.criteria import DocumentCriteria
from threeclocks.accept.finding import Finding, SnapshotCriterion, criterion_span, record
from threeclocks.accept.reward import Reward
from threeclocks.accept.scope import ScopeCriterion
from threeclocks.accept.verdict import Verdict, verdict_from
from threeclocks.accept.workspace import kept
from threeclocks.accept.workspace.baseline import Baseline, SizeBound, TooLarge
from threeclocks.accept.workspace.snapshot import Snapshot, take_snapshot
from threeclocks.sandbox.protocol import Image, Sandbox, SandboxBroke
from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.tracer import ActiveSpan, Attributes, Tracer
from threeclocks.spec.task import Task

# A Harbor task needs no diff for its verdict, so one with a larger workspace goes without.
_LARGEST_DIFFED = SizeBound(files=20_000, bytes=256 << 20)
NEEDS_ITS_SANDBOX = "a Harbor task is judged in the agent's own sandbox, which is gone"


class Judge(ABC):
    """One task's criteria. It keeps nothing between verdicts, so trials can share it."""

    @staticmethod
    async def prepare(task: Task, image: Image) -> "Judge":
        """The task's judge, made before any clock runs. BadInput if the task cannot be judged."""
        if task.by_reward:
            return await _RewardJudge.of(task, image)
        return await _CriteriaJudge.of(task, image)

    @abstractmethod
    async def start_spare(self, cleanup: AsyncExitStack) -> Sandbox | None:
        """A fresh sandbox for one later verdict, if it needs one. It lasts as long as `cleanup`."""

    async def verdict(
        self,
        sandbox: Sandbox,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None = None,
    ) -> Verdict:
        """Judges the agent's `sandbox` under the open `verify` span. Teardown goes on `cleanup`.

        `spare` is from `start_spare`, and has not been given to a verdict before.
        """
        work = await self._capture(sandbox, verify, {})
        verify.set({names.DIFF: work.diff})
        await self._keep(work, verify)
        return await self._check(work, sandbox, verify, cleanup, spare)

    async def capture(self, sandbox: Sandbox, review: ActiveSpan) -> CapturedWork:
        """The work so far. The time that this takes is recorded under the open `review` span."""
        return await self._capture(sandbox, review, {names.AGENT: names.REVIEW_AGENT})

    @abstractmethod
    async def differences(self, sandbox: Sandbox) -> list[str]:
        """The paths that would count as an agent's work, in a sandbox of any image of the task."""

    @abstractmethod
    async def would_accept(self, work: CapturedWork) -> bool | None:
        """Judges earlier work, and leaves no span. None if that takes a live sandbox or a model."""

    @abstractmethod
    async def restore(self, diff: str, packed: str | None) -> CapturedWork:
        """Earlier work, from the DIFF and WORK of its `verify` span. Raises WorkNotKept."""

    @abstractmethod
    async def rejudge(
        self, work: CapturedWork, verify: ActiveSpan, cleanup: AsyncExitStack
    ) -> Verdict:
        """Judges restored work under the open `verify` span. Teardown goes on `cleanup`."""

    @abstractmethod
    async def _keep(self, work: CapturedWork, verify: ActiveSpan) -> None:
        """Stores what `restore` needs beside the diff."""

    @abstractmethod
    async def _capture(
        self, sandbox: Sandbox, parent: ActiveSpan, attributes: Attributes
    ) -> CapturedWork: ...

    @abstractmethod
    async def _check(
        self,
        work: CapturedWork,
        sandbox: Sandbox,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None,
    ) -> Verdict: ...


def _snapshot_criteria(task: Task, baseline: Baseline) -> list[SnapshotCriterion]:
    """The task's criteria that read the changed files on the host. Add a new one here."""
    criteria: list[SnapshotCriterion] = []
    if task.accept.document:
        criteria.append(DocumentCriteria(task, task.accept.document, baseline))
    return criteria


@dataclass(frozen=True)
class _CriteriaJudge(Judge):
    """Judges by `[accept]`: the scope, the criteria on the host, and then the commands."""

    baseline: Baseline
    scope: ScopeCriterion
    criteria: Sequence[SnapshotCriterion]
    commands: FreshSandbox | None
    has_rubric: bool  # which the caller has a `ModelJudge` check: see `Verdict.for_rubric`

    @classmethod
    async def of(cls, task: Task, image: Image) -> Judge:
        accept = task.accept
        named_paths = (accept.document, *(fact.source for fact in accept.facts))
        always_tracked = {path for path in named_paths if path}
        baseline = await Baseline.of(image, always_tracked, protect=accept.protect)
        criteria = await asyncio.to_thread(_snapshot_criteria, task, baseline)
        commands = None
        if accept.behaviour or accept.regression:
            commands = await FreshSandbox.prepare(task, image, baseline)
        scope = ScopeCriterion(accept.may_change, baseline)
        return cls(baseline, scope, criteria, commands, has_rubric=bool(accept.rubric))

    async def start_spare(self, cleanup: AsyncExitStack) -> Sandbox | None:
        return await self.commands.start_spare(cleanup) if self.commands else None

    async def differences(self, sandbox: Sandbox) -> list[str]:
        snapshot = await take_snapshot(sandbox, self.baseline, fold=False)
        return [*snapshot.files, *snapshot.removed, *snapshot.unread]

    async def would_accept(self, work: CapturedWork) -> bool | None:
        async with AsyncExitStack() as cleanup:
            verdict = await self.rejudge(work, _unrecorded_span(), cleanup)
        return verdict.accepted if verdict.for_rubric is None else None

    async def restore(self, diff: str, packed: str | None) -> CapturedWork:
        snapshot = await asyncio.to_thread(kept.restore, self.baseline.repository, diff, packed)
        return CapturedWork(snapshot, diff)

    async def rejudge(
        self, work: CapturedWork, verify: ActiveSpan, cleanup: AsyncExitStack
    ) -> Verdict:
        return await self._check(work, None, verify, cleanup, None)

    async def _keep(self, work: CapturedWork, verify: ActiveSpan) -> None:
        if verify.tracer.keeps_content:
            packed = await asyncio.to_thread(
                kept.packed_if_needed, work.snapshot, work.diff, verify.tracer.scrub
            )
            verify.set({names.WORK: packed})

    async def _capture(
        self, sandbox: Sandbox, parent: ActiveSpan, attributes: Attributes
    ) -> CapturedWork:
        return await capture_work(sandbox, self.baseline, parent, attributes)

    async def _check(
        self,
        work: CapturedWork,
        sandbox: Sandbox | None,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None,
    ) -> Verdict:
        verdict = await self._check_snapshot(work.snapshot, sandbox, verify, cleanup, spare)
        if not (verdict.accepted and self.has_rubric):
            return verdict
        if not work.diff.strip():
            unchanged = Finding(names.RUBRIC, False, names.NOTHING_CHANGED, names.NOTHING_CHANGED)
            with criterion_span(verify, names.RUBRIC) as span:
                return verdict_from([*verdict.findings, record(span, unchanged)])
        shown = work.diff
        for criterion in self.criteria:
            if isinstance(criterion, DocumentCriteria):
                shown = await asyncio.to_thread(criterion.for_the_judge, work.snapshot)
        return replace(verdict, for_rubric=verify.tracer.scrub(shown))

    async def _check_snapshot(
        self,
        snapshot: Snapshot,
        sandbox: Sandbox | None,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None,
    ) -> Verdict:
        """The agent's `sandbox` is only asked, after a rejection, what ignored files it has."""
        findings: list[Finding] = await self.scope.check(snapshot, verify)
        if snapshot.error:
            return verdict_from(findings)
        for criterion in self.criteria:
            findings += await criterion.check(snapshot, verify)
        if not self.commands:
            return verdict_from(findings)

        carried = await asyncio.to_thread(self.commands.protection.carry, snapshot)
        command_findings = await self.commands.check(carried, verify, cleanup, spare)
        findings += command_findings
        if all(finding.passed for finding in command_findings):
            return verdict_from(findings)
        with verify.child(Op.SNAPSHOT):
            ignored = await ignored_changes(sandbox, self.baseline) if sandbox else []
        return verdict_from(findings, HeldBack.of(snapshot, carried, ignored))


@dataclass(frozen=True)
class _RewardJudge(Judge):
    """Judges as Harbor does: by the task's own script, in the agent's own sandbox."""

    reward: Reward
    baseline: Baseline | None  # None: the workspace is too large to keep a diff of

    @classmethod
    async def of(cls, task: Task, image: Image) -> Judge:
        try:
            baseline = await Baseline.of(image, (), bound=_LARGEST_DIFFED)
        except TooLarge:
            baseline = None
        return cls(await Reward.prepare(task, image), baseline)

    async def start_spare(self, cleanup: AsyncExitStack) -> None:
        return None

    async def differences(self, sandbox: Sandbox) -> list[str]:
        return []  # its verdict reads no diff

    async def would_accept(self, work: CapturedWork) -> None:
        return None

    async def restore(self, diff: str, packed: str | None) -> CapturedWork:
        raise kept.WorkNotKept(NEEDS_ITS_SANDBOX)

    async def rejudge(
        self, work: CapturedWork, verify: ActiveSpan, cleanup: AsyncExitStack
    ) -> Verdict:
        raise kept.WorkNotKept(NEEDS_ITS_SANDBOX)

    async def _keep(self, work: CapturedWork, verify: ActiveSpan) -> None:
        """No change to the workspace would be enough to judge it again."""

    async def _capture(
        self, sandbox: Sandbox, parent: ActiveSpan, attributes: Attributes
    ) -> CapturedWork:
        if not self.baseline:
            return _without_diff("the working folder is too large")
        try:
            return await capture_work(sandbox, self.baseline, parent, attributes)
        except SandboxBroke:
            # The task may be to rebuild the very Python that the resident runs on.
            sandbox.check_alive()
            return _without_diff("the working folder cannot be read")

    async def _check(
        self,
        work: CapturedWork,
        sandbox: Sandbox,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None,
    ) -> Verdict:
        return verdict_from([await self.reward.check(sandbox, verify)])


def _without_diff(why: str) -> CapturedWork:
    return CapturedWork(Snapshot({}, ()), f"[No diff was kept: {why}]\n")


def _unrecorded_span() -> ActiveSpan:
    return Tracer(lambda span: None).root(Op.VERIFY)
