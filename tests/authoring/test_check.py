"""tasks list, new and check."""

import csv
import io
import json

import pytest

from tests.authoring.repository import contents, write
from threeclocks import BadInput, check_tasks, list_tasks, new_task
from threeclocks.authoring.leaks import leaks
from threeclocks.sandbox.protocol import File
from threeclocks.spec.task import load_task

pytestmark = pytest.mark.slow

LINE = "total = sum(each.price for each in basket)"


def task(folder, accept='behaviour = "test -e done"', solve="touch done", more=()):
    files = {
        "instruction.md": "Do it.",
        "task.toml": f"[accept]\n{accept}",
        "workspace/a.txt": "a\n",
        "solution/solve.sh": solve,
    }
    write(folder, files)
    write(folder, dict(more))
    return folder


def check(folder, **options):
    [result] = check_tasks(folder, **{"sandbox": "local", **options})
    return result


@pytest.mark.parametrize("what", ["code", "document"])
def test_a_new_task_passes_without_a_warning(tmp_path, kind, what):
    folder = new_task(tmp_path / "más tasks" / "first", kind=what)
    result = check(folder, sandbox=kind, repeats=1)
    assert (result.passed, result.reason, result.warnings) == (True, None, ())
    assert list_tasks(folder)[0].kind == what


def test_a_new_task_never_replaces_files(tmp_path):
    write(tmp_path, {"full/notes.md": "mine", "file": "mine"})
    before = contents(tmp_path)
    for name in ("full", "file", "file/below"):
        with pytest.raises(BadInput, match=name):
            new_task(tmp_path / name)
    with pytest.raises(BadInput, match="Did you mean 'document'"):
        new_task(tmp_path / "new", kind="documnet")
    assert contents(tmp_path) == before
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("parts", "reason", "output"),
    [
        ({"accept": 'behaviour = "true"'}, "accepted untouched", None),
        ({"solve": "echo oops; exit 3"}, "solve.sh failed with exit status 3", "oops"),
        ({"more": {"solution/solve.sh": None}}, "solve.sh is missing", None),
        ({"accept": 'behaviour = "echo no; false"'}, "rejected (behaviour: exit status 1)", "no"),
        ({"accept": 'behaviour = "test -e done"\nmay_change = "a.txt"'}, "done (added)", None),
        (
            {"accept": 'behaviour = "false"\n[workspace]\nsetup = "echo broke; false"'},
            "workspace.setup: failed",
            "broke",
        ),
    ],
)
def test_a_failure_says_why(tmp_path, parts, reason, output):
    result = check(task(tmp_path, **parts))
    assert not result.passed
    assert reason in result.reason
    assert result.output == output


@pytest.mark.parametrize(("odd_run", "words"), [(2, "passed on repeat 2"), (4, "rejected on")])
def test_a_verdict_that_does_not_hold_fails(tmp_path, odd_run, words):
    runs = tmp_path / "runs"
    flips = f"if [ $(wc -l < {runs}) = {odd_run} ]; then test ! -e done; else test -e done; fi"
    result = check(task(tmp_path / "t", f'behaviour = "echo >> {runs}; {flips}"'))
    assert "does not hold" in result.reason
    assert words in result.reason


def test_a_regression_check_that_fails_untouched_is_a_warning(tmp_path):
    result = check(task(tmp_path, 'behaviour = "test -e done"\nregression = "test -e done"'))
    assert result.passed
    assert result.warnings == ("the regression check already fails untouched: exit status 1",)


def test_the_whole_solution_lies_outside_the_workspace(tmp_path, kind):
    where = "/solution" if kind == "docker" else '"$(dirname "$0")"'
    accept = 'behaviour = "grep -q x done"\nmay_change = "done"'
    task(tmp_path, accept, f"cp {where}/data/x done", {"solution/data/x": "x"})
    assert check(tmp_path, sandbox=kind, repeats=1).reason is None


def test_a_solution_left_in_the_workspace_is_a_warning(tmp_path):
    task(tmp_path, solve=f"echo '{LINE}' > done", more={"workspace/old.patch": f"+{LINE}\n"})
    [warning] = check(tmp_path).warnings
    assert warning.endswith("added lines appear in old.patch")


