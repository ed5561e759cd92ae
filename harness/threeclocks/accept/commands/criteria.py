"""The criteria `regression` and `behaviour`: commands, run in a fresh sandbox."""

import asyncio
import re
import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from threeclocks.accept.commands import runners
from threeclocks.accept.commands.guards import Guards
from threeclocks.accept.commands.test_counts import RunnerCounts, from_junit, from_output, is_cut
from threeclocks.accept.commands.untouched import UntouchedResult
from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.accept.workspace.baseline import MAX_FILE_BYTES, Baseline
from threeclocks.accept.workspace.protection import CarriedChanges
from threeclocks.errors import BadInput
from threeclocks.sandbox.protocol import (
    SHORT_COMMAND_S,
    CommandResult,
    File,
    FileError,
    Sandbox,
    SandboxDied,
)
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.task import Task
from threeclocks.text import count, listed

_SHOWN_CHARACTERS = 3000
_MINED_PYTEST = re.compile(r"""\$TESTS"?/only\.py.*pytest""", re.DOTALL)

# Why a command failed, in words for the agent, and the particulars that only the user may see.
_Failure = tuple[str, str]


@dataclass(frozen=True)
class _TestEvidence:
    """All that one run of a command shows."""

    result: CommandResult
    counts: RunnerCounts | None
    report_is_due: bool  # an honest run of this command would have reported its tests
    alarms: tuple[str, ...]


@dataclass(frozen=True)
class Command:
    """The criterion `regression` or `behaviour`: a shell command that must pass."""

    name: str
    line: str
    seconds: float
    pytest_options: str
    hidden: bool  # whether the hidden tests are there while it runs
    may_skip: bool
    runs_unittest: bool
    prints_javascript_summary: bool
    guards: Guards
    untouched: UntouchedResult = field(default_factory=UntouchedResult)

    @property
    def is_compared(self) -> bool:
        """Whether its verdict depends on what it does in the untouched workspace."""
        if self.guards.go:  # a package's TestMain may exit early by design
            return True
        # A mined task's script reports no skips: each test that it lists must pass.
        return self.may_skip and not _MINED_PYTEST.search(self.line)

    async def run_untouched(self, sandbox: Sandbox) -> UntouchedResult:
        """What the command does in a sandbox with no change in it."""
        stem = _new_stem(sandbox)
        evidence = await self._evidence(sandbox, stem, await self._run(sandbox, stem))
        return UntouchedResult(evidence.result.exit_code == 0, evidence.counts, evidence.alarms)

    async def check(self, sandbox: Sandbox, verify: ActiveSpan, carried: CarriedChanges) -> Finding:
        """Runs the command in its span. SandboxDied passes through, once the span says so."""
        stem = _new_stem(sandbox)
        with criterion_span(verify, self.name) as span:
            try:
                result = await self._run(sandbox, stem)
                end_ns = now_ns()
                span.set({names.EXIT_CODE: result.exit_code, names.CRITERION_OUTPUT: result.output})
                evidence = await self._evidence(sandbox, stem, result)
            except SandboxDied as death:
                record(span, self.died(death))
                raise
            finding = record(span, await asyncio.to_thread(self._finding, evidence, carried))
            span.end(end_ns)
        return finding

    def died(self, death: SandboxDied) -> Finding:
        """The finding for a command whose sandbox died."""
        hint = "the sandbox died while it ran"
        return Finding(self.name, False, f"{hint}: {listed([str(death)])}", hint)

    async def _run(self, sandbox: Sandbox, stem: str) -> CommandResult:
        # pytest opens its log as it starts, which tells of it even inside a script or `make`.
        options = [f"--junitxml={stem}.xml", f"--override-ini=log_file={stem}.log"]
        env = {
            "RESULTS": f"{stem}.xml",
            "TESTS": sandbox.tests,
            "PYTEST_ADDOPTS": f"{self.pytest_options} {shlex.join(options)}".strip(),
        }
        return await sandbox.run(self.guards.around(self.line, sandbox), self.seconds, env)

    async def _evidence(self, sandbox: Sandbox, stem: str, result: CommandResult) -> _TestEvidence:
        counts, report_is_due = await self._counts(sandbox, stem, result)
        return _TestEvidence(result, counts, report_is_due, await self.guards.alarms(sandbox))

    async def _counts(
        self, sandbox: Sandbox, stem: str, result: CommandResult
    ) -> tuple[RunnerCounts | None, bool]:
        """The tests that ran, and whether some account of them is due."""
        try:
            report = await sandbox.read(f"{stem}.xml", MAX_FILE_BYTES)
        except FileError:
            if runners.PYTEST.search(self.line) or _names_variable(self.line, "RESULTS"):
                return None, True
            traces = f"[ -e {shlex.quote(stem)}.log ] || [ -e {shlex.quote(stem)}.xml ]"
            if (await sandbox.run(traces, SHORT_COMMAND_S)).exit_code != 1:
                return None, True
            return from_output(result.output), self._closing_lines_are_due(result.output)
        return await asyncio.to_thread(from_junit, report), True

    def _closing_lines_are_due(self, output: str) -> bool:
        """Whether an honest run is sure to end with its runner's summary."""
        if self.runs_unittest:
            return True
        if is_cut(output):  # a long table of coverage may have pushed them out
            return False
        if self.untouched.succeeded:
            return self.untouched.counts is not None
        return self.prints_javascript_summary

    def _finding(self, evidence: _TestEvidence, carried: CarriedChanges) -> Finding:
        failure, counts = self._failure(evidence, carried), evidence.counts
        if failure is None:
            detail = "exit status 0"
            if counts and not counts.partial:
                skips = f", {counts.skipped:,} skipped" if counts.skipped else ""
                detail = f"{count(counts.passed, 'test')} passed{skips}"
            return Finding(self.name, True, detail)
        why, particulars = failure
        hint = why
        if not self.hidden and (output := evidence.result.output.strip()):
            hint += f". The end of its output:\n\n{output[-_SHOWN_CHARACTERS:]}\n"
        return Finding(self.name, False, f"{why}: {particulars}" if particulars else why, hint)

    def _failure(self, evidence: _TestEvidence, carried: CarriedChanges) -> _Failure | None:
        exit_code, counts = evidence.result.exit_code, evidence.counts
        if exit_code is None:
            return f"stopped at the time limit of {self.seconds:g} s", ""
        if counts and counts.failed:
            total = count(counts.total, "test")
            return f"{counts.failed:,} of {total} failed", listed(counts.failed_names)
        if exit_code:
            return f"exit status {exit_code}", ""
        new_alarms = [alarm for alarm in evidence.alarms if alarm not in self.untouched.alarms]
        alarms = listed(new_alarms, 3, "; ")
        if not counts and evidence.report_is_due:
            return "exit status 0, but no report that the tests ran to their end", alarms
        if counts and not counts.finished:
            return "exit status 0, but the tests were stopped before their end", alarms
        if alarms:
            return "exit status 0, but the code under test interfered with the tests", alarms
        if not counts:
            return None
        if counts.skipped and (failure := self._skip_failure(counts, carried)):
            return failure
        if not counts.passed:
            return "exit status 0, but no test passed", ""
        return None

    def _skip_failure(self, counts: RunnerCounts, carried: CarriedChanges) -> _Failure | None:
        skips = f"{count(counts.skipped, 'test')} skipped"
        # A hidden test may never have run in the untouched workspace, so there is nothing to
        # compare its skip with. New code that can skip a test is then taken to be the cause.
        if carried.skippers and not self.untouched.explains_skips(counts):
            return f"{skips}, and new code in {listed(carried.skippers)} skips tests", ""
        if not (self.may_skip or counts.skips_are_routine):
            advice = "(accept.may_skip = true allows that)"
            return skips, f"{listed(counts.skipped_names)} {advice}".strip()
        if not carried.rewrites_tests and (lost := self.untouched.lost_to_skips(counts)):
            why = f"{count(lost, 'test')} skipped that ran in the untouched workspace"
            return why, listed(sorted(self.untouched.new_skips(counts)))
        return None


