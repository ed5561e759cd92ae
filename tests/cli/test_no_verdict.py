"""Every reading command on a trial that nothing judged."""

import csv
import io
import json

import pytest

from tests.store.recording import call, record_session, recording
from threeclocks import get_report, query


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    db = tmp_path_factory.mktemp("day") / "traces" / "t.duckdb"
    return db, record_session(db)


def flowing(printed):
    return " ".join(printed.out.split())


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_report_leads_with_time_cost_and_phases(cli, day, format):
    text = flowing(cli("report", "--db", day[0], "--format", format)).replace("\\", "")
    lead = "theirs took 10.0 s and spent $0.500 on 2 calls: 55% wait, 20% generation, 15%"
    assert lead in text.replace("**", "")
    assert "Another 30.0 s, waiting for the person, is outside the clocks" in text
    assert "1 call did not stream" in text and "1 tool call is inferred" in text
    assert "Where the time went" in text and "≥ 2.00" in text
    for untrue in ("throttling", "0/1", "No arm passed", "Set aside", "None", "first tokens"):
        assert untrue not in text


def test_what_needs_a_verdict_is_null_and_never_zero(cli, day):
    report = json.loads(cli("report", "--db", day[0], "--format", "json").out)
    (arm,) = report["arms"]
    assert (report["trials"], report["accepted"], arm["accepted"]) == (1, None, None)
    for figure in ("accepted_rate", "time_per_accepted_s", "cost_per_accepted_usd"):
        assert set(arm[figure].values()) == {None}
    assert (arm["all_task_s"]["p50"], arm["mean_person_s"], arm["phases"]["agent"]) == (10, 30, 1)
    assert arm["waits"]["mean_held_s"] == 0
    (row,) = csv.DictReader(io.StringIO(cli("report", "--db", day[0], "--format", "csv").out))
    assert row["accepted"] == row["accepted_rate.value"] == ""
    assert query("SELECT outcome, counts, person_s FROM trials", db=day[0]).rows == (
        (None, True, 30),
    )


def test_a_sum_over_a_trial_is_unknown_when_a_call_has_no_clocks(day):
    (arm,) = get_report(db=day[0]).arms
    assert (arm.first_output_s.p50, arm.first_output_sum_s.p50) == (1, None)


def test_show_runs_whatif_and_saved_queries_work_on_it(cli, day):
    db, trial = day
    shown = flowing(cli("show", trial, "--db", db))
    assert "Ended with no verdict after 10.0 s, at $0.500" in shown
    assert "30.0 s, waiting for the person" in shown and "test, inferred" in shown
    assert "(record)" in cli("runs", "--db", db).out
    predicted = flowing(cli("whatif", "--faster", "tools=3", "--db", db))
    assert "9.00 s instead of 10.0 s" in predicted and "is inferred" in predicted
    assert "verdicts" not in predicted and "accepted" not in predicted
    assert "generation" in cli("sql", "phases", "--db", db).out


@pytest.mark.parametrize(
    ("words", "refusal"),
    [
        (["compare", "theirs", "day:theirs"], "have no verdicts"),
        (["report", "--require", "accepted_rate >= 0.5"], "have no verdicts"),
        (["run", "--resume"], "is no experiment"),
        (["replay"], "is no experiment"),
    ],
)
def test_what_needs_a_verdict_is_refused_in_words(cli, day, words, refusal):
    assert refusal in cli(*words, "--db", day[0], status=2).err


def test_an_experiment_says_when_its_tool_times_are_inferred(tmp_path):
    db = tmp_path / "traces" / "t.duckdb"
    with recording(db) as run:
        run.start(["ours", "theirs"])
        run.trial(arm="ours", calls=[call()])
        with run.span(None, "trial", TASK="code/a", ARM="theirs", OUTCOME="accepted") as trial:
            run.leaf(trial, "execute_tool Bash", 1, INFERRED=True)
        run.end()
    report = get_report(db=db)
    assert report.accepted == 2
    assert any("1 tool call is inferred (theirs)" in warning for warning in report.warnings)
