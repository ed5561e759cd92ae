import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks import BadInput, compare_arms, get_report, ingest, list_runs, query, report_html
from threeclocks.api.ingest_results import warnings_about
from threeclocks.spans.names import CONDITIONS
from threeclocks.store.ingest.results import TrialResult, run_spans
from threeclocks.store.ingest.results_csv import read_results

HEADER = "task,arm,repeat,accepted,seconds,cost_usd\n"
CLEAN = HEADER + "a,old,1,1,1234.5,0.125\na,new,1,0,20,1.5\nb,old,1,0,,\n"
ROWS = [
    TrialResult("a", "old", 1, True, 1234.5, 0.125),
    TrialResult("a", "new", 1, False, 20, 1.5),
    TrialResult("b", "old", 1, False, None, None),
]


def read(text):
    return read_results({"r.csv": text}).results


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "Results, March\n\nTask;Arm;Repeat;Accepted;Seconds;Cost (USD)\n"
        "a;old;1;TRUE;1.234,5;0,125\n;;;;;\na;new;1;FALSE;20;1,5\nb;old;1;FALSCH;;\n",
        'sep=,\narm, task, accepted, seconds, cost_usd,\nold, a, yes, "1,234.5", $0.125,\n'
        "new, a, no, 20 s, $1.50,\nold, b, No, n/a",
        "task\tarm\trepeat\taccepted\tseconds\tcost_usd\na\told\t1.0\t1.0\t1 234,5\t1,25E-01\n"
        "a\tnew\t1.0\t0.0\t20\t1,50 $\nb\told\t1.0\t0.0\tNaN\t\n",
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(text):
    assert read(text) == ROWS


def test_a_time_of_zero_is_warned_of_and_an_arm_with_two_models_names_both():
    table = read_results({"r.csv": "task,arm,accepted,seconds,model\nt,a,0,0,y\nt,a,1,9,x\n"})
    assert warnings_about(table)[0].startswith("1 trial took 0 seconds (a)")
    start, _ = run_spans("r", "r.csv", table.results, 0)
    assert json.loads(start.attributes[CONDITIONS])["arms"] == [{"name": "a", "model": "x and y"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "row 1: the headings lack task, arm, accepted, seconds"),
        ("task,arm,accepted,time\na,b,1,2\n", "row 1: the headings lack seconds"),
        (HEADER, "has no row below its headings"),
        (CLEAN + "c,old,1,,5,1\n", "row 5: accepted: is empty"),
        (CLEAN + "c,old,1,0.5,5,1\n", "row 5: accepted: '0.5' is no verdict"),
        (CLEAN + "Total,,,1,1254.5,\n", "row 5: arm: is empty"),
        (CLEAN + "a,old,1,1,9,1\n", r"row 5: repeat: .* already \(r.csv: row 2\)"),
        (CLEAN + "c,Old,1,1,9,1\n", "row 5: arm: 'Old' differs from 'old'"),
        (CLEAN + "c,old,1,1,9,5,0,25\n", "row 5: has more cells than there are headings"),
        (CLEAN + "c,old,1,1,-9,1\n", "row 5: seconds: '-9' should be a plain number"),
        (CLEAN + "c,old,1,1,0:05:37,1\n", "row 5: seconds: '0:05:37' should be a plain number"),
        (CLEAN + "c,old,1,1,5,2 €\n", "row 5: cost_usd: '2 €' should be a plain number"),
        (
            "task;arm;accepted;seconds\na;b;1;1.234\n",
            "row 2: seconds: '1.234' may be 1.234 or 1234",
        ),
        ('task,arm,accepted,seconds\na,b,1,"1,234"\n', "row 2: seconds: '1,234' may be"),
    ],
)
def test_what_is_wrong_or_in_doubt_is_named_by_its_row(text, message):
    with pytest.raises(BadInput, match=f"^r.csv: {message}"):
        read(text)


