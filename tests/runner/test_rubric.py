import json
import re
import shutil
from pathlib import Path

import pytest

import threeclocks
from tests.models import canned
from tests.runner.trials import at, simulated
from tests.store.recording import recording
from threeclocks import BadInput

pytestmark = pytest.mark.slow
EXAMPLE = Path(__file__).parents[2] / "examples/migration-guide"
WRITES = {
    name: (EXAMPLE / script).read_text()
    for name, script in {
        "right": "solution/solve.sh",
        "disordered": "bad/additions-first.sh",
    }.items()
}


def says(text, after_s=0):
    frames = canned.sse(canned.chat({"content": text}, "stop"), canned.chat_usage(), "[DONE]")
    return canned.Response([after_s, frames])


def reads(request, after_s=0):
    """A scripted judge that goes by the order of the guide's paragraphs."""
    work = re.search(r"(?s)<(work-\w+)>\n(.*)</\1>", request.body["messages"][1]["content"])[2]
    met = {"order": work.index("charge()") < work.index("refund()"), "support": True}
    items = [{"name": name, "met": met[name], "quotes": ["to cents"]} for name in met]
    return says(json.dumps({"items": items}), after_s)


def guide(lab, *attempts):
    """The example's task, whose simulated agent writes these guides in turn."""
    folder = shutil.copytree(EXAMPLE, lab.folder / "tasks/guide")
    (folder / "scripts").mkdir()
    (folder / "scripts/careful.toml").write_text(
        "".join(
            '[[reply]]\n[[reply.call]]\ntool = "bash"\n'
            f'arguments.command = {json.dumps(WRITES[name])}\n[[reply]]\ntext = "Done."\n'
            for name in attempts
        )
    )
    return folder


def test_the_judge_decides_unseen_by_the_clocks_and_in_no_arms_cost(lab):
    guide(lab, "disordered", "right")
    with canned.canned(says("It looks fine."), lambda request: reads(request, 0.3)) as judge:
        report = lab.run({"secret-arm": simulated()}, judge=at(judge), attempts=2)
    assert (report.status, report.accepted) == ("complete", 1)
    assert lab.rows(
        "SELECT attempt, passed, detail FROM criteria WHERE name = 'rubric' ORDER BY 1"
    ) == [
        (1, False, "1 of 2 items not met: order"),
        (2, True, "2 items met"),
    ]
    asked = json.dumps(judge.requests[1].body)
    assert "That reply cannot be used" in asked and "[CHANGES.md:5] reads:\\n- Breaking" in asked
    assert "secret-arm" not in asked and "quick" not in asked

    [(task_s, held_s, ledger_s, span_s)] = lab.rows(
        "SELECT task_s, held_s, (SELECT sum(seconds) FROM ledger), "
        "(SELECT seconds FROM spans WHERE name = 'trial') FROM trials"
    )
    assert held_s > 4 * 0.3 and (ledger_s, span_s) == pytest.approx((task_s, task_s + held_s))
    summary = report.judge
    assert (summary.verdicts, summary.asked_twice, summary.agreed_with_itself) == (2, 2, 2)
    assert summary.calls == len(judge.requests) == 5 and summary.cost_usd > 0
    assert report.cost_usd == pytest.approx(report.arms[0].cost_usd + summary.cost_usd)


def test_a_judge_that_fails_rejects_nothing_and_resuming_pays_no_agent_again(lab):
    guide(lab, "right")
    agents_calls = "SELECT count(*) FROM calls WHERE agent = 'main' AND NOT copied"
    with canned.canned(says("No.")) as judge:
        keys = lab.keys({"a": simulated()}, judge=at(judge))
        first = threeclocks.run_experiment(keys, db=lab.db)
        assert (first.status, first.trials, first.judge.unjudged_trials) == ("incomplete", 0, 1)
        assert (
            lab.outcomes()[0][0] == "error" and "kept work of 1 trial" in first.next_step.sentence
        )

        judge.responses = [canned.refusal(401, "a wrong key")]
        again = threeclocks.run_experiment(keys, resume=True, db=lab.db)
        assert (again.status, again.judge.unjudged_trials) == ("incomplete", 1)

        judge.responses = [reads]
        last = threeclocks.run_experiment(keys, resume=True, db=lab.db)
    assert (last.status, last.accepted, last.judge.unjudged_trials) == ("complete", 1, 0)
    assert lab.rows(agents_calls) == [(2,)]
    assert last.cost_usd == pytest.approx(last.arms[0].cost_usd + last.judge.cost_usd)
    assert [group.outcome for group in last.set_aside] == ["judged later"]
    assert len({task_s for (task_s,) in lab.rows("SELECT task_s FROM trials")}) == 1


