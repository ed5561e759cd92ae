"""How each kind of project is recognised, and how its runner's report is read."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.authoring.projects import project_of
from threeclocks.authoring.carried import inline_tests, to_junit
from threeclocks.authoring.mining.classify import RunOfTests
from threeclocks.authoring.mining.classify import tests_that_hold as sort_tests
from threeclocks.authoring.mining.projects.node import NodeRunner, read_runner

MIXED = {
    "api/pyproject.toml": '[project]\nrequires-python = ">=3.12"',
    "tool/go.mod": "",
    "tool/parse/parse_test.go": "",
    "tool/plugin/go.mod": "",
    "Cargo.toml": '[workspace]\nmembers = ["core"]',
    "Cargo.lock": "",
    "core/Cargo.toml": '[[bench]]\nname = "speed"',
    "core/src/lib.rs": "",
    "core/benches/speed.rs": "",
    "web/package.json": '{"scripts": {"test": "vitest run"}}',
    "web/pnpm-lock.yaml": "",
}


@pytest.mark.parametrize(
    ("changed", "sandbox", "root", "runs"),
    [
        ("api/tests/test_a.py", "python3.13", "api", " tests/test_a.py"),
        ("tool/parse/a_test.go", "go", "tool", "go -- ./parse"),
        ("tool/parse/testdata/a.golden", "go", "tool", "go -- ./parse"),
        ("tool/plugin/a_test.go", "go", "tool/plugin", "go -- ./"),
        ("core/src/lib.rs", "rust", "core", "cargo -- src/lib.rs"),
        ("web/src/a.test.ts", "npm", "web", "vitest -- src/a.test.ts"),
    ],
)
def test_a_commit_is_tested_by_the_project_that_it_changes(changed, sandbox, root, runs):
    project = project_of(MIXED, changed)
    assert (project.sandbox, project.root) == (sandbox, root)
    command = project.command(project.runnable([changed]))
    assert f"cd {root} && " in command and command.endswith(runs)


def test_dependencies_come_from_lock_files_and_need_no_source():
    cargo = project_of(MIXED, "core/src/lib.rs").builds()[0]
    assert set(cargo.install_files) == {"Cargo.toml", "Cargo.lock", "core/Cargo.toml"}
    assert "set -- core/benches/speed.rs core/src/lib.rs " in cargo.install
    [node] = project_of(MIXED, "web/a.test.ts").builds()
    assert node.install.endswith("pnpm install --frozen-lockfile")
    assert node.install_files == ("web/package.json", "web/pnpm-lock.yaml")


@pytest.mark.parametrize(
    ("scripts", "runner"),
    [
        ({"test": "npm run lint && npm run unit", "unit": "c8 node --test"}, NodeRunner("node")),
        ({"test": "tsx --test src/*.test.ts"}, NodeRunner("node", ("--import", "tsx"))),
        (
            {"test": "nyc _mocha --reporter spec --bail -r should test/"},
            NodeRunner("mocha", ("-r", "should")),
        ),
        (
            {"test": "TZ=UTC node --experimental-vm-modules node_modules/.bin/jest --coverage"},
            NodeRunner(
                "jest", (), ("TZ=UTC", 'NODE_OPTIONS="$NODE_OPTIONS "--experimental-vm-modules')
            ),
        ),
        ({"test": "ava"}, None),
        ({"test": "npm test"}, None),
    ],
)
def test_nodes_runner_is_read_from_the_test_script(scripts, runner):
    assert read_runner({"scripts": scripts}) == runner


RUST_CODE = """#![deny(warnings)]
#[cfg(test)]
#[macro_use]
mod macros;
fn brace<'a>(text: &'a str) -> char { if text == "}" { '{' } else { '\\'' } } // }
#[cfg(not(test))]
mod real {}"""
RUST_TESTS = """
/// Tests { of it
#[cfg(all(test, unix))]
mod tests {
    #[test]
    fn raw() { assert_eq!(r#"}"}"#, [0; 2]); }
}
#[test]
#[should_panic(expected = "{")]
fn alone() {}"""


def test_inline_tests_are_told_from_the_code_around_them():
    after = "\npub const LAST: u8 = 1;\n"
    assert inline_tests.split(RUST_CODE + RUST_TESTS + after) == (RUST_CODE + after, RUST_TESTS)


@given(st.lists(st.sampled_from([*"{}[];\"'\\\n", "//", "r#", "#[test]", "mod a", "#[cfg(test)]"])))
def test_splitting_rust_loses_nothing(pieces):
    source = "".join(pieces)
    assert sorted("".join(inline_tests.split(source))) == sorted(source)


def outcomes(results):
    return {f"{group}::{name}": outcome for group, name, outcome in results}


def test_each_runners_report_gives_ids_and_outcomes():
    cargo = (
        "test a::b ... ok\ntest c - should panic ... FAILED\ntest d ... ignored, slow\ntest result"
    )
    assert outcomes(to_junit.cargo_results("lib", cargo)) == {
        "lib::a::b": "passed",
        "lib::c": "failure",
        "lib::d": "skipped",
    }
    events = [
        {"Action": "run", "Package": "p", "Test": "TestA"},
        {"Action": "pass", "Package": "p", "Test": "TestA/case"},
        {"Action": "pass", "Package": "p"},
        {"Action": "fail", "Package": "broken"},
    ]
    go = "FAIL broken [build failed]\n" + "\n".join(map(json.dumps, events))
    assert outcomes(to_junit.go_results(go)) == {
        "p::TestA/case": "passed",
        "broken::(the package)": "failure",
    }
    node = """<testsuites><testsuite name="add"><testcase name="works"/></testsuite>
        <testcase name="works"><failure/></testcase></testsuites>"""
    assert outcomes(to_junit.xml_results("a.js", ElementTree.fromstring(node))) == {
        "a.js > add::works": "passed",
        "a.js::works": "failure",
    }
    todo = {"ancestorTitles": ["add"], "title": "later", "status": "todo"}
    files = [
        {"name": "a.js", "status": "passed", "assertionResults": [todo]},
        {"name": "b.js", "status": "failed", "assertionResults": []},
    ]
    assert outcomes(to_junit.jest_results(json.dumps({"testResults": files}).encode())) == {
        "a.js::add > later": "skipped",
        "b.js::(could not be built or loaded)": "failure",
    }


def test_every_case_of_a_test_goes_if_its_ids_follow_a_sets_order():
    def run(new, order):
        steady = {"old": "passed", "by_set[held by chance]": "passed"}
        return RunOfTests({**steady, "new": new, f"by_set[{order}]": "passed"})

    tests = sort_tests(
        [run("failed", "a-b"), run("failed", "b-a")],
        [run("passed", "a-b"), run("passed", "b-a")],
        run("failed", "a-b"),
        [run("passed", "a-b"), run("passed", "a-b")],
    )
    assert (tests.behaviour, tests.regression) == (["new"], ["old"])


def test_no_case_counts_if_a_failure_moves_between_cases_with_the_hash_seed():
    def run(*failed):
        tests = ["new", "old", "moves[0]", "moves[1]", "moves[2]", "one[0]", "one[1]"]
        return RunOfTests({test: "failed" if test in failed else "passed" for test in tests})

    before = [run("new", "moves[0]"), run("new", "moves[1]")]
    after = [run("moves[0]"), run("moves[1]", "one[0]")]
    tests = sort_tests(before, after, run("new"), [run(), run()])
    assert (tests.behaviour, tests.regression) == (["new"], ["old", "one[1]"])
