"""report, show, runs and sql, as a user meets them."""

import csv
import io
import json
import sys

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from tests.store.recording import call, record_experiment, recording
from threeclocks.api.report import get_report
from threeclocks.api.runs import list_runs

FORMATS = ["text", "json", "csv", "markdown"]
HOSTILE = "=1+1 [red]x[/] \x1b[2J\u202e <img src=x> | [a](b) @you\n# 漢字"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("reading") / "traces" / "t.duckdb"
    record_experiment(db, "demo", simulated=True, at_s=9000)
    arms = [f"provider/a-model-with-a-rather-long-name-{'x' * 6 * n}" for n in range(12)]
    record_experiment(db, "twelve", arms, tasks=5)
    with recording(db, "empty") as run:
        run.start(["a", "b"])
    with recording(db, "bare", content=False) as run:
        run.start()
        run.trial(outcome="rejected", calls=[call(cost_usd=None)])
    with recording(db, "hostile") as run:
        run.start(["base", HOSTILE])
        run.trial(HOSTILE, "base")
        run.trial(HOSTILE, HOSTILE, text=HOSTILE * 40, calls=[call(RESPONSE_MODEL=HOSTILE)])
        run.trial(HOSTILE, HOSTILE, outcome="error", text=HOSTILE * 40, REASON=HOSTILE * 5)
    return db


def trial_of(run, db):
    return get_report(run, db=db).look_at.trial_id


def test_the_report_leads_with_the_answer_and_ends_with_a_command_that_works(cli, db):
    text = cli("report", "--db", db, "--full").out
    order = ["fast (m)", "Accepted tasks", "The three clocks", "time went", "Tasks"]
    assert sorted(order, key=text.index) == order
    command = text.splitlines()[-1].partition("#")[0].split()[2:]
    assert "rejected after" in cli(*command).out


def test_every_format_gives_the_same_figures(cli, db):
    report = get_report(db=db)
    printed = {format: cli("report", "--db", db, "--format", format).out for format in FORMATS}
    assert json.loads(printed["json"]) == report.to_dict()
    rows = list(csv.DictReader(io.StringIO(printed["csv"])))
    assert [float(row["task_s.p50"]) for row in rows] == [arm.task_s.p50 for arm in report.arms]
    for figure in ("8/12", "23–93%", "11.2 s", "$0.0675"):
        assert figure in printed["text"] and figure in printed["markdown"]


def test_the_json_has_the_public_fields(cli, db):
    report = json.loads(cli("report", "--db", db, "--format", "json").out)
    arm, comparison = report["arms"][2], report["comparisons"][1]
    assert (report["run"], arm["arm"], arm["concurrency"]) == ("demo", "hasty", 1)
    assert (arm["trials"], arm["accepted"], arm["phases"]["setup"]) == (12, 8, 0.5)
    for name in ("accepted_rate", "cost_per_accepted_usd", "time_per_accepted_s"):
        assert list(arm[name]) == ["value", "low", "high"]
    for name in ("first_output_s", "generation_s", "task_s", "all_task_s", "agent_s"):
        assert list(arm[name]) == ["n", "p50", "p95", "max"]
    assert comparison.keys() >= {"base", "candidate", "pairs", "scope", "warnings"}
    for name in ("task", "time_per_accepted", "cost_per_accepted"):
        assert list(comparison[f"{name}_ratio"]) == ["value", "low", "high", "verdict"]


@pytest.mark.parametrize("format", FORMATS)
def test_every_view_of_a_simulated_run_says_so(cli, db, format):
    options = ("--db", db, "--format", format)
    assert "simulated model" in cli("report", "demo", *options).out
    assert "simulated model" in cli("runs", *options).out
    assert "simulated model" in cli("sql", "SELECT 1", *options).err
    if format in ("text", "json"):
        assert "simulated model" in cli("show", trial_of("demo", db), *options).out
    assert "simulated model" not in cli("report", "bare", *options).out