@given(st.lists(st.integers(0, 10**9), min_size=1, max_size=5), st.integers(0, 4), st.booleans())
def test_a_number_is_read_rightly_or_refused_in_either_convention(digits, decimals, is_german):
    values = [number / 10**decimals for number in digits]
    cells = [f"{value:,.{decimals}f}" for value in values]
    if is_german:
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
    text = "task;arm;accepted;seconds\n" + "".join(f"t;a;1;{cell}\n" for cell in cells)
    try:
        assert [result.seconds for result in read(text)] == pytest.approx(values)
    except BadInput as error:
        assert "may be" in str(error) or max(values) > 10**8


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """`quick` takes half the time, `best` a quarter, and `gappy` has a row with no time."""
    folder = tmp_path_factory.mktemp("results")
    rows = [
        f"suite/t{task},{arm},{repeat},{int(task != 0)},{factor * (100 + task + repeat)},0.5\n"
        for arm, factor in (("old", 1), ("quick", 0.5), ("best", 0.25), ("gappy", 0.1))
        for task in range(20)
        for repeat in (1, 2, 3)
    ]
    rows[-1] = "suite/t19,gappy,3,1,,\n"
    (folder / "r.csv").write_text(HEADER + "".join(rows))
    (folder / "again.CSV").write_text(HEADER + rows[0] + "".join(rows[:0:-1]), "utf-8-sig")
    assert ingest(folder / "r.csv", db=folder / "t.duckdb").trials == 240
    return folder / "t.duckdb"


def test_reading_the_same_rows_again_adds_nothing(db):
    again = ingest(db.parent / "again.CSV", db=db)
    assert (again.trials, again.known_spans, len(list_runs(db=db))) == (0, 240, 1)


def test_the_report_names_the_best_and_allows_for_the_number_of_candidates(db):
    report = get_report(db=db)
    assert (report.choices[0].verdict, report.choices[0].arm) == ("swap", "best")
    assert report.answer[0].endswith(
        "on these tasks, is best, though it is not clearly ahead of gappy."
    )
    decisions = [comparison.decision for comparison in report.comparisons]
    assert [decision.verdict for decision in decisions] == ["swap", "swap", "undecided"]
    assert decisions[0].confidence == pytest.approx(1 - 0.05 / 3)
    assert (
        decisions[0].ratio.high > report.comparisons[0].on_these_tasks.time_per_accepted_ratio.high
    )
    assert "Swap old for best" in report_html(db=db)


def test_a_row_with_no_time_counts_in_the_rate_and_leaves_a_marked_bound(db, cli):
    gappy = get_report(db=db).arms[-1]
    assert (gappy.accepted, gappy.trials, gappy.untimed_trials) == (57, 60, 1)
    assert gappy.time_per_accepted_s.low is None and gappy.task_s.n == 56
    assert gappy.unbeaten is None
    assert "≥ 11.5 s" in cli("report", "--db", db).out
    unknown = query("SELECT task_s, cost_usd FROM trials WHERE unpriced_calls = 1", db=db)
    assert unknown.rows == ((None, None),)
    assert query("SELECT DISTINCT phase FROM ledger", db=db).rows == (("unsplit",),)


def test_options_replace_the_rule_and_a_scope_moves_the_gate(db, cli):
    require = "accepted_rate_diff >= -0.1"
    assert compare_arms("old", "quick", require=require, db=db).gate.status == "undecided"
    on_these = compare_arms("old", "quick", require=require, scope="these tasks", db=db)
    assert (on_these.gate.status, on_these.decision.verdict) == ("passed", "swap")
    by_cost = cli("compare", "old", "quick", "--goal=Cost", "--format=json", "--db", db)
    assert json.loads(by_cost.out)["decision"]["goal"] == "cost"
    comment = cli("compare", "old", "quick", "--rate-loss=1%", "--format=markdown", "--db", db)
    assert "may fail up to 5 points more often than old" in comment.out
    assert "though it is faster per accepted task:**" in comment.out
    with pytest.raises(BadInput, match=r"^--rate-loss: should be a share .* 0\.1 or \"10%\""):
        compare_arms("old", "quick", rate_loss=10, db=db)


def test_an_excluded_task_is_in_no_figure_and_the_output_says_so(db):
    report = get_report(exclude=["t0", "suite/t1?"], db=db)
    assert (report.arms[0].trials, report.arms[0].accepted_rate.value) == (27, 1)
    assert report.arms[0].phases["unsplit"] == pytest.approx(107)
    assert len(report.excluded) == 11 and report.warnings[0].startswith("--exclude leaves out 11")
    comparison = compare_arms("old", "gappy", exclude="t19", db=db)
    assert (comparison.tasks_both_ran, comparison.decision.verdict) == (19, "swap")
    assert get_report(db=db).arms[0].trials == 60
    with pytest.raises(BadInput, match=r"no task matches 'suite/t01'\. Did you mean"):
        get_report(exclude="suite/t01", db=db)
    with pytest.raises(BadInput, match="leaves no task"):
        get_report(exclude="suite", db=db)
