import itertools
from collections import Counter
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tests.runner.trials import simulated
from threeclocks.runner.schedule import schedule
from threeclocks.spec.experiment import load

BASE = load({"tasks": "tag:smoke", "arms": {name: simulated() for name in "abc"}})


def order(**keys):
    rounds = schedule(replace(BASE, **keys))
    return [[(s.task.name, s.repeat, s.concurrency, s.arm.name) for s in r.trials] for r in rounds]


@given(st.integers(), st.integers(1, 9), st.sets(st.integers(1, 20), min_size=1, max_size=3))
def test_every_trial_is_scheduled_once(seed, repeats, levels):
    slots = itertools.chain(*order(seed=seed, repeats=repeats, concurrency=tuple(levels)))
    tasks = [task.name for task in BASE.tasks]
    assert Counter(slots) == Counter(itertools.product(tasks, range(1, repeats + 1), levels, "abc"))


def test_a_blocks_arms_run_side_by_side_in_a_seeded_order():
    (slots,) = order(repeats=4)
    blocks = [slots[at : at + 3] for at in range(0, len(slots), 3)]
    assert all(len({slot[:3] for slot in block}) == 1 for block in blocks)
    assert {block[0][3] for block in blocks} == set("abc")
    assert order(repeats=4) == [slots] != order(repeats=4, seed=2)


def test_where_load_is_measured_arms_run_alone_in_alternating_rounds():
    rounds = [each for each in order(repeats=4, concurrency=(1, 2)) if each[0][2] == 2]
    arms = ["".join({slot[3] for slot in each}) for each in rounds]
    assert sorted(arms[:3]) == list("abc") and arms[3:] == arms[2::-1]
