"""Stored work, judged again by mended criteria."""

import json

import pytest
from typer.testing import CliRunner

import threeclocks
from tests.store.recording import recording
from threeclocks.cli import app

RUNS = "SELECT kind, cost_usd > 0, trials, accepted, status FROM runs ORDER BY started_at"


def demand(task, check):
    (task / "tests/check.sh").write_text(check)


def trials_of(lab, run):
    columns = "task, outcome, attempts, calls, cost_usd, task_ns, trial_id"
    rows = threeclocks.query(f"SELECT {columns} FROM trials WHERE run_id = ?", [run], db=lab.db)
    return {row["task"].rpartition("/")[2]: row for row in rows.records()}


def rejudge(lab, run=None, **options):
    return threeclocks.rejudge(run, tasks=str(lab.folder / "tasks"), db=lab.db, **options)


@pytest.mark.slow
def test_mended_checks_change_verdicts_time_and_cost_and_nothing_is_paid_again(lab):
    sooner = lab.task("echo almost > note.txt", "echo done > note.txt", name="sooner")
    stricter = lab.task(name="stricter")
    binary = lab.task(r"printf 'a\0b' > note.txt", "true", name="binary")
    lab.task(name="same")
    first = lab.run(attempts=2, concurrency=2)
    before = trials_of(lab, first.run)
    demand(sooner, "grep -qE 'almost|done' note.txt")
    demand(stricter, "grep -q finished note.txt")
    demand(binary, r"printf 'a\0b' | cmp - note.txt")

    report = rejudge(lab)
    after = trials_of(lab, report.run)
    assert trials_of(lab, first.run) == before
    assert {task: (row["outcome"], row["attempts"]) for task, row in after.items()} == {
        "sooner": ("accepted", 1),
        "stricter": ("rejected", 1),
        "binary": ("accepted", 1),
        "same": ("accepted", 1),
    }
    assert (before["sooner"]["calls"], after["sooner"]["calls"]) == (4, 2)
    assert 0 < after["sooner"]["cost_usd"] < before["sooner"]["cost_usd"]
    assert after["same"]["task_ns"] == before["same"]["task_ns"]
    assert lab.rows(RUNS) == [
        ("experiment", True, 4, 3, "complete"),
        ("rejudge", False, 4, 3, "complete"),
    ]
    assert lab.rows("SELECT count(*) FROM calls WHERE NOT copied") == [(12,)]
    assert report.arms[0].cost_per_accepted_usd.value > 0
    assert lab.rows(
        "SELECT count(*) FROM trials t WHERE task_ns <> "
        "(SELECT sum(duration_ns) FROM ledger WHERE trial_id = t.trial_id)"
    ) == [(0,)]
    stricter_id = after["stricter"]["trial_id"]
    assert lab.rows(
        f"SELECT name, passed FROM criteria WHERE trial_id = '{stricter_id}' ORDER BY name"
    ) == [("behaviour", False), ("scope", True)]
    assert [trial.trial_id for trial in report.rejudged.changed if trial.lacks_attempt] == [
        stricter_id
    ]
    assert any("would have had another attempt (a 1)" in line for line in report.warnings)
    assert [point.run for point in threeclocks.get_history(db=lab.db).runs] == [report.run]

    # The second attempt is no longer in the copy, and is taken from the run that made it.
    demand(sooner, "grep -qx done note.txt")
    again = rejudge(lab, changed=True)
    assert [(trial.earlier_attempts, trial.attempts) for trial in again.rejudged.changed] == [
        (1, 2)
    ]
    assert trials_of(lab, again.run)["sooner"]["cost_usd"] == before["sooner"]["cost_usd"]


@pytest.mark.slow
def test_work_for_another_instruction_is_set_aside_and_resume_runs_only_that(lab):
    reworded, kept = lab.task(name="reworded"), lab.task(name="kept")
    (lab.folder / "e.toml").write_text(
        'tasks = "tasks"\nsandbox = "local"\nlimits.seconds = 30\n[arms.a]\n'
        'model = "simulated/quick"\nsimulate = { ttft = 0, tokens_per_s = 5000 }\n'
    )
    threeclocks.run_experiment(lab.folder / "e.toml", db=lab.db)
    (reworded / "instruction.md").write_text("Write done in note.txt")
    demand(kept, "grep -qx done note.txt")

    ended = CliRunner().invoke(app, ["rejudge", "--db", str(lab.db), "--format", "json"])
    report = json.loads(ended.stdout)
    assert (ended.exit_code, report["trials"], report["planned_trials"]) == (3, 1, 2)
    [left] = report["rejudged"]["not_rejudged"]
    assert (left["outcome"], left["not_rejudged"]) == (
        "error",
        "its task's instruction has changed",
    )

    resumed = threeclocks.run_experiment(resume=True, db=lab.db)
    assert (resumed.run, resumed.kind, resumed.status) == (report["run"], "rejudge", "complete")
    new_calls = f"FROM calls WHERE run_id = '{resumed.run}' AND NOT copied"
    [(calls, cost_usd)] = lab.rows(f"SELECT count(*), sum(cost_usd) {new_calls}")
    assert (calls, resumed.cost_usd) == (2, pytest.approx(cost_usd))


@pytest.mark.slow
def test_a_run_with_nothing_to_judge_is_refused_and_stores_nothing(lab):
    task = lab.task()
    with recording(lab.db, content=False, at_s=-(10**8)) as run:
        run.start(identity={})
    with pytest.raises(threeclocks.BadInput, match="--no-content"):
        rejudge(lab)
    lab.run()
    with pytest.raises(threeclocks.BadInput, match=r"cannot be found\. Give the folder"):
        threeclocks.rejudge(db=lab.db)
    with pytest.raises(threeclocks.BadInput, match="--changed: no task"):
        rejudge(lab, changed=True)
    (task / "workspace/note.txt").write_text("other\n")
    with pytest.raises(threeclocks.BadInput, match=r"starting files or sandbox have changed \(1"):
        rejudge(lab)
    assert len(threeclocks.list_runs(db=lab.db)) == 2
