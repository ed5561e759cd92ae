"""Goes through a history commit by commit, and keeps each one that makes a sound task."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from threeclocks.authoring.check import CheckFailed
from threeclocks.authoring.mining.candidate import Candidate, read_candidate
from threeclocks.authoring.mining.classify import ProjectBroken
from threeclocks.authoring.mining.history import Commit, GitHistory
from threeclocks.authoring.mining.instructions import PullRequests
from threeclocks.authoring.mining.options import MiningOptions
from threeclocks.authoring.mining.ranking import best_first
from threeclocks.authoring.mining.task_maker import TaskMaker
from threeclocks.errors import BadInput
from threeclocks.results.tasks import MinedCommit, skipped_by_reason
from threeclocks.sandbox.protocol import Backend
from threeclocks.text import count

_MAX_BROKEN_IN_A_ROW = 6
_MAX_BROKEN_AFTER_A_TASK = 20  # a task shows that the set-up works, so older commits may work too
_RANKED_PER_TASK, _FEWEST_RANKED = 4, 40
_UNSHALLOW = "It is a shallow clone: run 'git fetch --unshallow' in it for the older commits."


@dataclass(frozen=True)
class MiningGoal:
    """How many tasks to stop at, and whether they are to be the best or the newest."""

    tasks: int | None
    best: bool = False
    has_writer: bool = False


class Miner:
    """Turns the commits of one repository into task folders under `into`."""

    def __init__(
        self,
        history: GitHistory,
        backend: Backend,
        options: MiningOptions,
        pull_requests: PullRequests,
        into: Path,
        notify: Callable[[str], None],
    ) -> None:
        self._history, self._options = history, options
        self._pull_requests, self._into, self._notify = pull_requests, into, notify
        self._maker = TaskMaker(history, backend, into, notify)
        self._merged_by: dict[str, str] = {}  # a commit's id: that of its pull request's merge
        self._results: dict[str, MinedCommit | None] = {}  # newest first; None until it is tried
        self._kept = self._broken_in_a_row = 0
        self._last_broken: MinedCommit | None = None
        self.mined_instructions: dict[str, str] = {}  # by commit, before anyone's edits

    @property
    def _has_given_up(self) -> bool:
        most = _MAX_BROKEN_AFTER_A_TASK if self._kept else _MAX_BROKEN_IN_A_ROW
        return self._broken_in_a_row >= most

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if self._history.is_shallow:
            warnings.append(_UNSHALLOW)
        if self._has_given_up:
            warnings.append(
                f"Stopped, as {self._broken_in_a_row} commits in a row could not be built or "
                "tested. Say how with --install, --setup and --test."
            )
        return warnings

    async def mine(
        self, commits: Iterable[Commit], goal: MiningGoal, concurrency: int
    ) -> list[MinedCommit]:
        """What became of each commit that was seen. The tasks do not depend on the concurrency."""
        running: set[asyncio.Task[None]] = set()

        def may_start_another() -> bool:
            if self._has_given_up or len(running) >= concurrency:
                return False
            return goal.tasks is None or self._kept + len(running) < goal.tasks

        candidates = self._ranked(commits, goal) if goal.best else self._candidates(commits)
        try:
            async with asyncio.TaskGroup() as group:
                async for candidate in candidates:
                    running.add(group.create_task(self._try(candidate)))
                    while running and not may_start_another():
                        _, running = await asyncio.wait(running, return_when="FIRST_COMPLETED")
                    if not may_start_another():
                        break
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        results = [self._without_flaky_tests(result) for result in self._results.values() if result]
        if not self._kept:
            raise BadInput(self._why_nothing(results))
        return results

    async def _candidates(self, commits: Iterable[Commit]) -> AsyncIterator[Candidate]:
        """The commits that their files do not rule out, newest first."""
        for commit in commits:
            try:
                text = self._text(commit)
                candidate = await asyncio.to_thread(
                    read_candidate, self._history, commit, text, self._options
                )
            except CheckFailed as error:
                self._results[commit.id] = _skipped(commit, error)
                continue
            self._results[commit.id] = None
            self.mined_instructions[commit.id] = candidate.instruction
            yield candidate

    async def _ranked(
        self, commits: Iterable[Commit], goal: MiningGoal
    ) -> AsyncIterator[Candidate]:
        """The newest candidates with the best first, and then older ones in the same way."""
        size = max(_RANKED_PER_TASK * (goal.tasks or 0), _FEWEST_RANKED)
        newest_first = self._candidates(commits)
        while True:
            batch = []
            async for candidate in newest_first:
                batch.append(candidate)
                if len(batch) == size:
                    break
            if not batch:
                return
            self._notify(f"ranking {count(len(batch), 'commit')} that change tests and source")
            for candidate in batch:  # this result stands unless the candidate is tried
                commit = candidate.commit
                self._results[commit.id] = _skipped(commit, CheckFailed("others ranked higher"))
            for candidate in await asyncio.to_thread(best_first, batch, has_writer=goal.has_writer):
                yield candidate

    async def _try(self, candidate: Candidate) -> None:
        commit = candidate.commit
        try:
            if existing := next(self._into.glob(f"{commit.id[:8]}*/task.toml"), None):
                result = MinedCommit(commit.id, commit.subject, "exists", str(existing.parent))
            else:
                result = await self._maker.make(candidate)
                self._broken_in_a_row = 0
            self._kept += 1
        except CheckFailed as error:
            self._maker.show_once(candidate, error)
            result = _skipped(commit, error)
            if isinstance(error, ProjectBroken):
                self._broken_in_a_row += 1
                self._last_broken = result
        self._results[commit.id] = result
        what = result.reason or f"{Path(result.folder or '').name} ({count(self._kept, 'task')})"
        self._notify(f"{commit.id[:8]} {result.outcome}: {what}")

    def _without_flaky_tests(self, result: MinedCommit) -> MinedCommit:
        if result.outcome != "kept" or not (result.folder and result.regression_tests):
            return result
        dropped = self._maker.drop_flaky_regression_tests(Path(result.folder))
        return replace(
            result,
            regression_tests=result.regression_tests - len(dropped),
            flaky_tests=(*result.flaky_tests, *dropped),
        )

    def _text(self, commit: Commit) -> str:
        """The text of a commit's instruction: its pull request's, or else its message."""
        if not commit.parents:
            shallow = "its parent is not in this shallow clone"
            raise CheckFailed(shallow if self._history.is_shallow else "it has no parent")
        if merge := self._merged_by.get(commit.id):
            raise CheckFailed(f"it is part of the pull request that {merge[:8]} merges")
        text = self._pull_requests.text_of(commit)
        if len(commit.parents) > 1:
            if not text:
                raise CheckFailed("it is a merge, with no pull request text")
            self._merged_by.update(dict.fromkeys(self._history.brought_by(commit), commit.id))
        return text or commit.message

    def _why_nothing(self, results: Sequence[MinedCommit]) -> str:
        if not results:
            return f"{self._history.top}: has no commit within --since and --path. Widen them."
        lines = [f"{self._history.top}: no commit makes a task. Those seen were skipped as:"]
        lines += [f"{number:>6,}  {reason}" for reason, number in skipped_by_reason(results)[:8]]
        if broken := self._last_broken:
            lines.append(f"The end of the output for {broken.commit[:8]}:")
            lines += [f"  {line.strip()}" for line in (broken.output or "(empty)").splitlines()]
        hint = "A task needs a commit whose tests fail before its change and pass after it."
        return "\n".join([*lines, *(self.warnings or [hint])])


def _skipped(commit: Commit, error: CheckFailed) -> MinedCommit:
    return MinedCommit(commit.id, commit.subject, "skipped", None, str(error), error.output)
