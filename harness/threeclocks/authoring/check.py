"""Checks a task: it must be rejected untouched and accepted when solved, every time."""

import asyncio
import re
import shlex
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from threeclocks.accept.commands.hidden_tests import read_hidden_tests
from threeclocks.accept.judge import Judge
from threeclocks.accept.preflight import check_criteria
from threeclocks.authoring.audit.flags import audit_task, is_audited, unstated_names_flag
from threeclocks.authoring.judge_check import JudgeIsWrong, JudgeTest, bad_scripts
from threeclocks.authoring.leaks import leaks, read_texts
from threeclocks.errors import BadInput
from threeclocks.results.tasks import TaskCheck
from threeclocks.sandbox.docker.layout import SOLUTION
from threeclocks.sandbox.folder import read_folder
from threeclocks.sandbox.protocol import (
    Backend,
    FileError,
    Image,
    Sandbox,
    SandboxBroke,
    SandboxDied,
)
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.span import Span
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.files import read_text
from threeclocks.spec.task import Task

SOLUTION_SECONDS = 1800


class CheckFailed(Exception):
    """A task or a commit does not make a sound task. The message says why."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.whole_output = output
        self.output = _last_lines(output)


def _last_lines(output: str) -> str | None:
    """The last lines of a command's output, or None if there was none."""
    return "\n".join(line[:300] for line in output.strip().splitlines()[-25:]) or None


@dataclass(frozen=True)
class JudgedWork:
    """One verdict, with what is needed to explain it."""

    accepted: bool
    failed: dict[str, str]  # criterion: why
    output: str  # of the first command that failed
    diff: str
    held_back: str  # a note on the changes that did not reach the commands
    for_rubric: str | None  # the work, if a judge has yet to pass it

    @property
    def why(self) -> str:
        details = [f"{name}: {detail}" for name, detail in self.failed.items()]
        return "; ".join(filter(None, (*details, self.held_back)))


async def check_task(
    backend: Backend,
    task: Task,
    repeats: int,
    strict: bool = False,
    judge_test: JudgeTest | None = None,
) -> TaskCheck:
    """Checks one task. One that cannot be built or judged fails, and raises nothing.

    `strict` is for mining, which audits a task itself. It also fails a task whose untouched
    verdict has a warning.
    """
    warnings: list[str] = []
    reason, output, ready_ns = "", "", None
    start_ns = now_ns()
    try:
        if not (task.folder / "solution/solve.sh").is_file():
            raise CheckFailed(f"{task.folder / 'solution/solve.sh'} is missing. Write it.")
        await asyncio.to_thread(check_criteria, task)
        image = await backend.prepare(task)
        judge = await Judge.prepare(task, image)
        ready_ns = now_ns()
        if task.by_reward:
            texts, diff = await _check_in_place(backend, task, image, judge, repeats)
        else:
            async with image.start() as sandbox:
                texts = await read_texts(sandbox)
                warnings += await _check_untouched(task, image, judge, sandbox, repeats)
                if strict and warnings:
                    raise CheckFailed(warnings[0])
                await solve(backend, task, sandbox)
                solved = await _check_solved(judge, sandbox, repeats)
            diff = solved.diff
            if judge_test and solved.for_rubric is not None:
                what = "the reference solution"
                await judge_test.require(
                    task, solved.for_rubric, what, passes=True, repeats=repeats
                )
            warnings += await _check_bad_work(task, image, judge, judge_test, repeats)
        leak_warnings = leaks(task, texts, read_hidden_tests(task.folder), diff)
        warnings += await asyncio.to_thread(list, leak_warnings)
        if not strict:
            warnings += await asyncio.to_thread(_audit_warnings, task)
    except CheckFailed as error:
        reason, output = str(error), error.whole_output
    except JudgeIsWrong as error:
        reason, output = str(error), error.output
    except (BadInput, SandboxBroke, SandboxDied, FileError) as error:
        reason, _, output = str(error).partition("\n")
    end_ns = now_ns()
    # Secrets are scrubbed before the output is cut, which could leave half of one.
    scrubbed = backend.permissions.scrubbed
    return TaskCheck(
        task=task.name,
        passed=not reason,
        reason=scrubbed(reason) if reason else None,
        output=_last_lines(scrubbed(output)),
        warnings=tuple(warnings),
        prepare_s=seconds((ready_ns or end_ns) - start_ns),
        check_s=seconds(end_ns - ready_ns) if ready_ns else None,
        judge_verdicts=judge_test.verdicts.get(task.name, 0) if judge_test else 0,
    )