def test_another_judge_is_another_task_until_rejudged_and_people_stand_beside_it(lab):
    guide(lab, "disordered")
    lenient = lab.run(judge=simulated())
    assert lenient.accepted == 1 and "also the model of a" in " ".join(lenient.warnings)
    with canned.canned(reads) as judge:
        keys = lab.keys({"a": simulated()}, judge=at(judge))
        with pytest.raises(BadInput, match="task"):
            threeclocks.plan_experiment(keys, resume=lenient.run, db=lab.db)
        strict = threeclocks.rejudge(experiment=keys, db=lab.db)
        assert (strict.accepted, strict.judge.model) == (0, "m")
        assert strict.cost_usd == pytest.approx(strict.judge.cost_usd) and strict.cost_usd > 0

        calls, verdicts = len(judge.requests), lab.folder / "verdicts.csv"
        verdicts.write_text("Task;Arm;Accepted\nguide;b;TRUE\n")
        with pytest.raises(BadInput, match="row 2: arm: the run has no such trial"):
            threeclocks.rejudge(experiment=keys, verdicts=verdicts, db=lab.db)
        verdicts.write_text("Task;Arm;Accepted\nguide;a;TRUE\nguide;a;\n")
        beside = threeclocks.rejudge(experiment=keys, verdicts=verdicts, db=lab.db)
    assert (beside.accepted, len(judge.requests)) == (0, calls)
    assert (beside.people.trials, beside.people.agreed) == (1, 0)
    assert "Where people disagree" in threeclocks.report_html(db=lab.db)
    with pytest.raises(BadInput, match="has a judge"):
        threeclocks.replay(lenient.run, ttft=0.1, db=lab.db)


def test_tasks_check_holds_the_judge_to_the_solution_and_the_bad_scripts(lab):
    folder = guide(lab, "right")

    def check(judge=None):
        experiment = judge and lab.keys({"a": simulated()}, judge=judge)
        patterns = () if judge else folder
        return threeclocks.check_tasks(patterns, experiment=experiment, sandbox="local")[0]

    assert "its rubric was not tested" in check().warnings[0]
    assert check(simulated()).reason == "the judge accepts bad/additions-first.sh"
    with canned.canned(reads) as judge:
        passed = check(at(judge))
    assert (passed.passed, passed.judge_verdicts, passed.warnings) == (True, 4, ())


def test_a_diff_is_judged_and_no_change_is_rejected_without_a_call(lab):
    folder = lab.task("true", "echo done > note.txt")
    (folder / "task.toml").write_text("[[accept.rubric]]\nname = 'done'\nmust = 'It says done.'\n")
    with pytest.raises(BadInput, match=r"judge: is missing, and t cannot be judged"):
        threeclocks.plan_experiment(lab.keys({"a": simulated()}), db=lab.db)
    verdict = json.dumps({"items": [{"name": "done", "met": True, "quotes": ["+done"]}]})
    with canned.canned(says(verdict), says(verdict.replace("true", "false"))) as judge:
        report = lab.run(judge=at(judge), attempts=2)
    assert (report.accepted, report.judge.verdicts, report.judge.agreed_with_itself) == (1, 1, 0)
    assert "-to do\\n+done" in json.dumps(judge.requests[0].body) and len(judge.requests) == 2
    assert "changed its verdict on 1 of the 1" in " ".join(report.warnings)


def test_compare_warns_of_documents_that_were_judged_under_other_rules(lab):
    for run_id, rules in (("old", None), ("new", 2)):
        with recording(lab.db, run_id) as run:
            run.start(["a"])
            with run.span(None, "trial", TASK="t", ARM="a", OUTCOME="accepted") as trial:
                run.leaf(trial, "criterion facts", 1, CRITERION="facts", RULES=rules)
            run.end()
    warnings = threeclocks.compare_arms("new:a", "old:a", db=lab.db).warnings
    assert any("different rules" in warning and "rejudge old" in warning for warning in warnings)