@pytest.mark.parametrize("run", ["demo", "twelve", "empty", "bare", "hostile"])
def test_any_run_gives_a_page_that_fits_and_does_nothing_to_the_terminal(cli, db, run):
    pages = [cli("report", run, "--db", db).out, cli("runs", "--db", db).out]
    pages.append(cli("report", run, "--db", db, "--full").out)
    pages.append(cli("sql", f"FROM trials WHERE run_id = '{run}' LIMIT 3", "--db", db).out)
    if run != "empty":
        pages.append(cli("show", trial_of(run, db), "--db", db).out)
    lines = [line for page in pages for line in page.splitlines()]
    lines = [line for line in lines if not line.startswith(("Next:", "More:"))]
    assert max(map(cell_len, lines)) <= 100
    pages += [cli("report", run, "--db", db, "--format", format).out for format in FORMATS[1:]]
    for page in pages:
        assert not {"\x1b", "\u202e"} & set(page)
        assert not {"None", "nan", "NaN", "inf"} & set(page.split())


def test_names_stay_text_in_every_format(cli, db):
    assert "[red]x[/]" in cli("report", "hostile", "--db", db).out
    markdown = cli("report", "hostile", "--db", db, "--format", "markdown").out
    html = MarkdownIt().enable("table").render(markdown)
    assert "&lt;img src=x&gt; | [a](b)" in html
    assert not any(tag in html for tag in ("<img", "<a ", "<h1", "@you"))
    table = cli("report", "hostile", "--db", db, "--format", "csv").out
    assert list(csv.DictReader(io.StringIO(table)))[1]["arm"].startswith("'=1+1")


def test_sql_gives_valid_json_and_harmless_csv_for_any_value(cli, db):
    sql = "SELECT 'nan'::DOUBLE a, 1.5 a, -2 b, '@x' \"=c\", now() IS NULL d, [1] e, now() f"
    [row] = json.loads(cli("sql", sql, "--db", db, "--format", "json").out)
    assert row.pop("f").startswith("2")
    assert row == {"a": None, "a_1": 1.5, "b": -2, "=c": "@x", "d": False, "e": [1]}
    header, line = cli("sql", sql, "--db", db, "--format", "csv").out.splitlines()
    assert header == "a,a,b,'=c,d,e,f"
    assert line.startswith(",1.5,-2,'@x,false,[1],")


def test_show_shortens_unless_told_not_to_and_says_when_content_was_not_kept(cli, db):
    trial = trial_of("hostile", db)
    assert "more lines" in cli("show", trial, "--db", db).out
    assert "more lines" not in cli("show", trial, "--db", db, "--full").out
    bare = cli("show", trial_of("bare", db), "--db", db).out
    assert "kept no content" in bare and "Waterfall" in bare and "Fix the bug" not in bare


def test_a_terminal_gets_colour_unless_it_asks_for_none(cli, db, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[38;" in cli("report", "--db", db).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("report", "--db", db).out


def test_output_goes_to_a_file_but_never_over_a_database(cli, db, tmp_path):
    assert cli("report", "--db", db, "--output", tmp_path / "r.txt").out == ""
    assert (tmp_path / "r.txt").read_text() == cli("report", "--db", db).out
    for bad in (db, tmp_path, tmp_path / "missing" / "r.txt"):
        assert "--output" in cli("report", "--db", db, "--output", bad, status=2).err


def test_delete_takes_the_database_on_either_side_of_its_name(cli, tmp_path):
    db = tmp_path / "traces" / "t.duckdb"
    for run in "ab":
        record_experiment(db, run, tasks=1)
    assert cli("runs", "delete", "a", "--db", db).out == "Deleted run a.\n"
    cli("runs", "--db", db, "delete", "b")
    assert list_runs(db=db) == []
    assert "holds no run" in cli("runs", "--db", db).out
    assert "threeclocks demo" in cli("report", "--db", db, status=2).err
