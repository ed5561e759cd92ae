import csv
import json
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from tests.models.canned import STALL, Response, canned, refusal, says
from tests.store.recording import record_experiment
from threeclocks import BadInput, delete_run, get_probe, get_probe_history, get_report, query
from threeclocks.cli import app

pytestmark = pytest.mark.slow


def command(db, *words):
    return CliRunner().invoke(app, [*words, "--db", str(db)], catch_exceptions=False)


def options(server):
    return ["--model", "m", "--base-url", f"{server.url}/v1", "--input", "1k", "--concurrency", "1"]


def test_a_probe_is_reported_by_its_id_and_is_never_the_latest_experiment(db):
    record_experiment(db, "earlier", tasks=1)
    with canned(says("openai-chat")) as server:
        done = command(db, "probe", *options(server), "--format", "json")
    assert "3 calls, at an unknown cost" in done.stderr.splitlines()[0]
    printed = json.loads(done.stdout)
    run = printed["run"]
    assert printed["arms"][0]["ttft_s"].keys() == {"n", "p50", "p95", "max"}
    assert json.loads(command(db, "report", run, "--format", "json").stdout) == printed
    assert f"probe {run}" in command(db, "report", run).stdout
    assert "| m | 1k | 1 | 3 | 0 |" in command(db, "report", run, "--format", "markdown").stdout
    (row,) = csv.DictReader(command(db, "report", run, "--format", "csv").stdout.splitlines())
    assert (row["run"], row["ttft_s.n"]) == (run, "3")

    assert get_report(db=db).run == "earlier" and query("phases", db=db).rows
    listed = json.loads(command(db, "runs", "--format", "json").stdout)
    assert {row["run"]: row["kind"] for row in listed} == {run: "probe", "earlier": "experiment"}
    assert command(db, "runs").stdout.count("(probe)") == 1
    with pytest.raises(BadInput, match="is a probe"):
        get_report(run, db=db)
    assert delete_run(run, db=db) == run


def test_since_gathers_the_stored_probes_and_calls_only_if_given_a_model(db):
    with canned(says("openai-chat")) as server:
        command(db, "probe", *options(server))
        both = command(db, "probe", *options(server), "--since", "72h", "--format", "json")
        alone = command(db, "probe", "--since", "3d", "--format", "json")
    assert len(server.requests) == 6 and both.stdout == alone.stdout
    (arm,) = json.loads(alone.stdout)["arms"]
    assert (arm["probes"], arm["calls"]) == (2, 6)
    assert get_probe_history(timedelta(microseconds=1), db=db).arms == ()
    with pytest.raises(BadInput, match="such as 90m"):
        command(db, "probe", "--since", "72")


def test_a_dry_run_shows_the_cost_and_sends_nothing(db):
    done = command(db, "probe", "--model", "anthropic/claude-sonnet-4-5", "--dry-run")
    assert "33 calls, at about $1.73" in done.stdout and not db.parent.exists()


def test_an_empty_account_leaves_the_probe_incomplete(db):
    with canned(says("openai-chat"), refusal(402)) as server:
        done = command(db, "probe", *options(server))
    assert (done.exit_code, len(server.requests)) == (3, 2) and "is incomplete" in done.stdout


def test_an_interrupted_probe_keeps_its_calls(db):
    stalled = threading.Event()
    with canned(says("openai-chat"), lambda seen: stalled.set() or Response([STALL])) as server:
        words = [sys.executable, "-m", "threeclocks", "probe", *options(server), "--db", db]
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            stalled.wait(120)
            process.send_signal(signal.SIGTERM)
    stored = get_probe(db=db)
    assert (process.returncode, stored.reason) == (130, "it was interrupted")
    assert (stored.arms[0].ttft_s.n, stored.arms[0].failures) == (1, 0)
