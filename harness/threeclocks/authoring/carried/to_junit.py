"""Runs a test runner that writes no usable JUnit XML, and writes that for it, to $RESULTS.

    to_junit.py cargo|go|node|jest|vitest|mocha [OPTION...] -- [TESTS...]

What cannot be built or loaded is one failed test, and does not keep the others from running.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

_NOT_LOADED = "(could not be built or loaded)"
_CARGO_LINE = re.compile(r"^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", re.M)
_PASSED, _FAILED, _SKIPPED = "passed", "failure", "skipped"  # the last two are JUnit's tags


class CaseResult(NamedTuple):
    group: str
    name: str
    outcome: str


def _json_lines(output: str) -> Iterator[Any]:
    return (json.loads(line) for line in output.split("\n") if line.startswith("{"))


def _output_of(command: list[str], **options: Any) -> tuple[int, str]:
    process = subprocess.run(command, stdout=subprocess.PIPE, **options)
    return process.returncode, process.stdout.decode(errors="replace")


def cargo_results(group: str, output: str) -> Iterator[CaseResult]:
    outcomes = {"ok": _PASSED, "FAILED": _FAILED, "ignored": _SKIPPED}
    for name, word in _CARGO_LINE.findall(output):
        yield CaseResult(group, name, outcomes[word])


def _cargo(options: list[str], files: list[str]) -> Iterator[CaseResult]:
    # `cargo test` would run nothing if one of the test programs did not compile.
    build = ["cargo", "build", "--tests", "--profile=test", "--keep-going"]
    status, output = _output_of([*build, "--message-format=json-render-diagnostics", *options])
    if status:
        yield CaseResult("cargo", _NOT_LOADED, _FAILED)
    for artifact in _json_lines(output):
        if not (artifact.get("executable") and artifact["profile"]["test"]):
            continue
        package = os.path.dirname(artifact["manifest_path"])
        root_file = os.path.relpath(artifact["target"]["src_path"])
        if files and not any(_may_be_part_of(file, root_file) for file in files):
            continue
        env = {**os.environ, "CARGO_MANIFEST_DIR": package}
        status, output = _output_of([artifact["executable"]], cwd=package, env=env)
        print(output, flush=True)
        yield from cargo_results(root_file, output)
        if status:
            yield CaseResult(root_file, "(exit status)", _FAILED)


def _may_be_part_of(file: str, root_file: str) -> bool:
    """Whether a test program may have `file` in it. Those beside one in tests/ are programs too."""
    folder = os.path.dirname(root_file)
    if os.path.basename(folder) == "tests" and os.path.dirname(file) == folder:
        return file == root_file
    return file.startswith(os.path.join(folder, ""))


def go_results(output: str) -> Iterator[CaseResult]:
    outcomes = {"pass": _PASSED, "fail": _FAILED, "skip": _SKIPPED}
    for event in _json_lines(output):
        outcome = outcomes.get(event.get("Action"))
        if outcome and event.get("Test"):
            yield CaseResult(event["Package"], event["Test"], outcome)
        elif outcome == _FAILED:
            yield CaseResult(event["Package"], "(the package)", _FAILED)


def _go(options: list[str], packages: list[str]) -> Iterator[CaseResult]:
    # Today's `go vet` would fail old commits that passed in their day.
    command = ["go", "test", "-json", "-count=1", "-vet=off", *options]
    _, output = _output_of([*command, *(packages or ["./..."])])
    print("".join(event.get("Output", "") for event in _json_lines(output)))
    return go_results(output)


def xml_results(group: str, element: ElementTree.Element) -> Iterator[CaseResult]:
    """The tests of Node's or Mocha's report. Node names a test without the suites around it."""
    for child in element:
        name = child.get("name", "")
        if child.tag == "testsuite":
            yield from xml_results(f"{group} > {name}", child)
        elif child.tag == "testcase":
            tags = [inner.tag for inner in child if inner.tag in (_FAILED, _SKIPPED)]
            outcome = tags[0] if tags else _PASSED
            if not os.path.isfile(name):
                yield CaseResult(group or child.get("classname", ""), name, outcome)
            elif outcome == _FAILED:  # Node shows a file that reported no test as a test
                yield CaseResult(group, _NOT_LOADED, _FAILED)


def _report_of(command: list[str]) -> bytes:
    """Runs a command in which {report} stands for a file, and returns what it wrote there."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report")
        subprocess.run([word.replace("{report}", str(report)) for word in command])
        return report.read_bytes() if report.exists() else b""


