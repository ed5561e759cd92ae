"""compare and the gates, as a user and a CI job meet them."""

import csv
import io
import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from tests.cli.test_reading import FORMATS, HOSTILE
from tests.store.recording import call, record_experiment, recording
from threeclocks import compare_arms
from threeclocks.spec.experiment import load

ODD = {
    "hostile": f"odd:{HOSTILE}",
    "nothing accepted": "odd:hopeless",
    "no trial": "odd:idle",
    "no shared task": "demo:base",
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("comparing") / "traces" / "t.duckdb"
    record_experiment(db, "demo", simulated=True, at_s=9000)
    with recording(db, "odd") as run:
        run.start(["base", HOSTILE, "hopeless", "idle"])
        run.trial(HOSTILE, "base")
        run.trial(HOSTILE, HOSTILE, calls=[call(cost_usd=None)], TAGS=json.dumps([HOSTILE]))
        run.trial(HOSTILE, "hopeless", outcome="rejected")
    return db


@pytest.fixture
def run(cli, db):
    return lambda *words, status=0: cli(*words, "--db", db, status=status)


@pytest.mark.parametrize(
    ("words", "require", "status"),
    [
        (("compare", "base", "fast"), ["task_ratio <= 0.9", "accepted_rate_diff >= -0.5"], 0),
        (("compare", "base", "fast"), ["task_ratio <= 0.9", "accepted_rate_diff >= -0.2"], 4),
        (("compare", "base", "fast"), ["task_ratio <= 0.5", "accepted_rate_diff >= -0.2"], 1),
        (("compare", "base", "fast"), ["task_ratio"], 2),
        (("report", "--arm", "fast"), ["task_s.p40 <= 60"], 0),
        (("report",), ["task_s.p40 <= 60"], 4),
        (("report",), ["time_per_accepted_s <= 1"], 1),
        (("report", "--arm", "fast"), [], 2),
    ],
)
def test_the_exit_status_is_the_gates_and_the_log_says_why(run, words, require, status):
    options = [word for requirement in require for word in ("--require", requirement)]
    printed = run(*words, *options, "--format", "markdown", status=status)
    gate = {0: "passed", 1: "failed", 4: "undecided"}.get(status)
    assert f"**Gate {gate}**" in printed.out if gate else not printed.out
    assert bool(printed.err) == bool(status)


def test_every_format_gives_the_same_figures(run, db):
    comparison = compare_arms("base", "hasty", db=db)
    printed = {
        format: run("compare", "base", "hasty", "--format", format).out for format in FORMATS
    }
    assert json.loads(printed["json"]) == comparison.to_dict()
    rows = {row["figure"]: row for row in csv.DictReader(io.StringIO(printed["csv"]))}
    assert float(rows["task_ratio"]["high"]) == comparison.task_ratio.high
    assert comparison.answer in " ".join(printed["text"].split())
    assert all("simulated model" in text for text in printed.values())


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("arm", ODD.values(), ids=ODD)
def test_odd_runs_print_words_and_their_text_stays_text(run, arm, format):
    gate = ("--require", "cost_per_accepted_ratio < 2")
    out, err = run("compare", "odd:base", arm, *gate, "--format", format, status=1)
    assert not re.search(r"\b(nan|inf|infinity|none)\b|[\x1b\u202e]", out + err, re.IGNORECASE)
    if format == "text":
        assert all(
            cell_len(line) <= 100 for line in out.splitlines() if not line.startswith("Next:")
        )
    if format == "markdown":
        assert not re.search("<img|<a |<h1", MarkdownIt("js-default", {"html": True}).render(out))


def test_the_example_needs_no_key():
    experiment = load(Path(__file__).parents[2] / "examples" / "swap.toml")
    assert {arm.name: arm.model.provider.name for arm in experiment.arms} == {
        "current": "simulated",
        "candidate": "simulated",
    }
