"""How many tests a command ran, from its JUnit report or its runner's closing lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from threeclocks.text import without_colours

# `node --test` shows a file that reported no test, as after process.exit(0), as one passing test.
_NODE_FILE = re.compile(r"(?:/.*|\S+)\.[cm]?[jt]s")
# Any other may be a helper: in a folder named test, Node runs them all.
_NODE_TEST_FILE = re.compile(r"(?:^|/)(?:test|test-[^/]*|[^/]*[._-](?:test|spec))\.[cm]?[jt]s$")
_CUT = re.compile(r"\n\[… [\d,]+ bytes cut …\]\n")  # where a sandbox has shortened an output


@dataclass(frozen=True)
class RunnerCounts:
    """What a test runner reported of one run."""

    passed: int
    failed: int
    skipped: int
    failed_names: Sequence[str] = ()
    skipped_names: Sequence[str] = ()
    finished: bool = True
    ran_names: Sequence[str] | None = None  # those that passed or failed; only JUnit tells
    partial: bool = False  # some counts lay in the part of the output that was cut
    skips_are_routine: bool = False  # Jest, for one, counts what a filter leaves out as skipped

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.skipped


def from_junit(report: bytes) -> RunnerCounts | None:
    """The counts in a JUnit report. None if `report` is not JUnit XML."""
    # Entities could make a small file fill the host's memory. NULs mean a wide encoding.
    if b"<!ENTITY" in report or b"\0" in report:
        return None
    try:
        root = ElementTree.fromstring(report)
    except (ElementTree.ParseError, ValueError, LookupError):
        return None
    passed, failed, skipped, finished = 0, [], [], True
    ran = []
    for case in root.iter("testcase"):
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        outcomes = {child.tag for child in case}
        if outcomes & {"failure", "error"}:
            failed.append(name)
            # An error is one of collection or set-up. The message is that of an imported task.
            if any(failure.get("message") != "did not run" for failure in case.findall("failure")):
                ran.append(name)
        elif "skipped" in outcomes:
            skipped.append(name)
        elif case.get("classname") == "test" and _NODE_FILE.fullmatch(case.get("name", "")):
            if _NODE_TEST_FILE.search(case.get("name", "")):
                finished = False
        elif name:
            passed += 1
            ran.append(name)
        else:
            finished = False  # pytest leaves the test in which it was stopped without a name
    return RunnerCounts(
        passed, len(failed), len(skipped), tuple(failed), tuple(skipped), finished, ran
    )


def is_cut(output: str) -> bool:
    """Whether the sandbox has cut the middle out of `output`."""
    return bool(_CUT.search(output))


def from_output(output: str) -> RunnerCounts | None:
    """The counts in a runner's closing lines. None if they are of no runner that we know."""
    plain = without_colours(output).replace("\r", "")
    return _unittest(plain) or _node(plain) or _tap(plain) or _javascript(plain) or _cargo(plain)


def _javascript(output: str) -> RunnerCounts | None:
    """The summaries of Jest, Vitest and Mocha."""
    counts: Counter[str] = Counter()
    finished = True
    jest = re.findall(r"^Tests: +(\d.*), (\d{1,9}) total$", output, re.MULTILINE)
    vitest = re.findall(r"^ +Tests  (\d.*) \((\d{1,9})\)$", output, re.MULTILINE)
    for outcomes, total in (*jest, *vitest):
        parts = [
            (word, int(digits)) for digits, word in re.findall(r"\b(\d{1,9}) ([a-z]+)", outcomes)
        ]
        counts.update(dict(parts))
        if sum(number for _, number in parts) != int(total):
            finished = False
    mocha = r"^ +(\d{1,9}) passing \(\w+\)$(?:\n +(\d{1,9}) pending)?(?:\n +(\d{1,9}) failing)?"
    for passing, pending, failing in re.findall(mocha, output, re.MULTILINE):
        counts.update(passed=int(passing), skipped=int(pending or 0), failed=int(failing or 0))
    passed, failed = counts.pop("passed", 0), counts.pop("failed", 0)
    if finished and not (passed or failed):
        return None
    return RunnerCounts(passed, failed, counts.total(), finished=finished, skips_are_routine=True)