def _xml_of(group: str, command: list[str]) -> list[CaseResult]:
    # Colour codes in a failure's message are not valid XML.
    report = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#x1B;", b"", _report_of(command))
    try:
        return list(xml_results(group, ElementTree.fromstring(report)))
    except ElementTree.ParseError:
        return []


def _node(options: list[str], files: list[str]) -> Iterator[CaseResult]:
    reporters = ["--test-reporter=spec", "--test-reporter-destination=stdout"]
    reporters += ["--test-reporter=junit", "--test-reporter-destination={report}"]
    for file in files:  # one at a time, since the report does not say which file a test is in
        results = _xml_of(file, ["node", "--test", *reporters, *options, file])
        yield from results or [CaseResult(file, _NOT_LOADED, _FAILED)]


def _installed(program: str) -> str:
    """The project's own copy of a program, or else the sandbox's."""
    copies = (folder / "node_modules/.bin" / program for folder in Path("x").absolute().parents)
    return next((str(copy) for copy in copies if copy.exists()), program)


def _mocha(options: list[str], files: list[str]) -> Iterator[CaseResult]:
    command = [_installed("mocha"), *options, "--no-bail", "--exit"]
    command += ["--reporter", "xunit", "--reporter-options", "output={report}"]
    if together := _xml_of("", [*command, *files]):
        yield from together
        return
    for file in files:  # Mocha runs nothing if one file cannot be loaded
        yield from _xml_of("", [*command, file]) or [CaseResult(file, _NOT_LOADED, _FAILED)]


def jest_results(report: bytes) -> Iterator[CaseResult]:
    """The tests of Jest's JSON report, whose form Vitest's shares."""
    outcomes = {"passed": _PASSED, "failed": _FAILED}
    for file in json.loads(report or b"{}").get("testResults", ()):
        group = os.path.relpath(file["name"])
        for test in file["assertionResults"]:
            name = " > ".join(filter(None, [*test["ancestorTitles"], test["title"]]))
            yield CaseResult(group, name, outcomes.get(test["status"], _SKIPPED))
        if file["status"] == "failed" and not file["assertionResults"]:
            yield CaseResult(group, _NOT_LOADED, _FAILED)


def _jest(options: list[str], files: list[str]) -> Iterator[CaseResult]:
    # With --ci, a snapshot that is missing fails, and is not written.
    command = [_installed("jest"), *options, "--ci", "--bail=0", "--coverage=false"]
    command += ["--json", "--outputFile={report}"]
    if files:
        command += ["--runTestsByPath", *files]
    return jest_results(_report_of(command))


def _vitest(options: list[str], files: list[str]) -> Iterator[CaseResult]:
    os.environ["CI"] = "true"  # as Jest's --ci
    command = [_installed("vitest"), "run", *options, "--coverage.enabled=false"]
    command += ["--reporter=default", "--reporter=json", "--outputFile.json={report}"]
    return jest_results(_report_of([*command, *files]))


def main(runner: str, *arguments: str) -> int:
    runners = (_cargo, _go, _node, _mocha, _jest, _vitest)
    run = next(function for function in runners if function.__name__ == f"_{runner}")
    end_of_options = arguments.index("--")
    results = list(run(list(arguments[:end_of_options]), list(arguments[end_of_options + 1 :])))
    suite = ElementTree.Element("testsuite", name=runner)
    for group, name, outcome in results:
        printable = "".join(letter if letter.isprintable() else "?" for letter in name)
        case = ElementTree.SubElement(suite, "testcase", classname=group, name=printable)
        if outcome != _PASSED:
            ElementTree.SubElement(case, outcome)
    Path(os.environ["RESULTS"]).write_bytes(ElementTree.tostring(suite))
    return int(any(result.outcome == _FAILED for result in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
