"""`ingest` of Harbor's jobs, written here in Harbor's shape."""

import json
from datetime import UTC, datetime

import pytest

import threeclocks
from tests.store.agent_logs import CodexLog, yesterday

pytestmark = pytest.mark.slow

START_S = yesterday()


def write_trial(job, task, agent, work_s, reward=1, exception=None, cost_usd=None, zone_s=None):
    def phase(from_s, to_s):
        zone = UTC if zone_s is None else None
        times = [datetime.fromtimestamp(START_S + s + (zone_s or 0), UTC) for s in (from_s, to_s)]
        start, end = (at.replace(tzinfo=zone).isoformat() for at in times)
        return {"started_at": start, "finished_at": end}

    result = {
        "id": f"{task}-{agent}",
        "task_name": task,
        "trial_name": f"{task}__{agent}",
        "task_checksum": f"sum-of-{task}",
        "agent_info": {"name": agent, "model_info": {"name": "m", "provider": None}},
        "agent_result": {"cost_usd": cost_usd},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": exception and {"exception_type": exception},
        **phase(0, work_s + 60),
        "agent_execution": phase(5, 5 + work_s),
        "verifier": phase(5 + work_s, 8 + work_s),
    }
    folder = job / result["trial_name"]
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps(result))
    (job / "result.json").write_text('{"n_total_trials": 1}')
    return folder


def test_two_jobs_compare_with_their_verdicts(tmp_path):
    db, slow, quick = tmp_path / "db" / "t.duckdb", tmp_path / "slow", tmp_path / "quick"
    for number in range(8):
        write_trial(slow, f"t{number}", "slow", 92 + number, cost_usd=0.5)
        write_trial(quick, f"t{number}", "quick", 42 + number, reward=min(number, 1), cost_usd=1)
    write_trial(quick, "late", "quick", 10, 0, "AgentTimeoutError", cost_usd=1)
    write_trial(quick, "broken", "quick", 10, None, "EnvironmentStartTimeoutError")
    (write_trial(quick, "torn", "quick", 10) / "result.json").write_text('{"trial_na')
    ingested = threeclocks.ingest([slow, quick], db=db)
    assert (ingested.trials, ingested.counts) == (18, {"harbor_result": 1})
    assert threeclocks.ingest([slow, quick], db=db).trials == 0

    base, candidate = threeclocks.get_report(db=db).arms
    assert (base.arm, base.cost_usd, base.phases["unsplit"]) == ("slow/m", 4, 95.5)
    assert (base.phases["setup"], base.phases["tests"], base.mean_task_s) == (5, 3, 103.5)
    assert candidate.outcomes == {"accepted": 7, "rejected": 1, "limit": 1, "failed": 0}
    comparison = threeclocks.compare_arms("slow/m", "quick/m", db=db)
    assert comparison.task_ratio.verdict == "better"


@pytest.mark.parametrize("zone_s", [None, -7 * 3600])
def test_the_agents_own_log_gives_the_detail(tmp_path, zone_s):
    db, job = tmp_path / "db" / "t.duckdb", tmp_path / "job"
    log = CodexLog(START_S + 6).ask().reply(4, "pytest").count().result(10).reply(2).count()
    log.save(write_trial(job, "t", "codex", 18, zone_s=zone_s) / "agent")
    threeclocks.ingest(job, db=db)
    (arm,) = threeclocks.get_report(db=db).arms
    phases = {phase: seconds for phase, seconds in arm.phases.items() if seconds}
    assert phases == {"setup": 5, "unsplit": 6, "tools": 10, "agent": 2, "tests": 3}
    assert (arm.accepted, arm.mean_calls, arm.unpriced_calls) == (1, 2, 0)


def test_a_folder_that_is_no_job_is_refused(tmp_path):
    with pytest.raises(threeclocks.BadInput, match="threeclocks logs"):
        threeclocks.ingest(tmp_path, db=tmp_path / "db" / "t.duckdb")
