import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import threeclocks
from tests.models.canned import canned
from tests.runner.external.test_agent import KEY, whole

pytestmark = pytest.mark.slow

AGENT = [sys.executable, str(Path(__file__).parents[1] / "runner/external/their_agent.py")]
RECORD = [sys.executable, "-m", "threeclocks", "record"]


def process_options(folder, server):
    own = {"OPENAI_BASE_URL": f"{server.url}/v1", "ANTHROPIC_BASE_URL": server.url}
    own |= {"OPENAI_API_KEY": KEY, "MODEL": "gpt-4o-mini"}
    return {"cwd": folder, "env": os.environ | own, "text": True}


def test_a_day_is_explained_and_the_person_and_the_key_stay_out_of_it(tmp_path, db):
    with canned(whole("sleep 0.4; echo $OPENAI_API_KEY > made; cat made"), whole()) as server:
        done = subprocess.run(
            [*RECORD, "--format", "json", "--", *AGENT, "1.5"],
            input="Mend it.",
            capture_output=True,
            **process_options(tmp_path, server),
        )
    assert done.returncode == 0, done.stderr
    (arm,) = json.loads(done.stdout)["arms"]
    assert (tmp_path / "made").exists() and arm["accepted_rate"]["value"] is None
    assert arm["phases"]["tools"] >= 0.4 and arm["phases"]["agent"] > 0
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    ((held_s, cost_usd),) = threeclocks.query("SELECT held_s, cost_usd FROM trials", db=db).rows
    assert held_s >= 1.5 and cost_usd == pytest.approx(3 * (100 * 0.15 + 10 * 0.6) / 1e6)
    stored = str(threeclocks.query("SELECT attributes FROM spans", db=db).rows)
    assert "Mend it." in stored and KEY not in stored
    (faster,) = threeclocks.whatif(faster={"tools": 2}, db=db).arms
    saved_s = faster.measured_task_s - faster.predicted_task_s
    assert saved_s == pytest.approx(arm["phases"]["tools"] / 2)


def test_at_a_terminal_the_idle_time_at_both_ends_is_the_persons(tmp_path, db):
    command = ["sh", "-c", 'sleep 2.5; echo Hello | "$@"; sleep 2.5', "sh", *AGENT]
    ours, theirs = pty.openpty()
    with canned(whole()) as server, open(ours), open(theirs) as terminal:
        options = process_options(tmp_path, server)
        done = subprocess.run([*RECORD, *command], stdin=terminal, capture_output=True, **options)
    assert "person" in done.stdout, done.stderr
    assert threeclocks.query("SELECT held_s > 4.5 FROM trials", db=db).rows == ((True,),)


def test_ctrl_c_is_the_agents_and_sigterm_ends_both_with_the_record_kept(tmp_path, db):
    script = 'echo Hi | "$@"; trap "echo caught" INT; echo ready; while :; do sleep 0.1; done'
    with canned(whole()) as server:
        options = process_options(tmp_path, server) | {
            "stdout": subprocess.PIPE,
            "process_group": 0,
        }
        with subprocess.Popen([*RECORD, "sh", "-c", script, "sh", *AGENT], **options) as process:
            assert process.stdout.readline() == "ready\n"
            os.killpg(process.pid, signal.SIGINT)
            assert process.stdout.readline() == "caught\n"
            process.terminate()
            assert "wait" in process.stdout.read()
    assert threeclocks.query("SELECT calls FROM trials", db=db).rows == ((1,),)


@pytest.mark.parametrize(
    ("command", "said"),
    [("true", "called no model through the proxy"), ("no-such", "cannot be run"), ("", "after --")],
)
def test_a_command_that_calls_no_model_leaves_no_run(db, command, said):
    with pytest.raises(threeclocks.BadInput, match=said):
        threeclocks.record(command, db=db)
    assert not db.exists() or threeclocks.list_runs(db=db) == []
