"""The commands that run things, as a user types them."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import threeclocks
from tests.models.canned import STALL, Response, canned, refusal, says
from tests.runner.trials import write_task

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "threeclocks"]
ROOT = Path(__file__).parents[2]
DONE = says("openai-chat")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_task(tmp_path / "mine" / "t")
    return tmp_path


def typed(*words, status=0, **env):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def started(*words):
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, *words], stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def local(url, *more):
    return [
        "run",
        "--model",
        "m",
        "--base-url",
        url,
        "--tasks",
        "mine",
        "--sandbox",
        "local",
        *more,
    ]


def test_help_loads_nothing_heavy():
    code = "import sys, threeclocks.cli; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"anthropic", "openai", "duckdb", "docker", "pydantic", "numpy", "asyncio"}


def test_two_models_are_compared_with_no_file_against_a_served_simulation():
    with started("simulate", "--port", "0", "--ttft", "0", "--tasks", "mine") as server:
        url = server.stdout.readline().strip()
        done = typed(*local(f"{url}/v1/", "--model", "n", "--repeats", "2", "--format", "json"))
    report = json.loads(done.stdout)
    assert [(arm["arm"], arm["accepted"]) for arm in report["arms"]] == [("m", 2), ("n", 2)]
    assert "simulated model" in " ".join(report["warnings"])
    assert "1/4 done, cost unknown, ~" in done.stderr and "no known price" in done.stderr


def test_init_writes_a_file_that_passes_a_dry_run_and_is_never_overwritten(folder):
    typed("init")
    assert "exists already" in typed("init", status=2).stderr
    missing = typed("run", "experiment.toml", "--dry-run", status=2).stderr
    assert "experiment.toml: arms.current.api_key_env: $ANTHROPIC_API_KEY is not set" in missing
    words = ("run", "experiment.toml", "--dry-run", "--sandbox", "local")
    plan = typed(
        *words, ANTHROPIC_API_KEY="made-up", ANTHROPIC_BASE_URL="http://127.0.0.1:1"
    ).stdout
    assert "30 trials: 5 tasks × 2 arms × 3 repeats" in plan and "http://127.0.0.1:1" in plan
    assert not (folder / "traces").exists()


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--tasks", "code/retry"], "Did you mean 'code/retry-backoff'"),
        (["--db", "mine/t/task.toml/x.duckdb"], "--db"),
        (["--sandbox", "docker"], "Docker"),
        (["--concurrency", "many"], "concurrency"),
        (["--api-key-env", "NOT_SET"], "export NOT_SET="),
        (["missing.toml"], "not both"),
    ],
)
def test_bad_input_exits_2_before_any_call(more, said, folder):
    with canned(DONE) as server:
        done = typed(*local(server.url, *more), status=2, DOCKER_HOST=f"unix://{folder}/none")
    assert said in done.stderr and not done.stdout and not server.requests


def test_an_incomplete_run_prints_its_report_and_exits_3():
    with canned(DONE, refusal(402)) as server:
        done = typed(*local(server.url, "--repeats", "3"), status=3)
    assert "is empty" in done.stdout
    assert "To do the rest: threeclocks run --resume 2" in " ".join(done.stderr.split())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_report_works_during_a_run_and_a_signal_loses_no_trial(number):
    with (
        canned(DONE, Response([STALL])) as server,
        started(*local(server.url, "--repeats", "5")) as run,
    ):
        while len(server.requests) < 2:
            assert run.poll() is None
            time.sleep(0.05)
        during = json.loads(typed("report", "--format", "json").stdout)
        run.send_signal(number)
        assert run.wait() == 130
    assert (during["status"], during["trials"]) == ("running", 1)
    outcomes = threeclocks.query("SELECT outcome FROM trials ORDER BY started_at").rows
    assert [row[0] for row in outcomes] == ["rejected", "interrupted"]


def test_doctor_tries_each_endpoint_for_nothing(folder):
    listing = Response([b'{"data": [{"id": "llama-3"}]}'], headers={})
    with canned(listing) as good, canned(refusal(401)) as bad:
        arms = [("a", "llama-3", good), ("b", "lama-3", good), ("c", "x", bad)]
        (folder / "e.toml").write_text(
            'tasks = "mine"\nsandbox = "local"\n'
            + "".join(
                f'[arms.{arm}]\nmodel = "{model}"\nbase_url = "{at.url}"\nprice.per_hour = 1\n'
                for arm, model, at in arms
            )
        )
        checks = json.loads(typed("doctor", "e.toml", "--format", "json", status=2).stdout)[
            "checks"
        ]
    assert [check["status"] for check in checks[-3:]] == ["ok", "note", "failed"]
    assert "Did you mean 'llama-3'" in checks[-2]["detail"]
    assert {request.path for request in good.requests + bad.requests} == {"/models"}


def test_the_demo_runs_from_a_wheel_in_any_folder_with_no_docker(folder):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        assert {name.split("/")[0].partition("-")[0] for name in wheel.namelist()} == {
            "threeclocks",
            "threeclocks_plotly",
        }
        assert b"Licensed under the MIT" in wheel.read("threeclocks_plotly/plotly.min.js")[:200]
        wheel.extractall(folder / "site")
    env = {"PYTHONPATH": str(folder / "site"), "DOCKER_HOST": f"unix://{folder}/none"}
    code = "from threeclocks import places; print(places.TASKS)"
    where = subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ | env)
    assert where.startswith(str(folder))
    done = typed("demo", **env)
    assert "uses the local sandbox" in done.stderr and "simulated model" in done.stdout
    (page,) = Path("traces").resolve().glob("*.html")
    assert page.as_uri() in done.stdout.splitlines()[-1]
    assert "Keep steady (simulated/steady), since hasty" in done.stdout
    report = threeclocks.get_report()
    assert [arm.accepted for arm in report.arms] == [6, 2]
    # With these verdicts the rate decides, whatever the times were on this host.
    decision = report.comparisons[0].decision
    assert decision.rate_diff.high < -decision.rate_loss


def test_a_run_imports_no_numpy_before_its_trials_and_no_library_while_they_are_timed(folder):
    program = """
import sys
import threeclocks
from threeclocks.runner.run import Run

async def watched(*args, execute=Run.execute, **keys):
    before = set(sys.modules)
    await execute(*args, **keys)
    packages = {name.partition(".")[0] for name in set(sys.modules) - before}
    print("numpy" in before, sorted(packages - sys.stdlib_module_names))

Run.execute = watched
arms = {api: {"model": "simulated/m", "api": api, "simulate": {"ttft": 0, "tokens_per_s": 1e5}}
        for api in ("anthropic", "openai-chat")}
threeclocks.run_experiment({"tasks": "document/backup-policy", "sandbox": "local", "arms": arms})
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False []\n"


def test_every_public_name_can_be_imported():
    assert all(callable(getattr(threeclocks, name)) for name in threeclocks.__all__)
