"""An arm over its runs, from stored spans to what is printed."""

import csv
import io
import json
import random

import pytest

import threeclocks
from tests.store.recording import call, recording
from threeclocks.report.formats import csv as csv_format
from threeclocks.report.formats import terminal
from threeclocks.report.views.history import history_view

DAY_S = 86_400
TASKS = [f"task-{number}" for number in range(6)]


def store_run(db, day, *, wait_s=1.0, effort="low", tasks=TASKS, rewritten=(), served="m"):
    rng = random.Random(day)
    with recording(db, f"day-{day}", at_s=day * DAY_S) as run:
        arms = [{"name": "<base>", "model": "m", "settings": {"effort": effort}}]
        conditions = json.dumps({"arms": arms, "concurrency": [1], "identity": {}})
        run.leaf(None, "run", CONDITIONS=conditions)
        for task in tasks:
            fingerprints = {"task": "v2" if task in rewritten else "v1", "arm": effort}
            for repeat in (1, 2, 3):
                calls = [call(wait_s * rng.uniform(0.9, 1.1), RESPONSE_MODEL=served)]
                stored = json.dumps(fingerprints)
                run.trial(task, "<base>", repeat, calls=calls, tests_s=1, FINGERPRINTS=stored)
        run.end()


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    db = tmp_path_factory.mktemp("history") / "traces" / "t.duckdb"
    store_run(db, 1)
    store_run(db, 2, tasks=[*TASKS, "extra"])
    store_run(db, 3, tasks=TASKS[:1])
    store_run(db, 4, wait_s=3, served="m-2")
    store_run(db, 5, wait_s=6, served="m-2", effort="high", rewritten=["task-5"])
    return db


def test_drift_is_told_from_a_change_of_settings_on_the_shared_tasks(db):
    history = threeclocks.get_history(db=db)
    assert [(point.run, point.mark, point.trials) for point in history.runs] == [
        ("day-1", None, 15),
        ("day-2", None, 15),
        ("day-4", "drifted", 15),
        ("day-5", "changed", 15),
    ]
    assert history.left_out_runs == ("day-3",)
    assert history.left_out_tasks == {
        "extra": "not every run has trials",
        "task-5": "the task changed",
    }
    drifted = history.runs[2]
    assert drifted.first_output_s.p50 == pytest.approx(3, rel=0.1)
    assert drifted.time_per_accepted_s.value == pytest.approx(5.25, rel=0.05)
    assert drifted.shift.first_output_ratio.low < 3 < drifted.shift.first_output_ratio.high
    assert not any("generation" in moved or "cost" in moved for moved in drifted.shift.moved)

    document = history_view(history)
    text = terminal.render(document)
    assert "answered by: m → m-2" in text and "effort: low → high" in text
    assert "◀ drifted" in text and max(map(len, text.splitlines())) <= 100
    rows = list(csv.DictReader(io.StringIO(csv_format.render(document))))
    assert [row["mark"] for row in rows] == ["", "", "drifted", "changed"]


def test_the_tasks_to_follow_can_be_chosen(db):
    history = threeclocks.get_history("<base>", tasks="*-0", db=db)
    assert (len(history.runs), history.tasks) == (5, ("task-0",))
    assert "too few trials to show drift" in history.answer[0]
    alone = threeclocks.get_history(tasks="extra", db=db)
    assert alone.answer == ("<base> has no history yet: it has been in one run.",)


def test_what_cannot_be_followed_is_named(db):
    with pytest.raises(threeclocks.BadInput, match=r"arm 'base'\. Did you mean '<base>'"):
        threeclocks.get_history("base", db=db)
    with pytest.raises(threeclocks.BadInput, match="Widen --tasks"):
        threeclocks.get_history(tasks="none", db=db)


@pytest.mark.slow
def test_other_harnesses_results_show_their_model_and_a_bound_that_has_moved(tmp_path):
    db, file = tmp_path / "traces" / "t.duckdb", tmp_path / "week.csv"
    for model, seconds, first in (("m", 100, 100), ("m", 101, 101), ("m-2", 400, "")):
        rows = [f"t{row % 6},a,1,{seconds if row else first},{model}" for row in range(18)]
        file.write_text("\n".join(["task,arm,accepted,seconds,model", *rows]))
        threeclocks.ingest(file, db=db)
        if seconds == 101:
            [answer] = threeclocks.get_history(since="1d", db=db).answer
            assert "no drift over 2 runs, though a change in time of up to 1.32-fold" in answer
    last = threeclocks.get_history(db=db).runs[-1]
    assert (last.mark, [change.after for change in last.changes]) == ("changed", ["m-2"])
    assert last.shift.moved[0].startswith("time per accepted task at least 1.97×")
