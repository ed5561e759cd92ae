"""tasks mine with each real toolchain, on small projects with no dependencies."""

import json
from pathlib import Path

import pytest

from tests.authoring.repository import Repository, write
from threeclocks import check_tasks, mine_tasks

pytestmark = pytest.mark.docker

RUST = """pub fn add(a: i32, b: i32) -> i32 { a %s b }
#[cfg(test)]
mod tests {
    #[test] fn zero() { assert_eq!(super::add(1, 0), 1) }
    %s
}
"""
RUST_TWO = "#[test] fn two() { assert_eq!(super::add(1, 2), 3) }"
GO_TEST = (
    'package calc\nimport "testing"\nfunc Test%s(t *testing.T) { if Add(1, %d) != %d { t.Fail() } }'
)
JS_TEST = "%s\ndescribe('add', () => { it('%s', () => assert.equal(add(1, %d), %d)); });"
JS_IMPORTS = "const assert = require('assert'), add = require('../add');"


def mined(tmp_path, start, fix, **options):
    repository = Repository(tmp_path / "project")
    repository.commit("Start", start)
    repository.commit("Mend add", fix)
    folder = Path(mine_tasks(repository.top, into=tmp_path / "out", **options).commits[0].folder)
    lists = (folder / f"tests/{name}.json" for name in ("behaviour", "regression"))
    return folder, *(json.loads(file.read_text()) for file in lists)


def test_cargo_hides_inline_tests_and_ignores_an_agents_own(tmp_path):
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"'
    start = {"Cargo.toml": manifest, "src/lib.rs": RUST % ("-", "")}
    folder, behaviour, regression = mined(tmp_path, start, {"src/lib.rs": RUST % ("+", RUST_TWO)})
    assert (behaviour, regression) == (["src/lib.rs::tests::two"], ["src/lib.rs::tests::zero"])
    cheat = RUST % ("-", "#[test] fn two() {}")
    write(folder, {"solution/solve.sh": f"cat > src/lib.rs <<'END'\n{cheat}END"})
    assert "behaviour: 1 of 1 test failed" in check_tasks(folder, repeats=1)[0].reason


def test_go(tmp_path):
    code = "package calc\nfunc Add(a, b int) int { return a %s b }"
    start = {"go.mod": "module calc", "a.go": code % "-", "a_test.go": GO_TEST % ("Zero", 0, 1)}
    _, *lists = mined(tmp_path, start, {"a.go": code % "+", "b_test.go": GO_TEST % ("Two", 2, 3)})
    assert lists == [["calc::TestTwo"], ["calc::TestZero"]]


@pytest.mark.parametrize("runner", ["node --test", "jest", "mocha"])
def test_node(tmp_path, runner):
    imports = JS_IMPORTS
    if runner == "node --test":
        imports += "const { describe, it } = require('node:test');"
    start = {
        "package.json": json.dumps({"scripts": {"test": runner}}),
        "add.js": "module.exports = (a, b) => a - b;",
        "test/zero.test.js": JS_TEST % (imports, "zero", 0, 1),
    }
    fix = {
        "add.js": "module.exports = (a, b) => a + b;",
        "test/two.test.js": JS_TEST % (imports, "two", 2, 3),
    }
    # With a set-up of its own it installs nothing, and uses the sandbox's runner.
    _, [behaviour], [regression] = mined(tmp_path, start, fix, setup="true")
    assert behaviour.endswith("two") and regression.endswith("zero")


@pytest.mark.parametrize("option", ["base", "dockerfile"])
def test_an_image_of_the_users_own(tmp_path, option):
    image = "threeclocks-base:bookworm"  # which has neither Python nor git
    report = (
        "echo \"<testcase name='t'>$(sh {tests} || echo '<failure/>')</testcase>\" > \"$RESULTS\""
    )
    start = {"Dockerfile": f"FROM {image}\nWORKDIR /app"}
    fix = {"a.c": "", "tests/test_a.sh": "test -e a.c"}
    own = {option: image if option == "base" else "Dockerfile"}
    assert mined(tmp_path, start, fix, test=report, **own)[1] == ["t"]
