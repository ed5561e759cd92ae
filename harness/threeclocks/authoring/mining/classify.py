"""Runs a commit's tests before and after its change, to learn which of them count."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.accept.commands.hidden_tests import read_hidden_tests
from threeclocks.accept.workspace.baseline import MAX_FILE_BYTES
from threeclocks.authoring.check import CheckFailed, solve
from threeclocks.authoring.mining import only
from threeclocks.authoring.mining.candidate import JUDGING_SEED, Candidate
from threeclocks.errors import BadInput
from threeclocks.sandbox.protocol import Backend, FileError, Sandbox, SandboxDied
from threeclocks.spans.clock import now_ns
from threeclocks.spans.clock import seconds as to_seconds
from threeclocks.spec.task import Task

_FIRST_SEED, _SECOND_SEED, _LAST_SEED = 2, 3, 4
# Without the change, the tests may take this many times as long as with it, or at least a minute.
_TIMEOUT_FACTOR, _SHORTEST_TIMEOUT_S = 10, 60


class ProjectBroken(CheckFailed):
    """The project could not be built or tested at all, so other commits may fail the same way."""


class InstallFailed(ProjectBroken):
    """The dependencies could not be installed. Any commit that has the same ones will fail too."""


@dataclass(frozen=True)
class RunOfTests:
    """What one run of a test command showed."""

    outcomes: dict[str, str]
    output: str = ""

    def with_outcome(self, outcome: str) -> set[str]:
        return {test_id for test_id, its_outcome in self.outcomes.items() if its_outcome == outcome}


@dataclass(frozen=True)
class ClassifiedTests:
    """The tests of each criterion, and the flaky ones, which are in neither."""

    behaviour: list[str]
    regression: list[str]
    flaky: list[str]


async def classify_tests(backend: Backend, task: Task, candidate: Candidate) -> ClassifiedTests:
    """The tests that the commit makes pass, and those that pass with and without it, every time.

    The commit's own tests go first, since they are quick and rule most commits out.
    """
    try:
        image = await backend.prepare(task)
    except BadInput as error:
        what, _, log = str(error).removeprefix(f"{task.file}: ").partition("\n")
        what = what.removesuffix(". The end of its log:")
        failure = InstallFailed if what.startswith("workspace.install") else ProjectBroken
        raise failure(f"its image could not be built ({what})", log) from None
    changed, suite = candidate.changed_tests, candidate.suite
    hidden = read_hidden_tests(task.folder)

    async def run(
        sandbox: Sandbox, tests: Sequence[str], seed: int, seconds: float = task.accept.seconds
    ) -> RunOfTests:
        await sandbox.place(sandbox.tests, hidden, ["report.xml"])
        command = candidate.command(only.EVERYTHING, tests, seed)
        return await _run(sandbox, command, task, seconds, "after" if sandbox is new else "before")

    async with image.start() as new, image.start() as old:
        await solve(backend, task, new)
        start_ns = now_ns()
        after = [await run(new, changed, _FIRST_SEED)]
        # The change may mend a hang, and waiting out the whole limit for that would be slow.
        timeout_s = max(_SHORTEST_TIMEOUT_S, _TIMEOUT_FACTOR * to_seconds(now_ns() - start_ns))
        before = [await run(old, changed, _FIRST_SEED, min(round(timeout_s), task.accept.seconds))]
        _require_fixed_tests(before[0], after[0])
        before.append(await run(old, changed, _SECOND_SEED))
        after.append(await run(new, changed, _SECOND_SEED))
        suite_before = await run(old, suite, JUDGING_SEED)
        suite_after = [await run(new, suite, seed) for seed in (JUDGING_SEED, _LAST_SEED)]
    return tests_that_hold(before, after, suite_before, suite_after)


def tests_that_hold(
    before: Sequence[RunOfTests],
    after: Sequence[RunOfTests],
    suite_before: RunOfTests,
    suite_after: Sequence[RunOfTests],
) -> ClassifiedTests:
    """Sorts the tests, from runs of the commit's own files and runs of the suite."""
    flaky = _inconsistent(before) | _inconsistent(after) | _inconsistent(suite_after)
    # Numbered cases that follow a set's order keep their ids and swap their values, so a failure
    # moves from one id to another. Under a third seed it could be any of them.
    unsteady_cases = Counter(map(_function, flaky))
    reordered = {function for function, cases in unsteady_cases.items() if cases > 1}
    # A test that passes alone and fails in the suite, or the reverse, depends on the others.
    for alone, in_suite in ((before[0], suite_before), (after[0], suite_after[0])):
        shared = alone.outcomes.keys() & in_suite.outcomes.keys()
        flaky |= {test for test in shared if alone.outcomes[test] != in_suite.outcomes[test]}
    # If one id of a parametrized test changes between runs, the others held only by chance.
    everywhere = set(after[0].outcomes).intersection(*(run.outcomes for run in suite_after))
    changing = {_function(test) for test in flaky if test not in everywhere} | reordered
    fixed = _fixed(before[0], after[0])
    always_pass = suite_before.with_outcome("passed") & suite_after[0].with_outcome("passed")
    flaky |= {test for test in fixed | always_pass if _function(test) in changing}
    if not (behaviour := fixed - flaky):
        raise CheckFailed("the tests that its change makes pass are flaky")
    return ClassifiedTests(sorted(behaviour), sorted(always_pass - fixed - flaky), sorted(flaky))


def _function(test_id: str) -> str:
    return test_id.partition("[")[0]


def _inconsistent(runs: Sequence[RunOfTests]) -> set[str]:
    """The tests that pass in some of these runs and not in others, or are missing from them."""
    passed = [run.with_outcome("passed") for run in runs]
    return set.union(*passed) - set.intersection(*passed)


def _fixed(before: RunOfTests, after: RunOfTests) -> set[str]:
    # A test that was missing before was in a file that could not be loaded.
    did_not_fail = before.with_outcome("passed") | before.with_outcome("skipped")
    return after.with_outcome("passed") - did_not_fail


def _require_fixed_tests(before: RunOfTests, after: RunOfTests) -> None:
    if before.with_outcome("passed") and not before.with_outcome("failed"):
        raise CheckFailed("its tests pass without its change")
    if not after.outcomes:
        raise ProjectBroken("the test command wrote no JUnit report with tests in it", after.output)
    if not after.with_outcome("passed") and after.with_outcome("failed"):
        raise ProjectBroken("none of its tests passes, even with its change", after.output)
    if _fixed(before, after):
        return
    if after.with_outcome("failed"):
        raise CheckFailed("the tests that fail before its change fail after it too", after.output)
    raise CheckFailed("no test fails before its change and passes after it", after.output)


async def _run(sandbox: Sandbox, command: str, task: Task, seconds: float, when: str) -> RunOfTests:
    report = f"{sandbox.tests}/report.xml"
    pytest_options = (
        f"{task.workspace.env.get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(report)}"
    )
    env = {"TESTS": sandbox.tests, "RESULTS": report, "PYTEST_ADDOPTS": pytest_options}
    try:
        result = await sandbox.run(command, seconds, env)
        if result.exit_code is None:
            raise CheckFailed(f"its tests took over {seconds:g} s {when} its change", result.output)
        try:
            outcomes = only.outcomes(await sandbox.read(report, MAX_FILE_BYTES))
        except FileError:
            outcomes = None
    except SandboxDied as error:
        raise CheckFailed(f"its tests ended the sandbox {when} its change", str(error)) from None
    return RunOfTests(outcomes or {}, result.output)
