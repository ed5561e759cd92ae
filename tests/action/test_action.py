"""The GitHub Action, step by step."""

import re
import runpy

import pytest
import yaml

import threeclocks
from tests.action.workflow import ACTION, TOP, Runner, github
from tests.runner.trials import write_task

pytestmark = pytest.mark.slow

EXPERIMENT = """
tasks = "./tasks"
sandbox = "local"
repeats = 8
concurrency = 2
[decide]
goal = "cost"
[arms.current]
model = "simulated/quick"
simulate = { ttft = 0, tokens_per_s = 5000 }
price = { input = 1, output = 1 }
[arms.dear]
like = "current"
price = { input = 1000, output = 1000 }
"""


@pytest.fixture
def comments():
    return [{"id": 1, "body": "Looks fine."}]


@pytest.fixture
def runner(tmp_path, comments):
    with github(comments) as url:
        runner = Runner(tmp_path, url)
        (runner.workspace / "swap me.toml").write_text(EXPERIMENT)
        for name in "abc":
            write_task(runner.workspace / "tasks" / name)
        yield runner


def test_a_job_that_is_run_again_finishes_its_run_and_keeps_one_comment(runner, comments):
    inputs = {"experiment": "swap me.toml", "arguments": "--budget-usd 1"}
    stopped = runner.job(inputs)
    assert stopped.failed and stopped.outputs["verdict"] == "" and "note:" not in stopped.log
    assert "The run is incomplete" in stopped.summary
    assert "The run is incomplete" in comments[1]["body"]

    inputs["arguments"] = "--budget-usd \\\n '100'"
    ended = runner.job(inputs, attempt=2)
    assert not ended.failed, ended.log
    assert ended.outputs["run"] == stopped.outputs["run"]
    assert (ended.outputs["verdict"], ended.outputs["arm"]) == ("keep", "current")
    assert "**Keep current" in ended.summary and "simulated" in ended.summary
    assert len(comments) == 2 and comments[0]["body"] == "Looks fine."
    assert ended.summary.strip() in comments[1]["body"] and "c0ffee" in comments[1]["body"]
    (run,) = threeclocks.list_runs(db=ended.outputs["db"])
    assert run.trials < 3 * 2 * 8

    # Without the right to comment, the summary and the verdict are still given.
    again = runner.job(inputs | {"fail-on": "Keep, undecided", "token": "other"}, attempt=3)
    assert again.failed and "::error title=threeclocks::Keep current" in again.log
    assert "'pull-requests: write'" in again.log and again.summary == ended.summary
    assert threeclocks.list_runs(db=again.outputs["db"]) == [run]

    # The next push has the stored run, and does not pass off its decision as its own.
    broken = runner.job(inputs | {"arguments": "--repeats none"}, run_id=2)
    assert broken.failed and broken.outputs["verdict"] == broken.outputs["run"] == ""
    assert "did not start" in comments[1]["body"] and "Keep" not in comments[1]["body"]
    assert threeclocks.list_runs(db=broken.outputs["db"]) == [run]


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"experiment": "$(touch made)\n::x"}, "there is no file '$(touch made)%0A::x'"),
        ({"arguments": "--db=mine.duckdb"}, "arguments: take out --db"),
        ({"arguments": "--tasks 'a"}, "arguments: No closing quotation"),
        (
            {"fail-on": "worse"},
            "fail-on: 'worse' is not a verdict. Use any of swap, keep, undecided.",
        ),
    ],
)
def test_a_bad_input_is_named_before_anything_runs(runner, comments, inputs, said):
    ended = runner.job({"experiment": "swap me.toml"} | inputs)
    assert ended.failed and said in ended.log
    assert not runner.cache and len(comments) == 1 and not (runner.workspace / "made").exists()


def test_a_long_report_keeps_its_decision(monkeypatch):
    monkeypatch.syspath_prepend(TOP / "action")
    shortened = runpy.run_path(str(TOP / "action" / "write_decision.py"))["shortened"]
    text = "**Keep it.**\n\n<details>\n" + "| a row |\n" * 100 + "</details>\n"
    assert shortened(text, len(text)) == text
    assert shortened(text, 200).startswith("**Keep it.**\n\n\nThe rest is too long")


def test_the_manuals_workflow_gives_real_inputs_and_fetches_the_whole_history():
    page = (TOP / "docs" / "how-to" / "decide-on-github.md").read_text(encoding="utf-8")
    workflow = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    checkout, action = workflow["jobs"]["decide"]["steps"]
    assert checkout["with"]["fetch-depth"] == 0
    assert set(action["with"]) <= set(ACTION["inputs"])
    documented = set(re.findall(r"^\| `([\w-]+)`", page, re.M))
    assert documented == set(ACTION["inputs"]) | set(ACTION["outputs"])
