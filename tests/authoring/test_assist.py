"""The writer and the solver, through scripted endpoints."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.authoring.test_mine import SHELL, mine, shell_history
from tests.models.canned import CUT, Response, canned, opening, refusal, says, sse, text, uses
from threeclocks import check_tasks

CODE = "greet_loudly() {\n  word=hi\n  echo $word\n}\n"
GOOD = "Add a shell function greet_loudly, which prints a short greeting and succeeds."
PRICE = {"input": 100, "output": 100}  # so a scripted call of 110 tokens costs $0.011

pytestmark = pytest.mark.slow


@pytest.fixture
def project(repository):
    shell_history(repository)
    repository.commit("Start lib", {"lib.sh": ""})
    repository.commit("wip", {"lib.sh": CODE, "tests/test_lib.sh": ". ./lib.sh; greet_loudly"})
    return repository


def replies(*texts):
    return canned(*(says("openai-chat", words) for words in texts))


def at(server):
    return {"model": "m", "base_url": f"{server.url}/v1", "price": PRICE}


def test_the_writer_is_asked_again_until_the_audit_passes_and_its_work_is_marked(project, capsys):
    unnamed = GOOD.replace("greet_loudly", "to the library")
    drafts = [f"<instruction>{draft}</instruction>" for draft in (unnamed, GOOD)]
    with replies("Certainly!", *drafts) as server:
        priced = mine(project, writer=at(server), dry_run=True)
        assert not server.requests and priced.estimated_usd > 0.1
        mined = mine(project, writer=at(server), progress=True)
        mine(project, writer=at(server))  # what is written is not paid for again
    assert len(server.requests) == 3
    assert "greet_loudly" in server.requests[2].body["messages"][-1]["content"]
    task = mined.commits[0]
    assert (task.flags, task.instruction_by) == ((), "model-written, by m")
    assert mined.cost_usd == pytest.approx(0.033)
    assert Path(task.folder, "instruction.md").read_text().startswith(f"{GOOD}\n\nMake this")
    assert (
        tomllib.loads(Path(task.folder, "task.toml").read_text())["metadata"]["reviewed"] is False
    )
    printed = capsys.readouterr().err
    assert printed.index("an estimated $") < printed.index("instruction written")


def test_a_writer_that_fails_or_is_too_dear_loses_no_task(project, cli):
    with replies("No tags here.") as server:
        options = ("--into", "out", "--sandbox", "local", "--test", SHELL["test"])
        model = ("--writer", "m", "--base-url", f"{server.url}/v1")
        mined = json.loads(
            cli("tasks", "mine", project.top, *options, *model, "--format", "json").out
        )
        task = mined["commits"][0]
        assert "could not be read" in task["warnings"][-1] and task["instruction_by"] is None
        assert (mined["model_calls"], mined["cost_usd"]) == (3, None)
        [warning] = mine(project, writer=at(server), budget_usd=0.05).warnings
        assert "stopped at the budget of $0.05, with 1 task left" in warning
        assert len(server.requests) == 3
    with canned(refusal(401, "wrong key")) as server:
        assert "wrong key" in mine(project, writer=at(server)).warnings[0]
    assert Path(task["folder"], "instruction.md").read_text().startswith("wip\n")


def test_the_cost_is_unknown_once_a_reply_was_cut_before_its_final_usage(project):
    begun = sse(*opening("anthropic"), *text("anthropic", "<instr", first=True))
    cut = Response([begun, 0.05, CUT])
    with canned(cut, says("anthropic", f"<instruction>{GOOD}</instruction>")) as server:
        mined = mine(project, writer={**at(server), "api": "anthropic"})
    assert mined.commits[0].instruction_by == "model-written, by m"
    assert (mined.model_calls, mined.cost_usd) == (2, None)


def test_a_task_that_the_solver_fails_needs_a_look_until_its_instruction_changes(project):
    with canned(
        uses("bash", {"command": "grep -r greet . /dev/null"}), says("openai-chat")
    ) as server:
        failed = mine(project, solver=at(server)).commits[0]
    assert "greet_loudly" not in json.dumps([request.body for request in server.requests])
    assert failed.solved is False and "unsolved" in failed.flags
    [check] = check_tasks(failed.folder, sandbox="local", repeats=1)
    assert "the model m failed it from its instruction: behaviour: 1 of 1" in check.warnings[-1]

    Path(failed.folder, "instruction.md").write_text(GOOD)
    solve = uses("bash", {"command": "echo 'greet_loudly() { echo hello; }' > lib.sh"})
    with canned(solve, says("openai-chat")) as server:
        solved = mine(project, writer=at(server), solver=at(server)).commits[0]
    assert (solved.solved, solved.flags, solved.instruction_by) == (True, (), None)
