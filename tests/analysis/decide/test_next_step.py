"""The next step's command does what its sentence says, for what its sentence says."""

import pytest

from tests.store.recording import call, recording
from threeclocks import compare_arms, get_report

TASKS = [f"t{number}" for number in range(5)]
COSTS_USD = {"a": 1.0, "b": 0.1, "c": 10.0}


def store(db, repeats_by_arm, repeats, status="complete", **conditions):
    """b is cheaper than a, and too few trials leave its accepted rate in doubt."""
    planned = len(TASKS) * len(repeats_by_arm) * repeats
    conditions |= {"tasks": TASKS, "repeats": repeats, "identity": {}, "decide": {"goal": "cost"}}
    with recording(db) as run:
        run.start(list(repeats_by_arm), planned, **conditions)
        for arm, of_arm in repeats_by_arm.items():
            for repeat in range(1, of_arm + 1):
                for task in TASKS:
                    run.trial(task, arm, repeat, calls=[call(cost_usd=COSTS_USD[arm])])
        run.end(status)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "traces" / "t.duckdb"


def test_finishing_is_priced_by_the_arm_that_lacks_trials_and_raises_a_spent_budget(db):
    store(db, {"a": 2, "c": 1}, 2, "incomplete", limits={"budget_usd": 60})
    step = get_report(db=db).next_step
    assert (step.trials, step.cost_usd) == (5, pytest.approx(50))
    assert step.command == ("run", "--resume", "run-1", "--budget-usd", "130")  # 60 + 1.25 × 50
    assert step.sentence.endswith("so the next command raises it to $130.00.")


def test_an_extension_is_not_priced_for_an_arm_that_stays_dropped(db):
    store(db, {"a": 2, "b": 2, "c": 1}, 2, looks=[1, 2])
    step = get_report(db=db).next_step
    more = int(step.command[-1]) - 2
    assert (step.trials, step.cost_usd) == (10 * more, pytest.approx(5.5 * more))


def test_a_dropped_arm_gets_more_trials_only_without_until_decided(db):
    store(db, {"a": 1, "c": 1}, 3, looks=[1, 2, 3])
    step = compare_arms("c", "a", db=db).next_step
    assert step.command[3:5] == ("--no-until-decided", "--repeats")
    assert step.trials == 10 * (int(step.command[-1]) - 1)


def test_an_excluded_task_is_in_the_price_and_an_arm_that_was_left_out_is_not(db):
    store(db, {"a": 2, "b": 2, "c": 2}, 2, left_out=["arms.c"])
    step = get_report(db=db, exclude="t0").next_step
    more = int(step.command[-1]) - 2
    assert (step.trials, step.cost_usd) == (10 * more, pytest.approx(5.5 * more))
    assert "what you excluded" in step.sentence
    assert compare_arms("c", "a", db=db).next_step.sentence.startswith("To decide, put c back")


def test_finishing_is_priced_by_the_task_that_lacks_trials(db):
    with recording(db) as run:
        run.start(["a"], 4, tasks=["cheap", "dear"], repeats=2, identity={})
        for task, repeat, cost_usd in (("cheap", 1, 1), ("cheap", 2, 1), ("dear", 1, 10)):
            run.trial(task, "a", repeat, calls=[call(cost_usd=cost_usd)])
        run.end("incomplete")
    assert get_report(db=db).next_step.cost_usd == pytest.approx(10)


@pytest.mark.parametrize(("tasks", "advises_tasks"), [(2, True), (4, True), (5, False)])
def test_with_few_tasks_more_tasks_are_advised_over_more_repeats(db, tasks, advises_tasks):
    with recording(db) as run:
        run.start(["a", "b"], 4 * tasks, tasks=TASKS[:tasks], repeats=2, identity={})
        for task in TASKS[:tasks]:
            for repeat in (1, 2):
                run.trial(task, "a", repeat, tests_s=40)
                run.trial(task, "b", repeat)
        run.end()
    for step in (get_report(db=db).next_step, compare_arms("a", "b", db=db).next_step):
        assert "more repeats" in step.sentence
        assert ("spend that on more tasks" in step.sentence) == advises_tasks
