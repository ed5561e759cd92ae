"""tasks mine, on small real repositories."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.authoring.repository import Repository, contents, write
from threeclocks import BadInput, check_tasks, mine_tasks, plan_experiment
from threeclocks.authoring.task_toml import toml_value

WRONG, RIGHT = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
OLD_TESTS = "from calc import *\ndef test_zero(): assert add(1, 0) == 1\ndef test_never(): 1 / 0\n"
NEW_TESTS = OLD_TESTS + "class TestAdd:\n    def test_two(self): assert add(1, 2) == 3\n"
# A runner that is not pytest, and a quick one: each test is a shell script.
RUNNER = """
{ echo '<testsuite>'; for each in "$@"; do
  echo "<testcase name='$each'>$(sh "$each" >&2 || echo '<failure/>')</testcase>"
done; echo '</testsuite>'; } > "$RESULTS"
"""
SHELL = {"test": "sh run.sh {tests}", "sandbox": "local"}


def shell_history(repository, *names, folder=""):
    repository.commit("Start", {"run.sh": RUNNER, "deps.lock": "1"}, date="2020-01-01T00:00:00Z")
    return [repository.commit(f"Add {name}", shell_change(name, folder)) for name in names]


def shell_change(name, folder=""):
    return {f"{folder}{name}.c": "", f"{folder}tests/test_{name}.sh": f"test -e {folder}{name}.c"}


def mine(repository, **options):
    return mine_tasks(repository.top, into=repository.top.parent / "out", **{**SHELL, **options})


def listed(folder, name):
    return json.loads(Path(folder, f"tests/{name}.json").read_text())


@pytest.mark.slow
def test_a_pytest_project_needs_no_options_and_is_left_as_it_was(repository, kind):
    other = "import calc\ndef test_other(): assert calc.add(0, 0) == 0\n"
    start = {"src/calc.py": WRONG, "tests/test_calc.py": OLD_TESTS, "tests/test_other.py": other}
    repository.commit("Start", start)
    fix = {"src/calc.py": RIGHT, "tests/test_calc.py": NEW_TESTS}
    repository.commit("Mend add\n\nIt subtracted.\n\nSigned-off-by: test", fix)
    repository.commit(
        "Tidy", {"src/calc.py": RIGHT + "\n", "tests/test_other.py": other + "x = 1\n"}
    )
    repository.commit("Explain", {"README.md": "Adds.", "tests/test_other.py": other})
    repository.commit("Comment", {"src/calc.py": RIGHT + "# adds\n"})
    write(repository.top, {"src/calc.py": "not committed"})
    before = contents(repository.top)

    mined = mine(repository, test=None, sandbox=kind)

    assert contents(repository.top) == before
    assert [each.reason for each in mined.commits] == [
        "it changes no tests",
        "it changes no source",
        "its tests pass without its change",
        None,
        "it has no parent",
    ]
    [folder] = Path(mined.folder).iterdir()
    assert listed(folder, "behaviour") == ["tests.test_calc.TestAdd::test_two"]
    assert listed(folder, "regression") == [
        "tests.test_calc::test_zero",
        "tests.test_other::test_other",
    ]
    assert "tests/test_calc.py::TestAdd::test_two" in (folder / "task.toml").read_text()
    assert (folder / "instruction.md").read_text().startswith("Mend add\n\nIt subtracted.\n\nMake")


@pytest.mark.parametrize(
    ("solve", "words"),
    [
        ("touch b.c; rm a.c", "regression: 1 of 1 test failed: tests/test_a.sh"),
        ("echo true > tests/test_b.sh", "behaviour: 1 of 1 test failed"),
        ("test ! -e tests/test_b.sh && echo exit > run.sh", "behaviour: 1 of 1 test failed"),
    ],
)
def test_a_mined_task_hides_its_tests_and_rejects_wrong_work(repository, solve, words):
    shell_history(repository, "a", "b")
    folder = Path(mine(repository, limit=1).commits[0].folder)
    write(folder, {"solution/solve.sh": solve})
    assert words in check_tasks(folder, sandbox="local", repeats=1)[0].reason


def test_dependencies_are_installed_once_for_each_set_of_their_files(repository, tmp_path):
    shell_history(repository, "a", "b")
    repository.commit("Upgrade", {"deps.lock": "2"})
    repository.commit("Add c", shell_change("c"))
    log = tmp_path / "installs"
    assert mine(repository, install=f"cat * >> {log}").kept == 3
    assert sorted(log.read_text()) == ["1", "2"]


def test_limit_since_and_path_narrow_it_and_a_second_call_keeps_edits(repository):
    a, b = shell_history(repository, "a", "b", folder="api/")
    c = repository.commit("Add c", shell_change("c", "web/"), date="2025-03-01T00:00:00Z")

    def outcomes(**options):
        return {each.commit: each.outcome for each in mine(repository, **options).commits}

    assert outcomes(paths="./api/", limit=1, concurrency=4) == {b: "kept"}
    [instruction] = repository.top.parent.glob("out/*/instruction.md")
    instruction.write_text("Edited.")
    assert outcomes(since=a) == {c: "kept", b: "exists"}
    assert outcomes(since="2025-01-31") == {c: "exists"}
    assert instruction.read_text() == "Edited."


def test_a_pull_request_is_one_task_with_its_own_text(repository, tmp_path):
    shell_history(repository)
    repository.git("switch", "-qc", "side")
    repository.commit("wip", {"a.c": ""})
    repository.commit("tests", shell_change("a"))
    repository.git("switch", "-q", "main")
    repository.git("merge", "-q", "--no-ff", "side", "-m", "Merge pull request #7 from x/side")
    texts = tmp_path / "texts.json"
    texts.write_text(json.dumps([{"number": 7, "title": "Add a.c", "body": "<!-- x -->Empty."}]))
    merge, part, *_ = mine(repository, pull_requests=texts).commits
    assert Path(merge.folder, "instruction.md").read_text().startswith("Add a.c\n\nEmpty.\n")
    assert "part of the pull request" in part.reason


def test_a_name_that_nobody_could_know_is_flagged_and_a_run_warns_until_review(repository):
    shell_history(repository)
    repository.commit("Start lib", {"lib.sh": "old_name() { :; }\n"})
    code = "old_name() { :; }\nsaid_name() { old_name; }\nsecret_name() { :; }\n"
    test = ". ./lib.sh; old_name && said_name && secret_name"
    repository.commit("Add said_name", {"lib.sh": code, "tests/test_lib.sh": test})
    [kept] = mine(repository, limit=1).commits
    assert kept.flags == ("names", "vague", "trivial")
    assert kept.warnings[0].endswith(": secret_name")
    assert check_tasks(kept.folder, sandbox="local", repeats=1)[0].warnings == kept.warnings

    def warned():
        arms = {"a": {"model": "m", "api": "openai-chat", "base_url": "http://127.0.0.1:1/v1"}}
        experiment = {"tasks": [kept.folder], "sandbox": "local", "arms": arms}
        plan = plan_experiment(experiment, db=repository.top.parent / "t.duckdb")
        return any("Nobody has reviewed 1 mined task" in each for each in plan.warnings)

    assert warned()
    file = Path(kept.folder, "task.toml")
    file.write_text(file.read_text().replace("reviewed = false", "reviewed = true"))
    assert not warned()


def test_by_default_tasks_go_beside_the_repository(cli, repository, monkeypatch):
    shell_history(repository, "a")
    monkeypatch.chdir(repository.top)
    command = ("tasks", "mine", ".", "--sandbox", "local", "--test", SHELL["test"])
    text = cli(*command).out
    assert "1 task from 2 commits" in text and "0 ready, 1 to look at" in text
    assert "it is trivial" in text and "1  it has no parent" in text
    again = json.loads(cli(*command, "--format", "json").out)
    assert again["commits"][0]["outcome"] == "exists"
    assert repository.git("status", "--porcelain") == ""
    cli("tasks", "check", "../my project-tasks", "--sandbox", "local")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"setup": "echo no compiler; false"}, "(?s)image could not be built.*no compiler"),
        ({"test": "echo lost {tests}"}, "(?s)no JUnit report.*lost tests/test_a.sh"),
        ({"test": "sleep 9 # {tests}", "seconds": 0.2}, "took over 0.2 s"),
        ({"test": "make test"}, "--test: should hold"),
        ({"test": None}, "(?s)no tests of a known kind.*give --test.*--base"),
        ({"since": "yestreday"}, "--since: "),
        ({"since": "2031-01-01"}, "no commit within"),
        ({"paths": "nowhere"}, "--path: "),
        ({"limit": 0}, "--limit: "),
        ({"limit": 1, "best": 1}, "--best: cannot stand beside --limit"),
        ({"dockerfile": "Dockerfile"}, "--dockerfile: .* has no file"),
        ({"base": "ruby:3.4"}, "local cannot use an image"),
        ({"budget_usd": 1}, "is for --writer and --solver"),
        ({"writer": "nobody/m"}, "--writer.model: unknown provider"),
        ({"solver": {"model": "m", "base_url": "http://127.0.0.1:1"}, "budget_usd": 1}, "price"),
        ({"base": "pyhton"}, "Did you mean 'python'"),
        ({"pull_requests": __file__}, "is not JSON"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(repository, tmp_path, options, words):
    shell_history(repository, "a")
    with pytest.raises(BadInput, match=words):
        mine(repository, **options)
    assert list(tmp_path.iterdir()) == [repository.top]


def test_a_build_that_keeps_failing_is_not_tried_for_every_commit(repository):
    shell_history(repository, *"abcdefgh")
    with pytest.raises(BadInput, match="Stopped, as 6 commits in a row"):
        mine(repository, setup="false", concurrency=1)


def test_what_has_no_history_says_so(repository, tmp_path):
    shell_history(repository, "a")
    repository.git("clone", "-q", "--depth=1", repository.top.as_uri(), str(tmp_path / "shallow"))
    for folder, words in (
        (tmp_path / "shallow", "git fetch --unshallow"),
        (Repository(tmp_path / "empty").top, "has no commits"),
        (tmp_path / "missing", "not a git repository"),
        (repository.top / "tests", "--path tests"),
    ):
        with pytest.raises(BadInput, match=words):
            mine_tasks(folder, into=tmp_path / "out", **SHELL)
    assert not (tmp_path / "out").exists()


@given(st.lists(st.text()))
def test_any_text_survives_the_task_file(texts):
    assert tomllib.loads(f"key = {toml_value(texts)}")["key"] == texts


def test_a_python_package_named_spec_is_source_and_no_hidden_test(repository):
    test = "from spec.calc import add\ndef test_two(): assert add(1, 2) == 3\n"
    repository.commit("Start", {"spec/__init__.py": "", "spec/calc.py": WRONG, "setup.cfg": ""})
    repository.commit("Mend add", {"spec/calc.py": RIGHT, "tests/test_calc.py": test})
    mine(repository, test=None)
    (hidden,) = (repository.top.parent / "out").glob("*/tests")
    assert [each.name for each in hidden.rglob("*calc.py")] == ["test_calc.py"]


def test_tasks_work_after_they_and_the_repository_have_moved(repository, tmp_path):
    shell_history(repository, "a")
    mine(repository)
    moved = tmp_path / "elsewhere"
    moved.mkdir()
    for name in ("out", repository.top.name):
        (tmp_path / name).rename(moved / name)
    assert not any(bytes(tmp_path) in data for data in contents(moved / "out").values())
    assert check_tasks(moved / "out", sandbox="local", repeats=1)[0].passed


def test_a_failing_command_shows_its_output_at_once_and_once(repository, capsys):
    shell_history(repository, "a", "b")
    with pytest.raises(BadInput):
        mine(repository, test="echo no runner here # {tests}", progress=True, concurrency=1)
    printed = capsys.readouterr().err
    assert printed.startswith(f"mining {repository.top.name}: ")
    assert printed.count("no runner here") == 1
    assert printed.index("no runner here") < printed.index("skipped")


def test_a_test_that_follows_the_hash_seed_decides_nothing(repository):
    by_seed = {"tests/test_odd.sh": "test $((PYTHONHASHSEED % 2)) = 1", "tests/test_old.sh": "true"}
    repository.commit("Start", {"run.sh": RUNNER, **by_seed})
    lucky = {"tests/test_lucky.sh": 'test -e a.c && test "$PYTHONHASHSEED" != 3'}
    repository.commit("Add a", {**shell_change("a"), **lucky})
    kept = mine(repository).commits[0]
    assert listed(kept.folder, "behaviour") == ["tests/test_a.sh"]
    assert listed(kept.folder, "regression") == ["tests/test_old.sh"]
    assert kept.flaky_tests == ("tests/test_lucky.sh", "tests/test_odd.sh")


def test_best_prefers_a_substantial_commit_to_a_newer_one(repository):
    shell_history(repository)
    code = "".join(f"int field_{number};\n" for number in range(20))
    message = "Keep twenty counters of requests in large.c, one for each kind of client"
    large = repository.commit(message, {**shell_change("large"), "large.c": code})
    repository.commit("Add a", shell_change("a"))
    newer, kept, _ = mine(repository, best=1).commits
    assert (kept.commit, kept.outcome, kept.flags) == (large, "kept", ())
    assert newer.reason == "others ranked higher"