def _new_stem(sandbox: Sandbox) -> str:
    """A path for a runner's reports, without its extension."""
    return f"{sandbox.tests}/.{secrets.token_hex(8)}"


def require_hidden_tests(task: Task, exist: bool) -> None:
    """BadInput if a command names hidden tests that the task lacks."""
    for name, line in _command_lines(task).items():
        if _names_variable(line, "TESTS") and not exist:
            raise BadInput(
                f"{task.file}: accept.{name}: uses $TESTS, but {task.folder / 'tests'} has no "
                "files. Put the hidden tests there."
            )


def commands_of(
    task: Task, hidden_tests: Sequence[File], baseline: Baseline
) -> tuple[Command, ...]:
    """The task's commands, in the order in which they run."""
    require_hidden_tests(task, bool(hidden_tests))
    accept = task.accept
    paths = [*baseline.entries, *(file.path for file in hidden_tests)]
    makefile = (baseline.read("Makefile") or b"").decode(errors="replace")
    commands = []
    for name, line in _command_lines(task).items():
        named_files = (file.data for file in hidden_tests if f"/{file.path}" in line)
        scripts = runners.scripts_of(line, hidden_tests, baseline)
        commands.append(
            Command(
                name=name,
                line=line,
                seconds=accept.seconds,
                pytest_options=task.workspace.env.get("PYTEST_ADDOPTS", ""),
                hidden=_names_variable(line, "TESTS") or name == "behaviour",
                may_skip=accept.may_skip or name == "regression",
                runs_unittest=bool(runners.UNITTEST.search(line))
                or any(b"unittest.main(" in data for data in named_files),
                prints_javascript_summary=runners.prints_javascript_summary(scripts, baseline),
                guards=Guards(paths, f"{scripts}\n{makefile}" if "make" in scripts else scripts),
            )
        )
    return tuple(commands)


def _command_lines(task: Task) -> dict[str, str]:
    """The line of each command that the task has.

    Regression comes first: it can then run, and be quoted, before the hidden tests arrive.
    """
    lines = {"regression": task.accept.regression, "behaviour": task.accept.behaviour}
    return {name: line for name, line in lines.items() if line}


def _names_variable(line: str, name: str) -> bool:
    return bool(re.search(rf"\$\{{?{name}\b", line))