def test_each_kind_of_leak_is_named_and_fair_mentions_are_not(tmp_path):
    facts = "document = 'out.md'\n[[accept.facts]]\nname = 'n'\nsays = '35 days'\n"
    task(tmp_path, facts + "source = 's.md'\nevidence = '35'")
    test = "assert total([tea, cake]) == 12\n"
    diff = f"--- a/m.py\n+++ b/m.py\n+def total(basket, currency):\n+    {LINE}\n"

    def warnings(instruction, texts):
        write(tmp_path, {"instruction.md": instruction})
        hidden = [File("test_h.py", "file", test.encode())]
        return list(leaks(load_task(tmp_path, "t"), texts, hidden, diff))

    assert warnings("Add def total(basket, currency):", {"s.md": "35 days"}) == []
    assert warnings("Move it.", {"m.py": LINE}) == []
    assert len(warnings(f"{LINE} {test} 35 Days", {})) == 3
    assert [x.split()[-1] for x in warnings("Do.", {"t.py": test, "x.md": "35 days"})] == [
        "t.py",
        "x.md",
    ]


def test_facts_are_given_away_together_and_not_by_scattered_mentions(tmp_path):
    values = ["Opener", "Saver", "Signer", "Loader"]
    fact = "[[accept.facts]]\nname = '{0}'\nsays = '{0}'\nsource = 's.py'\nevidence = '{0}'\n"
    task(tmp_path, "document = 'out.md'\n" + "".join(map(fact.format, values)))

    def warnings(path, text):
        return list(leaks(load_task(tmp_path, "t"), {path: text}, [], ""))

    scattered = ("\n- Mended something else." * 200).join(values)
    assert warnings("s.py", " ".join(values)) == []
    assert warnings("CHANGES.md", scattered) == []
    assert warnings("api.md", "Opener and Saver. " * 9) == []
    assert warnings("notes.md", f"{scattered}\n1. Opener\n2. Signer") == [
        "the values of most facts appear together in 1 file outside the sources: notes.md"
    ]
    assert warnings("out.md", "Saver") == ["the value of the fact 'Saver' appears in out.md"]


def test_tasks_that_pass_are_followed_by_the_command_that_runs_them(cli, tmp_path):
    task(tmp_path / "set/good")
    text = cli("tasks", "check", "./set", "--sandbox", "local", "--repeats", "1").out
    assert text.splitlines()[-1].startswith(
        "Next: threeclocks run --model A --model B --repeats 5 --tasks ./set --until-decided "
        "--dry-run"
    )


def test_one_failure_is_exit_status_1_and_the_rest_are_still_checked(cli, tmp_path):
    task(tmp_path / "set/good")
    task(tmp_path / "set/bad", solve=r"printf '[red]\033[2J'; false")
    command = ("tasks", "check", "./set", "--sandbox", "local")
    text = cli(*command, status=1).out
    assert "[red]\\x1b[2J" in text
    assert text.endswith("1 of 2 tasks passed.\n")
    rows = json.loads(cli(*command, "--format", "json", status=1).out)
    assert [(x["task"], x["passed"]) for x in rows] == [("bad", False), ("good", True)]
    assert "--repeats" in cli(*command, "--repeats", "0", status=2).err


def test_every_format_lists_the_same_tasks(cli):
    def listed(format):
        return cli("tasks", "list", "tag:smoke", "--format", format).out

    names = [each["task"] for each in json.loads(listed("json"))]
    assert "code/retry-backoff" in names
    assert [each["task"] for each in csv.DictReader(io.StringIO(listed("csv")))] == names
    assert all(name in listed(format) for name in names for format in ("text", "markdown"))


def test_the_value_of_an_allowed_variable_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-token-of-my-own")
    folder = task(tmp_path, solve='printf "%0290d%s" 0 a-token-of-my-own; exit 1')
    assert check(folder, allow_env="MY_TOKEN").output.endswith("0[secret]")
