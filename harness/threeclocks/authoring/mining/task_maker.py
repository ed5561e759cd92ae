"""Makes a candidate into a task folder, and proves it."""

import asyncio
import json
import os
from collections.abc import Callable
from pathlib import Path

from threeclocks.authoring.audit.change import MinedChange
from threeclocks.authoring.audit.flags import audit
from threeclocks.authoring.check import CheckFailed, check_task
from threeclocks.authoring.draft import TaskDraft, drafting
from threeclocks.authoring.mining.candidate import Candidate, folder_name, list_file, tree_of
from threeclocks.authoring.mining.classify import (
    ClassifiedTests,
    InstallFailed,
    ProjectBroken,
    classify_tests,
)
from threeclocks.authoring.mining.history import GitHistory
from threeclocks.authoring.mining.projects.base import Build
from threeclocks.results.tasks import MinedCommit
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.protocol import Backend, FileError, SandboxBroke, SandboxDied
from threeclocks.spec.task import load_task


class TaskMaker:
    """Writes tasks under `into`. What it learns from one commit, it uses for the others."""

    def __init__(
        self, history: GitHistory, backend: Backend, into: Path, notify: Callable[[str], None]
    ) -> None:
        self._history, self._backend, self._into, self._notify = history, backend, into, notify
        # With a relative path, the tasks work wherever they and the repository are checked out.
        self._source = os.path.relpath(history.top, into / "task")
        self._failed_installs: dict[str, InstallFailed] = {}
        self._shown_failures: set[str] = set()
        self._flaky: set[str] = set()

    async def make(self, candidate: Candidate) -> MinedCommit:
        """Writes a candidate's task, and keeps it if it passes. Raises CheckFailed."""
        commit, name = candidate.commit, folder_name(candidate.commit)
        with drafting(self._into / name) as draft:
            after = await asyncio.to_thread(tree_of, self._history, commit.id)
            carried = await asyncio.to_thread(candidate.project.carried_files, after)
            draft.write([*candidate.files, *carried])
            build, tests = await self._classify(candidate, draft)
            self._flaky.update(tests.flaky)
            regression = [test for test in tests.regression if test not in self._flaky]
            named = candidate.project.narrowed(candidate.changed_tests, tests.behaviour)
            accept = {"behaviour": candidate.command("behaviour", named)}
            if regression:
                accept["regression"] = candidate.command("regression", candidate.suite)
            draft.write(
                [list_file("behaviour", tests.behaviour), list_file("regression", regression)]
            )
            change = await asyncio.to_thread(MinedChange.of_task, load_task(draft.folder, name))
            flags = await asyncio.to_thread(audit, candidate.instruction, change)
            unstated = next((flag.evidence for flag in flags if flag.kind == "names"), ())
            draft.write([candidate.task_file(self._source, build, accept, unstated)])
            task = load_task(draft.folder, name)
            check = await check_task(self._backend, task, repeats=1, strict=True)
            if not check.passed:
                raise CheckFailed(f"as a task it fails: {check.reason}", check.output or "")
            draft.keep()
        # This builds nothing. It tells `clean` that the image is now this folder's.
        await self._backend.prepare(load_task(draft.target, name))
        return MinedCommit(
            commit.id,
            commit.subject,
            "kept",
            folder=str(draft.target),
            behaviour_tests=len(tests.behaviour),
            regression_tests=len(regression),
            flaky_tests=tuple(tests.flaky),
            warnings=tuple(filter(None, (build.warning, *check.warnings))),
        )

    def drop_flaky_regression_tests(self, folder: Path) -> list[str]:
        """Takes out of a task the tests that later commits showed to be flaky, and gives them."""
        file = folder / "tests/regression.json"
        tests = json.loads(file.read_bytes())
        steady = [test for test in tests if test not in self._flaky]
        if not steady or steady == tests:
            return []
        file.write_bytes(list_file("regression", steady).data)
        return sorted(self._flaky.intersection(tests))

    async def _classify(
        self, candidate: Candidate, draft: TaskDraft
    ) -> tuple[Build, ClassifiedTests]:
        """Tries each way to build the project, until one runs its tests."""
        failures: list[ProjectBroken] = []
        for build in await asyncio.to_thread(candidate.project.builds):
            texts = [candidate.project.tree.text(path) for path in build.install_files]
            install = fingerprint(candidate.project.sandbox, build.install, texts)
            if install in self._failed_installs:
                failures.append(self._failed_installs[install])
                continue
            # The image is built from the task, before its criteria are known.
            draft.write([candidate.task_file(self._source, build, {"behaviour": "false"})])
            task = load_task(draft.folder, draft.target.name)
            try:
                return build, await classify_tests(self._backend, task, candidate)
            except ProjectBroken as failure:
                failures.append(failure)
                if isinstance(failure, InstallFailed):
                    self._failed_installs[install] = failure
            except (SandboxBroke, SandboxDied, FileError) as error:
                failures.append(ProjectBroken("its sandbox failed", str(error)))
            self.show_once(candidate, failures[-1])
        raise failures[0]

    def show_once(self, candidate: Candidate, failure: CheckFailed) -> None:
        """Shows a command's output the first time that it fails in some way."""
        if not failure.output or str(failure) in self._shown_failures:
            return
        self._shown_failures.add(str(failure))
        self._notify(f"{candidate.commit.id[:8]}: {failure}. The end of the output:")
        for line in self._backend.permissions.scrubbed(failure.output).splitlines():
            self._notify(f"    {line.removeprefix('  ')}")
