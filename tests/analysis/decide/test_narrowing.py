"""The intervals that `view` draws as trials come in."""

import random

import pytest

from tests.store.recording import call, recording
from threeclocks import get_report
from threeclocks.analysis.decide.narrowing import narrowing
from threeclocks.store.database import reading
from threeclocks.store.queries.records import run_data

ARMS, TASKS = ("base", "fast", "other"), [f"t{number}" for number in range(6)]


def record_blocks(db, blocks, **conditions):
    """So many blocks of a plan of four repeats. The same seed gives the same trials."""
    chance = random.Random(1)
    plan = [(task, repeat) for repeat in range(1, 5) for task in TASKS]
    with recording(db) as run:
        run.start(ARMS, len(plan) * len(ARMS), tasks=TASKS, repeats=4, **conditions)
        for task, repeat in plan[:blocks]:
            for arm in ARMS:
                wait_s = chance.uniform(1, 3) * (1 if arm == "fast" else 2)
                outcome = "accepted" if chance.random() < 0.9 else "rejected"
                run.trial(task, arm, repeat, outcome, calls=[call(wait_s)])
        if blocks == len(plan):
            run.end()
    with reading(db) as opened:
        interims = narrowing(run_data(opened.connection, "run-1"), "base", "fast", 1)
    return interims, get_report(db=db).comparisons[0].decision


def ends(estimate):
    return pytest.approx((estimate.value, estimate.low, estimate.high))


def test_each_look_has_the_figures_that_the_report_had_then(tmp_path):
    interims, latest = record_blocks(tmp_path / "later.duckdb", 15, looks=[1, 2, 4])
    _, at_look = record_blocks(tmp_path / "earlier.duckdb", 12, looks=[1, 2, 4])
    looks = {interim.trials: interim for interim in interims if interim.is_look}
    assert list(looks) == [12, 24] and interims[-1].trials == 30
    for interim, decision in ((looks[24], at_look), (interims[-1], latest)):
        assert decision.ratio.low is not None
        for drawn, told in (
            (interim.ratio, decision.ratio),
            (interim.rate_diff, decision.rate_diff),
        ):
            assert (drawn.value, drawn.low, drawn.high) == ends(told)


@pytest.mark.parametrize(("blocks", "looks"), [(18, []), (24, [48])])
def test_a_fixed_plan_is_provisional_until_its_end(tmp_path, blocks, looks):
    interims, _ = record_blocks(tmp_path / "t.duckdb", blocks)
    assert [interim.trials for interim in interims if interim.is_look] == looks
