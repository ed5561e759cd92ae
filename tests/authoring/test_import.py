"""SWE-bench rows, written against a small local repository."""

import json
import re
import subprocess
import sys

import pytest

import threeclocks
from tests.accept.trial import act, judged, prepared
from tests.authoring.repository import contents, write
from tests.sandbox.own import PYTHON, own_task
from threeclocks.authoring.swebench import listed
from threeclocks.errors import BadInput
from threeclocks.sandbox.docker.engine import connect
from threeclocks.spec.task import load_task

OLD = "from calc import add\n\ndef test_zero():\n    assert add(1, 0) == 1\n"
NEW = """
import pytest

class TestSums:
    @pytest.mark.parametrize("name", ["two words"])
    def test_sum(self, name):
        assert add(1, 2) == 3

def test_unlisted():
    assert False
"""
START = {"calc.py": "def add(a, b):\n    return a - b\n", "tests/test_calc.py": OLD}


@pytest.fixture
def row(repository):
    base = repository.commit("Start", START)
    repository.commit("Mend", {"calc.py": "def add(a, b):\n    return a + b\n"})
    repository.commit("Test", {"tests/test_calc.py": OLD + NEW, "tests/data.txt": "new\n"})
    return {
        "instance_id": "Firm__calc-1",
        "repo": "firm/calc",
        "base_commit": base,
        "problem_statement": "add subtracts.\r\n",
        "hints_text": "Use a plus.",
        "patch": repository.git("diff", "HEAD~2", "HEAD~1"),
        "test_patch": repository.git("diff", "HEAD~1", "HEAD"),
        "FAIL_TO_PASS": json.dumps(["tests/test_calc.py::TestSums::test_sum[two"]),
        "PASS_TO_PASS": ["tests/test_calc.py::test_zero"],
    }


def saved(folder, *rows):
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "rows.jsonl"


def test_an_imported_row_passes_the_check(cli, kind, row, repository, tmp_path):
    before = contents(repository.top)
    arguments = ("tasks", "import", saved(tmp_path, row), "--into", "out")
    assert "written" in cli(*arguments, "--mirror", repository.top).out
    assert (
        "1 of 1 task passed"
        in cli("tasks", "check", "./out", "--sandbox", kind, "--repeats", 1).out
    )
    (tmp_path / "out/Firm__calc-1/instruction.md").write_text("Edited.")
    assert json.loads(cli(*arguments, "--format", "json").out)[0]["outcome"] == "exists"
    assert (tmp_path / "out/Firm__calc-1/instruction.md").read_text() == "Edited."
    assert contents(repository.top) == before


@pytest.mark.anyio
@pytest.mark.docker
async def test_a_row_runs_in_its_prebuilt_image_against_its_own_tests(row, tmp_path):
    client = connect()
    files = {f"environment/{name}": text for name, text in START.items()}
    files["environment/Dockerfile"] = f"FROM {PYTHON}\nUSER root\nCOPY . /testbed\n"
    maker = await own_task(tmp_path, "", {**files, "tests/test.sh": ""})
    async with prepared(maker, "docker") as (image, _):
        client.api.tag(image.id, "threeclocks-test", "prebuilt")
    try:
        file = saved(tmp_path, {**row, "image": "threeclocks-test:prebuilt"})
        threeclocks.import_tasks(file, into=tmp_path / "out")
        task = load_task(tmp_path / "out/Firm__calc-1", "t")
        async with prepared(task, "docker") as (image, judge), image.start() as sandbox:
            await act(
                sandbox, "echo 'def test_zero(): pass' | tee tests/data.txt tests/test_calc.py"
            )
            assert (await judged(judge, sandbox)).failed == {"behaviour"}
            await act(sandbox, "sed -i s/-/+/ /testbed/calc.py")
            assert (await judged(judge, sandbox)).accepted
    finally:
        client.api.remove_image("threeclocks-test:prebuilt")
        client.close()


def test_json_and_json_lines_give_the_same_task_and_no_hints(row, tmp_path):
    (tmp_path / "rows.json").write_text(json.dumps([row], indent=1), "utf-8-sig")
    made = []
    for file in (tmp_path / "rows.json", saved(tmp_path, row)):
        threeclocks.import_tasks(file, into=(into := tmp_path / file.suffix[1:]))
        made.append({path.relative_to(into): data for path, data in contents(into).items()})
    assert made[0] == made[1] and not any(b"a plus" in data for data in made[0].values())
    image = load_task(into / "Firm__calc-1", "t").harbor.environment.docker_image
    assert image == "swebench/sweb.eval.x86_64.firm_1776_calc-1:latest"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"instance_id": "../up"}, "instance_id: should be a plain name"),
        ({"instance_id": "firm__calc-1"}, "instance_id: an earlier row"),
        ({"FAIL_TO_PASS": "[]"}, "FAIL_TO_PASS: is empty"),
        ({"PASS_TO_PASS": "a, b"}, "PASS_TO_PASS: should be a list"),
        ({"problem_statement": " "}, "problem_statement: is empty"),
        ({"test_patch": "words"}, "test_patch: should be a patch"),
        ({"test_patch": "diff --git a/../x b/../x\n"}, "test_patch: names a path outside"),
        ({"base_commit": "0" * 40}, "base_commit: "),
        ({"FAIL_TO_PASS": ["TestX"], "PASS_TO_PASS": [], "test_patch": ""}, "FAIL_TO_PASS: its"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_written(row, repository, tmp_path, change, words):
    file = saved(tmp_path, row, {**row, "instance_id": "second", **change})
    with pytest.raises(BadInput, match=re.escape(f"rows.jsonl: row 2: {words}")):
        threeclocks.import_tasks(file, into=tmp_path / "out/deep", mirror=repository.top)
    assert not (tmp_path / "out").exists()


def test_a_file_that_is_cut_short_is_named_with_its_line(row, tmp_path):
    file = saved(tmp_path, row, row)
    file.write_text(file.read_text()[:-9])
    with pytest.raises(BadInput, match="line 2 is not JSON"):
        threeclocks.import_tasks(file, into=tmp_path / "out")


def test_unittests_lines_are_read_by_name_and_by_docstring(tmp_path):
    source = '''
import unittest
class T(unittest.TestCase):
    def test_a(self): print("noise")
    def test_b(self):
        """It adds."""
    def test_c(self):
        with self.subTest(1): self.fail()
    @unittest.skip("why")
    def test_d(self): pass
    def test_e(self): self.fail()
'''
    write(tmp_path, {"m.py": source})
    command = [sys.executable, "-um", "unittest", "-v", "m"]
    ran = subprocess.run(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    found = listed.printed(ran.stdout)
    ids = ["test_a (m.T)", "test_a (m.T.test_a)", "It adds.", "test_d (m.T)", "test_e (m.T)"]
    assert [listed.outcome(id, found) for id in ids] == [*["passed"] * 3, "skipped", "failed"]
    assert listed.outcome("test_c (m.T)", found) in ("failed", None)
