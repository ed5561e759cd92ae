"""Export to a real trace store, and ingest of what real agents wrote."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bench.peers import installed
from tests.outside.tracing_scene import INSTRUCTION, TTFT_S
from tests.store.foreign import parse
from threeclocks import get_report, get_trial, ingest, query, whatif

ALONE = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
SDK = ("opentelemetry-sdk==1.46.*", "opentelemetry-exporter-otlp-proto-http==1.46.*")


def play(scene, folder, *programs):
    words = [sys.executable, "-m", "tests.outside.tracing_scene", scene, folder]
    done = subprocess.run(
        [*ALONE, *words, installed(*programs)],
        cwd=Path(__file__).parents[2],
        env={"PATH": os.environ["PATH"], "HOME": folder},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return folder / "traces" / "t.duckdb"


def test_pydantic_ais_spans_are_trials_that_cost_what_it_says(tmp_path):
    package = "pydantic-ai-slim[openai,anthropic]==2.82.0"
    db = play("pydantic_ai", tmp_path, "pydantic-ai", package, *SDK)
    done = ingest(tmp_path / "spans.pb", db=db)
    assert (done.trials, done.counts["doubled"]) == (2, 2)  # Anthropic's SDK reports calls too
    spans = parse((tmp_path / "spans.pb").read_bytes()).spans
    theirs_usd = sum(span.attributes.get("operation.cost", 0) for span in spans)
    report = get_report(db=db)
    assert report.cost_usd == pytest.approx(theirs_usd) and theirs_usd > 0
    assert [arm.arm for arm in report.arms] == ["mender/gpt-4o", "mender/claude-haiku-4-5"]
    for arm in report.arms:
        assert (arm.mean_calls, arm.accepted, arm.ttft_s.n) == (2, None, 0)
        assert arm.phases["tools"] >= 0.5 and arm.phases["wait"] >= 2 * TTFT_S
    said = get_trial(report.look_at.trial_id, db=db).transcript
    assert {"Be brief.", INSTRUCTION, "all is well"} <= {each.text for each in said}
    arm = whatif(faster={"tools.test": 2}, db=db).arms[0]
    saved_s = arm.measured_task_s - arm.predicted_task_s
    assert saved_s == pytest.approx(arm.measured_phases["tools"] / 2)
    assert ingest(tmp_path / "spans.pb", db=db).spans == 0


def test_claude_codes_spans_have_its_cost_and_the_true_first_token(tmp_path):
    db = play("claude_code", tmp_path, "claude-code", "claude-agent-sdk==0.2.205")
    (run,) = ingest(tmp_path / "spans.jsonl", db=db).runs
    said = json.loads((tmp_path / "said.json").read_text())
    assert (run.trials, run.cost_usd) == (1, pytest.approx(said["total_cost_usd"]))
    (arm,) = get_report(db=db).arms
    assert arm.phases["retry"] > 0.3  # its first request was refused
    for (ttft_s,) in query("SELECT ttft_s FROM calls", db=db).rows:
        assert TTFT_S - 0.01 <= ttft_s < TTFT_S + 0.25
    assert (arm.mean_calls, arm.mean_person_s) == (2, 0)
    assert query("SELECT tool, kind, seconds >= 0.5 FROM tool_calls", db=db).rows == (
        ("Bash", "test", True),
    )


def test_phoenix_takes_every_span_once_and_knows_what_each_is(tmp_path):
    # It imports a name that later releases of the SDK lack.
    packages = ("arize-phoenix==20.26.1", "opentelemetry-sdk==1.45.0")
    db = play("phoenix", tmp_path, "phoenix", *packages)
    seen = json.loads((tmp_path / "seen.json").read_text())
    stored = query("SELECT span_id, parent_span_id, name FROM spans", db=db).rows
    theirs = [(x["context"]["span_id"], x["parent_id"], x["name"]) for x in seen["all"]]
    assert sorted(theirs) == sorted(stored)
    kinds = {span["name"].split()[0]: span["span_kind"] for span in seen["all"]}
    assert [kinds[x] for x in ("invoke_agent", "chat", "execute_tool")] == ["AGENT", "LLM", "TOOL"]
    calls = [span["attributes"] for span in seen["all"] if span["span_kind"] == "LLM"]
    [(tokens,)] = query("SELECT sum(output_tokens) FROM calls", db=db).rows
    assert sum(call["llm.token_count.completion"] for call in calls) == tokens
    assert "output.messages" in json.dumps(seen["all"])
    assert seen["live"] and "output.messages" not in json.dumps(seen["live"])
