import re
import signal
from pathlib import Path

import pytest

from tests.store.recording import call, record_experiment, recording
from threeclocks.api.sql import query
from threeclocks.errors import BadInput
from threeclocks.places import SQL
from threeclocks.spans import names
from threeclocks.store import database
from threeclocks.store.queries import user_sql
from threeclocks.store.queries.user_sql import VIEWS, saved_queries


def one(db, sql):
    [row] = query(sql, db=db).rows
    return row


def test_a_trial_comes_back_with_its_clocks_and_cost(db):
    with recording(db) as run:
        run.trial(calls=[call(1.2, 0.8, 0.25)], held_s=3, HARDWARE_USD=0.5, TAGS='["a"]')
    clocks = "task_s, agent_s, held_s, submit_to_output_s"
    assert one(db, f"SELECT {clocks}, cost_usd, tags FROM trials") == (
        *(6.75, 2.25, 3.0, 1.7),
        *(0.75, ["a"]),
    )
    assert one(db, "SELECT seq, uncached_input_tokens, first_output_s FROM calls") == (1, 200, 1.2)
    assert one(db, "SELECT tool, kind, seconds, exit_code FROM tool_calls") == (
        ("bash", "test", 0.25, 0)
    )
    assert one(db, "SELECT name, passed, seconds FROM criteria") == ("behaviour", True, 4.0)
    diff = one(db, "SELECT attributes ->> 'threeclocks.diff' FROM spans WHERE name = 'verify'")
    assert diff == ("-old\n+Fix the bug.\n",)


def test_an_unknown_price_is_never_zero(db):
    refused, hourly = call(cost_usd=0.0, ok=False), call(cost_usd=None, HOURLY=True)
    cases = {
        "unknown": ([call(cost_usd=None)], None, (None, 1)),
        "some": ([call(cost_usd=None), call(cost_usd=0.5)], None, (0.5, 1)),
        "partial": ([call(cost_usd=0.5, COST_IS_PARTIAL=True)], None, (0.5, 1)),
        "refused, then unknown": ([refused, call(cost_usd=None)], None, (None, 1)),
        "refused": ([refused], None, (0.0, 0)),
        "no call": ([], None, (0.0, 0)),
        "hourly": ([hourly], 2.0, (2.0, 0)),
        "hourly with no share": ([hourly], None, (None, 1)),
    }
    with recording(db) as run:
        for task, (calls, hardware_usd, _) in cases.items():
            run.trial(task, calls=calls, HARDWARE_USD=hardware_usd)
    rows = query("SELECT task, cost_usd, unpriced_calls FROM trials", db=db).rows
    assert {row[0]: row[1:] for row in rows} == {task: case[2] for task, case in cases.items()}
    assert one(db, "SELECT cost_usd, unpriced_calls FROM runs") == (3.0, 5)


def test_calls_with_no_trial_are_in_the_runs_cost(db):
    with recording(db) as run:
        run.trial(calls=[call(cost_usd=1.0)])
        run.trial(outcome=None, calls=[call(cost_usd=2.0)])
        run.leaf(None, "chat m", 1, COST_USD=4.0)
    assert one(db, "SELECT trials, cost_usd FROM runs") == (1, 7.0)
    assert one(db, "SELECT count(*), count(trial_id) FROM calls") == (3, 2)


def test_a_span_that_arrives_after_its_trial_is_booked(db):
    with recording(db) as run:
        with run.span(None, "trial", 5, ARM="a") as trial:
            pass
        run.journal.flush()
        assert one(db, "SELECT phase, seconds FROM ledger") == ("harness", 5)
        run.now_ns = trial.start_ns
        run.leaf(trial, "verify", 6)
    assert one(db, "SELECT phase, seconds FROM ledger") == ("verification", 5)


def test_every_view_marks_what_is_simulated(db):
    record_experiment(db, "real", tasks=1)
    record_experiment(db, "fake", tasks=1, simulated=True)
    for view in set(VIEWS) - {"probe_calls", "server_samples"}:
        result = query(f"SELECT DISTINCT run_id, simulated FROM {view} ORDER BY 1", db=db)
        assert result.rows == (("fake", True), ("real", False)), view
        assert "simulated model" in result.warnings[0]
    for name in saved_queries():
        assert query(name, db=db).rows, name


def test_the_views_name_only_attributes_that_exist():
    used = set(re.findall(r'\$\."([^"]+)"', (SQL / "views.sql").read_text()))
    assert used and used <= {value for value in vars(names).values() if isinstance(value, str)}


def test_the_manual_names_every_column(db):
    record_experiment(db, tasks=1)
    manual = (Path(__file__).parents[2] / "docs/reference/database.md").read_text()
    for view in VIEWS:
        columns = query(f"FROM {view} LIMIT 0", db=db).columns
        assert [column for column in columns if f"`{column}`" not in manual] == [], view


def test_sql_cannot_change_anything(db):
    record_experiment(db, tasks=1)
    database.fold(db)
    before = db.read_bytes()
    for sql in (
        "DELETE FROM _store.spans",
        "DROP VIEW trials; SELECT 1",
        "CREATE TABLE t AS SELECT 1; SELECT 1",
        f"COPY (SELECT 1) TO '{db}'",
        f"EXPLAIN ANALYZE COPY (SELECT 1) TO '{db}'",
        f"WITH x AS (COPY (SELECT 1) TO '{db}' (USE_TMP_FILE false)) SELECT 1",
        f"COPY (PIVOT ledger ON arm) TO '{db}' (USE_TMP_FILE false)",
        "CREATE TABLE t AS PIVOT ledger ON arm",
        f"ATTACH '{db}.other'; SELECT 1",
        f"FROM read_text('{db.parent / '.gitignore'}')",
        "SELEC 1",
        "trails",
        " ",
    ):
        with pytest.raises(BadInput):
            query(sql, db=db)
    assert db.read_bytes() == before
    assert query("SELECT count(*) FROM trials WHERE arm = ?", ["fast"], db=db).rows == ((2,),)
    assert "base" in query("PIVOT ledger ON arm USING sum(seconds) GROUP BY phase", db=db).columns


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt(db):
    record_experiment(db, tasks=1)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), database.reading(db) as opened:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            user_sql.execute(
                opened.connection,
                "SELECT sum(range % 7) FROM range(10000000000)",
                (),
                user_sql.names_and_rows,
            )
    finally:
        signal.signal(signal.SIGALRM, before)
