from collections import Counter

import numpy as np
import pytest

from tests.analysis.records import trial
from threeclocks.analysis.compare.pairs import compare


def grid(tasks, repeats, factor=1.0, **settings):
    return [
        trial(task, repeat, factor * (10 + task), **settings)
        for task in range(tasks)
        for repeat in range(repeats)
    ]


@pytest.mark.parametrize(
    ("tasks", "repeats", "scope"),
    [(5, 1, "tasks like these"), (2, 3, "these tasks only"), (1, 5, None)],
)
def test_the_sample_decides_what_a_verdict_is_about(tasks, repeats, scope):
    found = compare("a", grid(tasks, repeats), "b", grid(tasks, repeats, 0.5, cost_usd=2.0))
    assert (found.scope, found.pairs) == (scope, tasks * repeats)
    assert found.task_ratio.value == pytest.approx(0.5)
    verdicts = found.task_ratio.verdict, found.cost_per_accepted_ratio.verdict
    assert verdicts == (("better", "worse") if scope else ("undecided", "undecided"))
    assert found.on_these_tasks.cost_per_accepted_ratio.verdict == verdicts[1]


def test_an_arm_that_gives_up_early_gains_nothing_by_it():
    quitter = [trial(n, 0, 10, "accepted") for n in range(4)]
    quitter += [trial(n, 0, 5, "rejected") for n in range(4, 12)]
    found = compare("a", [trial(n, 0) for n in range(12)], "b", quitter)
    assert (found.task_ratio.value, found.accepted_pairs) == (1, 4)
    assert found.time_per_accepted_ratio.value == pytest.approx(2)
    assert found.accepted_rate_diff.value == pytest.approx(-2 / 3)
    assert found.decision.verdict == "keep"


def test_a_slot_that_was_run_again_counts_once_and_an_unpaired_one_not_at_all():
    base = [trial(0, task_s=1, outcome="interrupted"), trial(0), trial(1)]
    found = compare("a", base, "b", [trial(0), trial(1, outcome="error")])
    assert (found.pairs, found.task_ratio.value) == (1, 1)
    assert "leaves out 1 trial of tasks" in found.warnings[0]


def test_what_cannot_be_known_is_null_and_said_in_words():
    unpriced = compare("a", grid(5, 1), "b", [*grid(4, 1), trial(4, 0, cost_usd=None)])
    assert unpriced.cost_per_accepted_ratio.value is None
    assert "no price" in unpriced.warnings[-1]
    hopeless = compare("a", grid(5, 1), "b", grid(5, 1, outcome="rejected"))
    assert (hopeless.task_ratio.value, hopeless.time_per_accepted_ratio.value) == (None, None)
    assert "0% accepted against 100%" in hopeless.decision.sentence
    assert "cannot be compared" in compare("a", grid(5, 1), "b", []).decision.sentence


@pytest.mark.parametrize("tasks", [3, 5, 12])
def test_identical_arms_are_seldom_called_different(tasks):
    random, experiments, alarms = np.random.default_rng(tasks), 300, Counter()

    def arm(sizes, chances):
        return [
            trial(
                task,
                repeat,
                time := sizes[task] * random.lognormal(0, 0.4),
                "accepted" if random.random() < chances[task] else "rejected",
                cost_usd=time / 100,
            )
            for task in range(tasks)
            for repeat in range(3)
        ]

    for _ in range(experiments):
        suite = random.lognormal(3, 1, tasks), random.beta(4, 1.5, tasks)
        for name, figure in compare("a", arm(*suite), "b", arm(*suite)).to_dict().items():
            if isinstance(figure, dict) and "low" in figure:
                alarms[name] += figure["verdict"] in ("better", "worse")
    assert len(alarms) == 6
    assert 0.02 < max(alarms.values()) / experiments < 0.08, alarms


def test_repeats_of_a_few_tasks_do_not_show_that_two_rates_are_the_same():
    assert compare("a", grid(5, 40), "b", grid(5, 40)).accepted_rate_diff.verdict == "undecided"
    advised = 5 + compare("a", grid(5, 1), "b", grid(5, 1)).more_tasks["accepted_rate_diff"]
    verdicts = [
        compare("a", grid(tasks, 1), "b", grid(tasks, 1)).accepted_rate_diff.verdict
        for tasks in (advised - 1, advised)
    ]
    assert verdicts == ["undecided", "same"]


def test_repeats_are_advised_only_where_the_noise_is_between_repeats():
    def candidate(factor, swings):
        return [
            trial(task, repeat, (10 + task) * factor * (1.5 if swings(task, repeat) else 1 / 1.5))
            for task in range(8)
            for repeat in range(4)
        ]

    by_task = compare("a", grid(8, 4), "b", candidate(0.9, lambda task, _: task % 2))
    assert by_task.more_tasks["task_ratio"] > 100 and by_task.more_repeats["task_ratio"] is None
    noisy = compare(
        "a", grid(8, 4), "b", candidate(0.85, lambda task, repeat: repeat <= 2 * (task % 2))
    )
    assert noisy.more_tasks["task_ratio"] == 9 and 4 <= noisy.more_repeats["task_ratio"] <= 30


def test_an_arm_that_costs_nothing_is_cheaper_and_nothing_is_divided_by_it():
    free, paid = grid(5, 1, cost_usd=0.0), grid(5, 1)
    assert compare("a", paid, "b", free).cost_per_accepted_ratio.verdict == "better"
    assert compare("a", free, "b", paid).cost_per_accepted_ratio.value is None