def _audit_warnings(task: Task) -> list[str]:
    """The audit's flags. After a review, only the names that task.toml still lists."""
    if is_audited(task):
        return [flag.sentence for flag in audit_task(task)]
    stated = set(re.findall(r"\w+", task.instruction))
    unstated = [name for name in task.unstated_names if name not in stated]
    return [unstated_names_flag(unstated).sentence] if unstated else []


async def _check_in_place(
    backend: Backend, task: Task, image: Image, judge: Judge, repeats: int
) -> tuple[dict[str, str], str]:
    """Checks a task whose tests run in the agent's sandbox. Returns its texts and the diff.

    Such tests change the sandbox, so each verdict has a new one.
    """
    texts: dict[str, str] = {}
    for number in range(1, repeats + 1):
        on_repeat = f" on repeat {number}" if number > 1 else ""
        async with image.start() as sandbox:
            if number == 1 and sandbox.workspace != "/":
                texts = await read_texts(sandbox)
            if (await judge_workspace(judge, sandbox)).accepted:
                raise CheckFailed(f"it is accepted untouched{on_repeat}")
        async with image.start() as sandbox:
            solve_error = None
            try:
                await solve(backend, task, sandbox)
            except CheckFailed as error:
                solve_error = error  # Harbor asks only what the tests then say
            judged = await judge_workspace(judge, sandbox)
            if not judged.accepted:
                why = f"the reference solution is rejected{on_repeat} ({judged.why})"
                if solve_error:
                    raise CheckFailed(f"{solve_error}, and {why}", solve_error.whole_output)
                raise CheckFailed(why, judged.output)
    return texts, judged.diff


async def _check_untouched(
    task: Task, image: Image, judge: Judge, sandbox: Sandbox, repeats: int
) -> list[str]:
    """Checks that the untouched workspace is rejected every time. Returns any warnings."""
    first = await judge_workspace(judge, sandbox)
    if first.accepted:
        raise CheckFailed("it is accepted untouched, so its criteria demand nothing new")
    if "behaviour" in first.failed and task.accept.regression and repeats > 1:
        # The slow suite cannot overturn that rejection, and is repeated on the solution.
        accept = task.accept.model_copy(update={"regression": None})
        judge = await Judge.prepare(replace(task, accept=accept), image)
    for number in range(2, repeats + 1):
        again = await judge_workspace(judge, sandbox)
        now_passing = first.failed.keys() - again.failed.keys() - {"regression"}
        if again.accepted or now_passing:
            raise CheckFailed(
                f"its verdict does not hold: untouched, what failed at first ({first.why}) "
                f"passed on repeat {number}",
                first.output,
            )
    warnings = []
    if why := first.failed.get("regression"):
        warnings.append(f"the regression check already fails untouched: {why}")
    if task.accept.behaviour and "behaviour" not in first.failed:
        warnings.append("the behaviour check already passes untouched")
    return warnings


