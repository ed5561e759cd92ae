"""The second promise: what a release stored opens whole, and compares with new runs."""

import json
from pathlib import Path

import duckdb
import pytest

import threeclocks
from tests.promises import stored
from threeclocks.runner.fingerprints import task_fingerprint
from threeclocks.spec.catalog import find_tasks

# Sentences may be reworded, and a replay depends on the host.
WORDS = {"answer", "warnings", "sentence", "assumes", "why", "note", "replayable"}
# Format 1 counted our own work around the criteria as `tests`, and these follow from that.
RESPLIT = {"tests", "segments", "lever"}


def differences(then, now, path=""):
    """Where `now` lacks something that `then` had, or has another value."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{path}.{key} is gone"
            elif key not in WORDS | RESPLIT:
                yield from differences(value, now[key], f"{path}.{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, (before, after) in enumerate(zip(then, now, strict=True)):
            yield from differences(before, after, f"{path}[{place}]")
    elif now != (pytest.approx(then) if isinstance(then, float) else then):
        yield f"{path} was {then!r}, and is {now!r}"


def rows_of_views(run_query, views):
    return {
        view: run_query(f"SELECT {', '.join(columns)} FROM {view} ORDER BY ALL")
        for view, columns in views.items()
        if view != "ledger"
    }


def test_the_views_hold_the_rows_that_they_held(release, released_db):
    views = stored.load(release, "surface.json")["views"]
    with duckdb.connect(released_db, read_only=True) as connection:
        then = rows_of_views(lambda sql: connection.execute(sql).fetchall(), views)
    now = rows_of_views(lambda sql: list(threeclocks.query(sql, db=released_db).rows), views)
    assert len(then["trials"]) == 3 and then["probe_calls"]
    assert now == then


def test_the_figures_are_those_that_the_release_gave(release, released_db):
    then = stored.load(release, "results.json")
    assert list(differences(then, stored.results(released_db))) == []


def test_a_stored_run_shows_our_own_time_apart_from_the_tests(released_db):
    rows = threeclocks.query(
        "SELECT task_s, (SELECT sum(seconds) FROM ledger l WHERE l.trial_id = t.trial_id), "
        "(SELECT sum(seconds) FROM ledger l WHERE l.trial_id = t.trial_id AND phase = 'tests'), "
        "(SELECT sum(seconds) FROM criteria c WHERE c.trial_id = t.trial_id AND name <> 'scope'), "
        "(SELECT sum(seconds) FROM ledger l WHERE l.trial_id = t.trial_id "
        "AND phase = 'verification') FROM trials t",
        db=released_db,
    ).rows
    assert len(rows) == 3
    for task_s, ledger_s, tests_s, commands_s, verification_s in rows:
        assert (ledger_s, tests_s) == pytest.approx((task_s, commands_s))
        assert verification_s > 0


def test_an_export_of_the_release_is_ingested_whole(release, tmp_path):
    db = tmp_path / "new.duckdb"
    threeclocks.ingest(release / "export.jsonl", db=db)
    then = stored.load(release, "results.json")["report"]
    now = threeclocks.get_report(db=db).to_dict()
    for part in ("arms", "comparisons", "tasks", "cost_usd", "status"):
        assert list(differences(then[part], now[part], part)) == []


def test_no_bundled_task_has_a_new_fingerprint(release):
    then = stored.load(release, "surface.json")["task_fingerprints"]
    tasks = find_tasks(list(then), Path.cwd(), "tasks")
    assert {task.name: task_fingerprint(task) for task in tasks} == then


@pytest.mark.docker
def test_a_new_run_has_the_fingerprints_of_the_stored_one_and_pairs_with_it(release, released_db):
    old = stored.load(release, "results.json")["report"]
    new = threeclocks.run_experiment(stored.EXPERIMENT, db=released_db)
    assert new.conditions["identity"] == old["conditions"]["identity"]
    fingerprints = {}
    for run, arm, text in threeclocks.query(
        "SELECT run_id, arm, fingerprints FROM trials", db=released_db
    ).rows:
        fingerprints.setdefault(run, {})[arm] = json.loads(text) | {"image": "made on each host"}
    assert fingerprints[new.run] == fingerprints[old["run"]]
    compared = threeclocks.compare_arms(f"{old['run']}:careful", "careful", db=released_db)
    assert (compared.accepted_pairs, compared.left_out) == (1, {})


@pytest.mark.docker
def test_the_stored_run_can_be_extended_and_judged_again_from_its_diffs(release, released_db):
    old = stored.load(release, "results.json")["report"]
    more = stored.EXPERIMENT | {"repeats": 2}
    plan = threeclocks.plan_experiment(more, extend=old["run"], db=released_db)
    assert (plan.stored_trials, plan.trials) == (3, 3)
    again = threeclocks.rejudge(old["run"], db=released_db)
    assert (again.accepted, again.cost_usd) == (old["accepted"], 0)
    assert (again.rejudged.changed, again.rejudged.not_rejudged) == ((), ())
