"""Runs that stop, and go on."""

import json
import signal
import subprocess
import sys
import time

import pytest

import threeclocks
from tests.models.canned import STALL, Response, canned, refusal, says, uses
from tests.runner.trials import at

DONE = says("openai-chat")
DOWN = refusal(529, headers={"retry-after": "0"})
SLOTS = "SELECT count(*), count(DISTINCT (task, arm, repeat)) FROM trials WHERE counts"


def test_an_outage_interrupts_the_trials_that_revealed_it_and_they_run_again(lab):
    with canned(DONE, *[DOWN] * 6, DONE) as server:
        keys = lab.keys({"a": at(server)}, repeats=9, limits={"retries": 1})
        stopped = threeclocks.run_experiment(keys, db=lab.db, content=False)
        assert [outcome for outcome, _ in lab.outcomes()] == ["rejected"] + ["interrupted"] * 3
        assert (stopped.status, stopped.reason) == ("incomplete", "m stays down")
        resumed = threeclocks.run_experiment(keys, resume=True, db=lab.db)
    assert (resumed.run, resumed.status, lab.rows(SLOTS)) == (stopped.run, "complete", [(9, 9)])
    assert "Write done" not in repr(lab.rows("SELECT attributes FROM spans"))


def test_a_trial_that_the_provider_fails_while_it_answers_others_is_the_arms(lab):
    with canned(DOWN, DOWN, DONE, DOWN, DOWN, DONE) as server:
        report = lab.run({"a": at(server)}, repeats=6, limits={"retries": 0})
    assert (report.status, report.arms[0].outcomes["failed"]) == ("complete", 4)


def test_a_budget_counts_what_was_spent_before_and_may_be_raised(lab):
    with canned(DONE) as server:

        def run(budget_usd, resume):
            keys = lab.keys(
                {"a": at(server), "b": at(server)}, repeats=2, limits={"budget_usd": budget_usd}
            )
            return threeclocks.run_experiment(keys, resume=resume, db=lab.db).trials

        assert [run(0.0008, False), run(0.0008, True), run(1, True)] == [3, 3, 4]
    assert lab.rows("SELECT repeat FROM trials WHERE split_block") == [(2,)]


def test_the_plan_says_how_far_calls_in_flight_can_exceed_the_budget(lab):
    arm = {"model": "simulated/m", "price": {"input": 2, "output": 10}, "max_tokens": 10_000}
    keys = {"concurrency": 4, "limits": {"budget_usd": 5}}

    def said(**more):
        return threeclocks.plan_experiment(lab.keys({"a": arm | more}, **keys), db=lab.db).budget

    assert "4 calls in flight can exceed that by at most $1.20" in said(
        deployment={"context": 100_000}
    )
    assert "would bound it" in said()
    assert "the 4 trials in flight can exceed" in said(price={"per_hour": 2})


def test_the_command_to_go_on_has_all_that_the_run_does_not_keep(lab, capsys, monkeypatch):
    monkeypatch.setenv("REGION", "made-up-value")
    with canned(DONE) as server:
        keys = lab.keys({"a": at(server)}, repeats=2, limits={"budget_usd": 0.0001})
        granted = {"allow_network": True, "allow_env": ["REGION"], "build_secrets": ["REGION"]}
        run = threeclocks.run_experiment(keys, db=lab.db, progress=True, **granted).run
    assert (
        f"\n  threeclocks run --resume {run} --db {lab.db} "
        "--allow-network --allow-env REGION --build-secret REGION\n"
    ) in capsys.readouterr().err


@pytest.mark.parametrize("changed", ["task t", "arms.a", "repeats"])
def test_a_change_since_the_start_is_refused(lab, changed):
    with canned(DONE, refusal(402)) as server:
        lab.run({"a": at(server)}, repeats=2)
        arm = at(server, effort="low") if changed == "arms.a" else at(server)
        if changed == "task t":
            (lab.folder / "tasks/t/tests/check.sh").write_text("true")
        keys = lab.keys({"a": arm}, repeats=3 if changed == "repeats" else 2)
        with pytest.raises(threeclocks.BadInput, match=f"began: {changed}\\. "):
            threeclocks.run_experiment(keys, resume=True, db=lab.db)
    assert len(server.requests) == 2


def test_after_sigkill_nothing_paid_for_is_lost_and_resume_does_the_rest(lab):
    lab.task()
    command = [sys.executable, "-m", "threeclocks", "run", "--db", lab.db, "--format", "json"]
    with canned(DONE, uses("glob", {"pattern": "*"}), Response([STALL]), DONE) as server:
        (lab.folder / "e.toml").write_text(
            'tasks = "tasks"\nsandbox = "local"\n[arms.a]\nmodel = "m"\n'
            f'base_url = "{server.url}"\nprice = {{ input = 2, output = 10 }}\n'
        )
        with subprocess.Popen([*command, "e.toml", "--repeats", "3"], cwd=lab.folder) as first:
            while len(server.requests) < 3:
                assert first.poll() is None
                time.sleep(0.05)
            second = subprocess.run([*command, "--resume"], capture_output=True, text=True)
            first.send_signal(signal.SIGKILL)
        assert second.returncode == 2 and "running in another process" in second.stderr
        report = json.loads(subprocess.check_output([*command, "--resume"]))
    assert (report["status"], lab.rows(SLOTS)) == ("complete", [(3, 3)])
    assert (report["cost_usd"], report["unpriced_calls"]) == (pytest.approx(4 * 0.0003), 1)
    assert lab.rows("SELECT count(*) FROM calls") == [(len(server.requests),)]
    assert [each["outcome"] for each in report["set_aside"]] == ["unfinished"]


def test_an_endpoint_that_hangs_until_the_time_limit_is_an_outage(lab):
    with canned(Response([STALL])) as server:
        limits = {"stall_seconds": 0.05, "seconds": 6, "retries": 50}
        report = lab.run({"a": at(server)}, repeats=9, concurrency=3, limits=limits)
    assert (report.status, report.reason, report.trials) == ("incomplete", "m stays down", 0)
