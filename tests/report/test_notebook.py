"""Results in a notebook: their HTML, their `repr`, and queries as frames."""

import base64
import datetime
import re
import sys
from decimal import Decimal
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import threeclocks
from tests.store.recording import call, record_experiment, recording
from threeclocks.analysis.results import Estimate

HOSTILE = '<script>alert(1)</script> "><img src=x onerror=y> $a$ & \x1b[2J\uffff'
OUR_TAGS = {"div", "h3", "p", "b", "small", "span", "pre", "ul", "li", "details", "summary", "img"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
SIMULATED_ARM = {"arms": {"quick": {"model": "simulated/quick"}}}


class Cell(HTMLParser):
    """What a result shows: its tags, its text, and the root of each of its pictures."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", []
        self.html = result._repr_html_()
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            data = dict(attributes)["src"].removeprefix("data:image/svg+xml;base64,")
            self.pictures.append(ElementTree.fromstring(base64.b64decode(data, validate=True)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("notebook") / "traces" / "t.duckdb"
    with recording(db, "hostile") as run:
        run.start(["base", HOSTILE])
        run.trial(HOSTILE, "base", calls=[call(), call(cost_usd=None)])
        run.trial(HOSTILE, HOSTILE, outcome="rejected", text=HOSTILE, calls=[call()] * 300)
    with recording(db, "empty") as run:
        run.start(["a", "b"])
    record_experiment(db, "usual", simulated=True, at_s=9000)
    return db


def test_a_report_has_its_tables_and_bars_that_are_to_scale(db):
    report = threeclocks.get_report(db=db)
    cell = Cell(report)
    at_once = cell.text.partition("More: each task")[0]
    for text in ("simulated model", "8/12", "11.2 s", "The three clocks", *report.warnings):
        assert text in at_once
    assert "Levers" in cell.text and "Levers" not in at_once

    bars, _ = cell.pictures
    lengths = {}
    for box in bars.iterfind("{*}rect[@height='14.0']"):
        lengths[box.get("y")] = lengths.get(box.get("y"), 0) + float(box.get("width"))
    scales = [n / arm.mean_task_s for n, arm in zip(lengths.values(), report.arms, strict=True)]
    assert scales == pytest.approx([scales[0]] * 3, rel=0.01)


def test_the_dearest_arm_is_highest_on_the_chart_and_the_slowest_furthest_right(db):
    report = threeclocks.get_report(db=db)
    dots = list(Cell(report).pictures[1].iterfind("{*}circle"))

    def order(values):
        return sorted(range(3), key=values.__getitem__)

    times = [arm.time_per_accepted_s.value for arm in report.arms]
    costs = [arm.cost_per_accepted_usd.value for arm in report.arms]
    assert order([float(dot.get("cx")) for dot in dots]) == order(times)
    assert order([-float(dot.get("cy")) for dot in dots]) == order(costs)


RESULTS = {
    "Accepted tasks": lambda db: threeclocks.check_objectives("accepted_rate >= 0.1", db=db),
    "No trial has": lambda db: threeclocks.get_report("empty", db=db),
    "The difference": lambda db: threeclocks.compare_arms("fast", "hasty", db=db),
    "Time per accepted task": lambda db: threeclocks.get_history("fast", db=db),
    "What if": lambda db: threeclocks.whatif(faster={"generation": 2}, db=db),
    "started (UTC)": lambda db: threeclocks.list_runs(db=db),
    "cerebras": lambda db: threeclocks.list_profiles(),
    "document/backup-policy": lambda db: threeclocks.list_tasks("document/*"),
    "dry run": lambda db: threeclocks.plan_probe(SIMULATED_ARM),
    "and 950 more rows": lambda db: threeclocks.query(
        "SELECT repeat('x', 5000) FROM range(1000)", db=db
    ),
    "first_output_s": lambda db: threeclocks.get_report(db=db).arms[0],
}


@pytest.mark.parametrize("expected", RESULTS)
def test_each_kind_of_result_shows_briefly(db, expected):
    result = RESULTS[expected](db)
    cell = Cell(result)
    assert expected in cell.text and len(cell.html) < 50_000
    assert max(map(len, repr(result).splitlines())) < 240 and len(repr(result)) < 2500


def test_other_peoples_text_stays_text_and_a_long_trial_stays_small(db):
    report = threeclocks.get_report("hostile", db=db)
    results = [report, threeclocks.get_trial(report.look_at.trial_id, db=db)]
    results.append(threeclocks.query('SELECT ? AS "<i>"', [HOSTILE], db=db))
    cells = [Cell(result) for result in results]
    for cell in cells:
        assert cell.tags <= OUR_TAGS and "<script>alert(1)</script>" in cell.text
        assert "\x1b" not in cell.html and not re.search(r"\$[^<]", cell.html)
        assert len(cell.html) < 200_000
    assert "onerror=y> $a$" in "".join(cells[0].pictures[0].itertext())
    assert "This shows the first 40 of" in cells[1].text


def test_a_repr_keeps_the_marks_and_a_small_result_is_whole(db):
    assert "simulated=True" in repr(threeclocks.compare_arms("fast", "hasty", db=db))
    assert "unpriced_calls=1" in repr(threeclocks.get_report("hostile", db=db).arms[0])
    assert repr(Estimate(0.5, 0.25, 1.0)) == "Estimate(value=0.5, low=0.25, high=1.0)"


TYPED = """SELECT 1::INTEGER AS n, 1.50::DECIMAL(5, 2) AS usd, TIMESTAMP '2030-01-02' AS at,
    ['a'] AS tags, NULL::DOUBLE AS unknown, count(*) AS trials FROM trials WHERE run_id = ?"""


def test_a_frame_keeps_the_types_and_warns_of_simulated_runs(db):
    frames = {}
    for kind in ("pandas", "polars", "arrow"):
        with pytest.warns(UserWarning, match="1 of 3 runs in this database used a simulated"):
            frames[kind] = threeclocks.query(TYPED, "usual", db=db, frame=kind)
    row = {"n": 1, "usd": Decimal("1.50"), "at": datetime.datetime(2030, 1, 2), "tags": ["a"]}
    row |= {"unknown": None, "trials": 36}
    assert frames["arrow"].to_pylist() == frames["polars"].to_dicts() == [row]
    assert threeclocks.query(TYPED, "usual", db=db).records() == [row]
    dtypes = frames["pandas"].dtypes
    assert (dtypes["n"], dtypes["unknown"], dtypes["at"].kind) == ("int32", "float64", "M")
    assert str(frames["polars"].schema["unknown"]) == "Float64"


def test_a_frame_that_cannot_be_made_says_what_to_do(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(threeclocks.BadInput, match="Run `pip install pyarrow`"):
        threeclocks.query("trials", db=db, frame="polars")
    with pytest.raises(threeclocks.BadInput, match="Give 'pandas', 'polars' or 'arrow'"):
        threeclocks.query("trials", db=db, frame="excel")