def _cargo(output: str) -> RunnerCounts | None:
    """The summaries of `cargo test`, which goes on after a program that exits halfway."""
    closing = r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;"
    counts = [tuple(map(int, numbers)) for numbers in re.findall(closing, output)]
    passed, failed, skipped = (sum(row[column] for row in counts) for column in range(3))
    opening = re.compile(r"(?:^|\n)\nrunning \d+ tests?\n")
    *before_cuts, last_piece = _CUT.split(output)
    # The output of each test program, but for one whose end may have been cut out.
    programs = [program for piece in before_cuts for program in opening.split(piece)[1:-1]]
    programs += opening.split(last_piece)[1:]
    finished = all(re.search(closing, program) for program in programs)
    if finished and not (passed or failed):
        return None
    partial = bool(before_cuts)
    return RunnerCounts(
        passed, failed, skipped, finished=finished, partial=partial, skips_are_routine=True
    )


def _unittest(output: str) -> RunnerCounts | None:
    closings = re.findall(
        r"^Ran (\d{1,9}) tests? in \S+\n\n(OK|FAILED|NO TESTS RAN)(.*)$", output, re.MULTILINE
    )
    if not closings:
        return None
    ran = failed = skipped = 0
    for number, word, rest in closings:
        counts = {key: int(value) for key, value in re.findall(r"[(,] ?([a-z ]+)=(\d{1,9})", rest)}
        ran += int(number)
        skipped += counts.pop("skipped", 0) + counts.pop("expected failures", 0)
        failed += max(sum(counts.values()), 1 if word == "FAILED" else 0)
    names = re.findall(r"^(?:FAIL|ERROR): (\S+)", output, re.MULTILINE) if failed else []
    return RunnerCounts(max(ran - failed - skipped, 0), failed, skipped, tuple(names))


def _node(output: str) -> RunnerCounts | None:
    """The summary of `node --test`, which counts nested tests where its TAP does not."""
    counts: Counter[str] = Counter()
    for key, number in re.findall(r"^[#ℹ] (\w+) (\d{1,9})$", output, re.MULTILINE):
        counts[key] += int(number)
    if not {"tests", "pass", "fail"} <= counts.keys():
        return None
    childless = re.findall(r"^# Subtest: (.+)\nok \d+ - \1$", output, re.MULTILINE)
    ticked = re.findall(r"^✔ (.+) \([\d.]+ms\)$", output, re.MULTILINE)
    suites = set(re.findall(r"^▶ (.+)$", output, re.MULTILINE))
    silent = [
        name for name in (*childless, *ticked) if name not in suites and _NODE_FILE.fullmatch(name)
    ]
    return RunnerCounts(
        max(counts["pass"] - len(silent), 0),
        counts["fail"] + counts["cancelled"],
        counts["skipped"] + counts["todo"],
        finished=not any(map(_NODE_TEST_FILE.search, silent)),
    )


def _tap(output: str) -> RunnerCounts | None:
    plans = [
        int(number) for number in re.findall(r"^1\.\.(\d{1,9})(?: *#.*)?$", output, re.MULTILINE)
    ]
    points = re.findall(r"^(not )?ok (\d{1,9})(?: +(?:- )?(.*))?$", output, re.MULTILINE)
    if not (plans or re.search(r"^(TAP version \d|(not )?ok 1( |$))", output, re.MULTILINE)):
        return None
    failed, skipped = [], []
    for negative, number, name in points:
        if re.search(r"# *(skip|todo)", name, re.IGNORECASE):
            skipped.append(name)
        elif negative:
            failed.append(name or number)
    # The middle of a long output is cut, so the last test's number stands in for a count.
    reached = bool(plans) and (int(points[-1][1]) if points else 0) == plans[-1]
    finished = reached and not re.search("^Bail out!", output, re.MULTILINE)
    total = sum(plans) if finished else len(points)
    passed = max(total - len(failed) - len(skipped), 0)
    return RunnerCounts(passed, len(failed), len(skipped), tuple(failed), tuple(skipped), finished)
