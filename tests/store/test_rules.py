"""Rules that the views state in SQL and the code states in Python must give the same answers."""

import itertools

from tests.store.recording import call, recording
from threeclocks.api.report import get_report
from threeclocks.api.sql import query
from threeclocks.spans import names
from threeclocks.spans.cost import known_cost
from threeclocks.spans.names import Outcome
from threeclocks.store.database import reading
from threeclocks.store.queries import lookup
from threeclocks.store.queries.run.counted import WITH_COUNTED
from threeclocks.store.queries.run.tricks import later_attempts


def test_the_same_outcomes_count_everywhere(db):
    with recording(db) as run:
        for outcome in Outcome:
            run.trial(str(outcome), outcome=str(outcome))
        run.leaf(None, "trial", 1, TASK="unjudged", ARM="base")
    counting = {outcome for outcome in Outcome if outcome.counts} | {"unjudged"}

    assert {
        task for (task,) in query("SELECT task FROM trials WHERE counts", db=db).rows
    } == counting
    assert query("SELECT trials FROM runs", db=db).rows == ((len(counting),),)
    counted = query(f"{WITH_COUNTED} SELECT task_name FROM counted_trials", ["run-1"], db=db)
    assert {task for (task,) in counted.rows} == counting


def test_the_views_and_the_report_know_the_same_costs(db):
    expected = {}
    for priced_usd, unpriced_calls in itertools.product((0.0, 0.5), (0, 2)):
        run_id = f"run-{len(expected)}"
        expected[run_id] = (known_cost(priced_usd, unpriced_calls), unpriced_calls)
        with recording(db, run_id) as run:
            run.trial(calls=[call(cost_usd=priced_usd), *[call(cost_usd=None)] * unpriced_calls])
    assert list(expected.values()) == [(0, 0), (None, 2), (0.5, 0), (0.5, 2)]

    for view in ("trials", "runs"):
        rows = query(f"SELECT run_id, cost_usd, unpriced_calls FROM {view}", db=db).rows
        assert {run_id: (usd, calls) for run_id, usd, calls in rows} == expected
    for run_id, cost in expected.items():
        [arm] = get_report(run_id, db=db).arms
        assert (arm.cost_per_accepted_usd.value, arm.unpriced_calls) == cost


def test_commands_and_saved_queries_mean_the_same_latest_run(db):
    starts = [
        ("first", None, "first"),
        ("recorded", names.RECORD, "recorded"),
        ("probe", names.PROBE, "recorded"),
        ("first", None, "first"),  # resumed
        ("replay", names.REPLAY, "first"),
        ("ingested", names.INGEST, "ingested"),
    ]
    for at_s, (run_id, kind, latest) in enumerate(starts):
        with recording(db, run_id, at_s=at_s) as run:
            run.leaf(None, "run", RUN_KIND=kind)
        with reading(db) as opened:
            assert lookup.latest_run_id(opened.connection) == latest
            assert opened.connection.execute("FROM _store.latest").fetchall() == [(latest,)]


def test_an_attempt_and_its_trial_have_the_same_agent_time(db):
    with (
        recording(db) as run,
        run.span(None, "trial", ARM="base", OUTCOME="accepted") as trial,
        run.span(trial, "attempt", ATTEMPT=2) as attempt,
    ):
        run.leaf(attempt, "invoke_agent main", 1, AGENT="main")
        with run.span(attempt, "review") as review:
            run.leaf(review, "diff", 2, AGENT="review")
        run.leaf(attempt, "verify", 4)

    with reading(db) as opened:
        [row] = later_attempts(opened.connection, "run-1")
    assert (row.task_s, row.agent_s) == (7, 3)
    assert query("SELECT task_s, agent_s FROM trials", db=db).rows == ((7, 3),)