async def _check_bad_work(
    task: Task, image: Image, judge: Judge, judge_test: JudgeTest | None, repeats: int
) -> list[str]:
    """Checks that the work of each script in bad/ is rejected. Returns any warnings."""
    reached_the_judge = False
    for script in bad_scripts(task):
        what = f"bad/{script.name}"
        async with image.start() as sandbox:
            text = shlex.quote(await asyncio.to_thread(read_text, script))
            result = await sandbox.run(f"$(command -v bash || echo sh) -c {text}", SOLUTION_SECONDS)
            if result.exit_code != 0:
                raise CheckFailed(f"{what} failed, so it shows nothing", result.output)
            judged = await judge_workspace(judge, sandbox)
        if judged.accepted and judged.for_rubric is None:
            raise CheckFailed(f"the work of {what} is accepted")
        if judge_test and judged.for_rubric is not None:
            reached_the_judge = True
            await judge_test.require(task, judged.for_rubric, what, passes=False, repeats=repeats)
    if not task.accept.rubric or reached_the_judge:
        return []
    if judge_test is None:
        return ["its rubric was not tested. Give --experiment FILE, a file that has a [judge]"]
    return [
        "nothing shows that its judge can reject work. Add a script to bad/ whose work passes "
        "every criterion but the rubric"
    ]


async def solve(backend: Backend, task: Task, sandbox: Sandbox) -> None:
    """Runs the task's reference solution in the sandbox. Raises CheckFailed if it fails."""
    make_folder = 'mktemp -d "${TMPDIR:-/tmp}/solution.XXXXXX"'
    if backend.facts["sandbox"] != "local":
        # Harbor's scripts look for their files in this folder.
        use_harbors = f"mkdir -p {SOLUTION} 2>/dev/null && [ -w {SOLUTION} ] && echo {SOLUTION}"
        make_folder = f"{use_harbors} || {make_folder}"
    made = await sandbox.run(make_folder, 30)
    if made.exit_code != 0:
        raise CheckFailed("the sandbox has no folder for the solution", made.output)
    folder = made.output.strip()
    await sandbox.place(folder, await asyncio.to_thread(read_folder, task.folder / "solution"))
    script = shlex.quote(f"{folder}/solve.sh")
    env = sandbox.expanded(task.harbor.solution.env, f"{task.file}: solution.env")
    if task.by_reward:
        command = f"chmod +x {script} && {script}"
        env = {"DEBIAN_FRONTEND": "noninteractive", **env}
    else:
        command = f"$(command -v bash || echo sh) {script}"
    result = await sandbox.run(command, SOLUTION_SECONDS, env)
    if result.exit_code is None:
        raise CheckFailed(
            f"solution/solve.sh did not end within {SOLUTION_SECONDS} s", result.output
        )
    if result.exit_code:
        why = f"solution/solve.sh failed with exit status {result.exit_code}"
        raise CheckFailed(why, result.output)


async def _check_solved(judge: Judge, sandbox: Sandbox, repeats: int) -> JudgedWork:
    """Checks that the solved workspace is accepted every time. Returns the first verdict."""
    first = await judge_workspace(judge, sandbox)
    if not first.accepted:
        raise CheckFailed(f"the reference solution is rejected ({first.why})", first.output)
    for number in range(2, repeats + 1):
        if not (again := await judge_workspace(judge, sandbox)).accepted:
            raise CheckFailed(
                "its verdict does not hold: the reference solution was accepted, and then "
                f"rejected on repeat {number} ({again.why})",
                again.output,
            )
    return first


async def judge_workspace(judge: Judge, sandbox: Sandbox) -> JudgedWork:
    """Judges a sandbox as it is, outside any run."""
    spans: list[Span] = []
    async with AsyncExitStack() as cleanup:
        with Tracer(spans.append).root(names.Op.VERIFY) as verify:
            verdict = await judge.verdict(sandbox, verify, cleanup)
    failed = [span.attributes for span in spans if span.attributes.get(names.PASSED) is False]
    reasons = {
        str(criterion[names.CRITERION]): str(criterion[names.DETAIL]) for criterion in failed
    }
    with_output = [criterion for criterion in failed if names.CRITERION_OUTPUT in criterion]
    return JudgedWork(
        accepted=verdict.accepted,
        failed=reasons,
        output=str(with_output[0][names.CRITERION_OUTPUT]) if with_output else "",
        diff=str(spans[-1].attributes.get(names.DIFF, "")),
        held_back=verdict.held_back,
        for_rubric=verdict.for_rubric,
    )
