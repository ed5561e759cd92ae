from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.records import trial
from threeclocks.analysis.compare.pairs import compare
from threeclocks.analysis.decide.terms import ArmTerms, Terms
from threeclocks.report.document import Answer
from threeclocks.spans.conditions import DecisionRule


def grid(tasks, repeats, factor=1.0, fails=(), first=1, **settings):
    """Repeats differ by a few percent, and the tasks in `fails` are never accepted."""
    return [
        trial(
            task,
            repeat,
            factor * (100 + 10 * task) * (1 + repeat % 3 / 50),
            "rejected" if task in fails else "accepted",
            **settings,
        )
        for task in range(tasks)
        for repeat in range(first, first + repeats)
    ]


def decided(base, candidate, planned=(), limit_s=None, **rule):
    terms = Terms(
        DecisionRule(**rule),
        base=ArmTerms("big", planned, limit_s),
        candidate=ArmTerms("small", planned, limit_s),
    )
    return compare("a", base, "b", candidate, terms).decision


def claim(decision):
    return Answer([decision.sentence]).claims[0][0]


def test_an_arm_that_is_quick_where_it_passes_and_times_out_elsewhere_is_not_called_faster():
    timing_out = [
        replace(row, task_s=1800) if not row.accepted else row
        for row in grid(10, 3, 0.7, fails=(0, 1))
    ]
    comparison = compare("a", grid(10, 3), "b", timing_out)
    assert comparison.task_ratio.verdict == "better" and comparison.tasks_both_passed == 8
    assert comparison.on_these_tasks.time_per_accepted_ratio.value > 3
    assert claim(comparison.decision) == (
        "Keep a, since b is slower per accepted task on these tasks:"
    )


def test_a_swap_names_the_models_and_its_price():
    decision = decided(grid(12, 3), grid(12, 3, 0.5, cost_usd=2.0))
    assert decision.sentence == (
        "Swap a (big) for b (small), which is faster per accepted task on these tasks, but it "
        "costs 2.00× as much: 0.50× the time per accepted task (0.46 to 0.54), 2.00× the cost "
        "(1.84 to 2.17), 100% accepted against 100% (-8 to +8 points). On other tasks like them "
        "the answer is undecided, with 0.50× the time (0.39 to 0.64), since it may fail up to 22 "
        "points more often."
    )


def test_a_loss_that_is_not_ruled_out_is_in_the_claim():
    base, candidate = grid(5, 3), grid(5, 3, 0.5)
    decision = decided(base, candidate)
    assert (decision.verdict, decision.more_repeats) == ("undecided", 5)  # 1 − 0.025^(1/40) < 10%
    reason, merit = claim(decision).split(", though ")
    assert reason.startswith("Undecided, since ")
    assert "may fail up to 18 points more often than" in reason
    assert merit == "it is faster per accepted task:"
    assert decided(base, candidate, rate_loss=0.2).verdict == "swap"


@pytest.mark.parametrize(
    ("candidate", "rule", "verdict", "reason"),
    [
        (grid(30, 3, 0.5), {}, "swap", "better"),
        (grid(30, 3, 0.5, cost_usd=2.0), {"goal": "cost"}, "keep", "worse"),
        (grid(30, 3), {}, "keep", "same"),
        (grid(30, 3, 0.2, fails=range(6)), {}, "keep", "fails-more"),
        (grid(30, 3, 0.2, fails=range(6)), {"rate_loss": 0.3}, "swap", "better"),
        (grid(30, 3, fails=range(30)), {}, "keep", "worse"),
        (grid(12, 3, 0.5), {"scope": "tasks-like-these"}, "undecided", "rate-in-doubt"),
        (grid(4, 9, 0.5), {"scope": "tasks-like-these"}, "undecided", "too-few"),
        (grid(2, 1, 0.5), {}, "undecided", "too-few"),
        (grid(12, 3, 0.95), {}, "undecided", "too-close"),
        ([trial("other")], {}, "undecided", "no-common-task"),
        (grid(30, 3, cost_usd=0.0), {"goal": "cost"}, "swap", "better"),
    ],
)
def test_the_rule(candidate, rule, verdict, reason):
    decision = decided(grid(30, 3), candidate, **rule)
    assert (decision.verdict, decision.reason) == (verdict, reason)


def test_what_is_faster_and_fails_too_often_is_kept_out_in_one_clause():
    assert claim(decided(grid(30, 3), grid(30, 3, 0.2, fails=range(6)))) == (
        "Keep a (big), since b (small) fails 20 points more often on these tasks, though it is "
        "faster:"
    )


def test_a_base_that_passes_nothing_is_swapped_and_two_such_arms_are_undecided():
    hopeless = grid(12, 3, fails=range(12))
    decision = decided(hopeless, grid(12, 3))
    assert (decision.verdict, decision.ratio.value, decision.ratio.low) == ("swap", None, None)
    assert decided(hopeless, hopeless).sentence.endswith("neither got anything accepted.")


def test_an_arm_with_nothing_accepted_is_said_to_have_none_and_gets_no_flattering_bound():
    hopeless = grid(12, 3, 0.1, fails=range(12))
    assert decided(grid(12, 3), hopeless).sentence == (
        "Keep a (big), since b (small) got nothing accepted on these tasks: 0% accepted against "
        "100% (-100 to -92 points). On other tasks like them the answer is to keep too."
    )
    assert "though a (big) got nothing accepted" in claim(decided(hopeless, grid(12, 3)))
    assert "since a (big) got nothing accepted" in claim(decided(hopeless, grid(12, 3, 0.1)))


def test_the_claim_says_when_it_is_about_only_some_of_the_tasks():
    assert claim(decided(grid(24, 3), grid(12, 3, 0.5))).endswith("on the 12 tasks that both ran:")


def test_every_trial_counts_whatever_its_repeat_number_and_each_task_weighs_the_same():
    comparison = compare("a", grid(12, 3), "b", grid(12, 6, 0.5, first=10) + grid(1, 3, 0.5))
    assert (comparison.pairs, comparison.decision.verdict) == (36, "swap")
    assert comparison.time_per_accepted_ratio.value == pytest.approx(0.5)
    assert comparison.task_ratio.value == pytest.approx(0.5)


def test_an_exact_price_is_told_closely_on_these_tasks_and_never_with_certainty():
    def alike(cost_usd):
        return [trial(task, repeat, cost_usd=cost_usd) for task in range(5) for repeat in (1, 2)]

    comparison = compare("a", alike(1.0), "b", alike(2.0))
    cost = comparison.on_these_tasks.cost_per_accepted_ratio
    # Ten acceptances in ten leave room for a rate of 74%, by the rule of three.
    assert (cost.low, cost.value, cost.high) == pytest.approx((2 * 0.05**0.1, 2, 2 / 0.05**0.1))
    assert comparison.on_these_tasks.task_ratio.verdict == "undecided"
    assert "every repeat of a task took the same time" in comparison.warnings[0]


def test_with_one_repeat_the_spread_between_tasks_stands_in():
    candidate = [replace(row, task_s=row.task_s * 2 ** (int(row.task) % 3)) for row in grid(9, 1)]
    comparison = compare("a", grid(9, 1), "b", candidate)
    assert comparison.on_these_tasks.time_per_accepted_ratio == comparison.time_per_accepted_ratio
    assert comparison.warnings[0].startswith("With one repeat")


def test_the_interval_on_these_tasks_is_the_delta_method_written_out():
    random = np.random.default_rng(1)
    seconds, accepted = random.lognormal(4, 0.6, (2, 40, 5)), random.random((2, 40, 5)) < 0.6
    arms = [
        [
            trial(task, repeat, seconds[arm, task, repeat], outcome)
            for (task, repeat), outcome in np.ndenumerate(
                np.where(accepted[arm], "accepted", "limit")
            )
        ]
        for arm in (0, 1)
    ]
    totals = seconds.sum(axis=(1, 2), keepdims=True), accepted.sum(axis=(1, 2), keepdims=True)
    influence = seconds / totals[0] - accepted / totals[1]
    error = np.sqrt(5 * influence.var(axis=2, ddof=1).sum())
    ratio = compare("a", arms[0], "b", arms[1]).on_these_tasks.time_per_accepted_ratio
    per_accepted = (totals[0] / totals[1]).ravel()
    assert ratio.value == pytest.approx(per_accepted[1] / per_accepted[0])
    assert np.log(ratio.high / ratio.value) == pytest.approx(1.97 * error, rel=0.002)


PLAN = [(str(task), repeat, 1) for task in range(30) for repeat in (1, 2, 3)]


@pytest.mark.parametrize(
    ("limit_s", "goal", "verdict"),
    [(400, "time", "swap"), (36_000, "time", "undecided"), (400, "cost", "undecided")],
)
def test_missing_trials_are_taken_at_their_worst(limit_s, goal, verdict):
    candidate = grid(30, 3, 0.3, cost_usd=0.1)[:-1]
    decision = decided(grid(30, 3), candidate, PLAN, limit_s, goal=goal)
    assert (decision.verdict, decision.missing_trials) == (verdict, 1)
    assert "1 missing trial" in decision.sentence


def test_a_task_that_has_no_trial_yet_may_overturn_a_decision_too():
    assert decided(grid(15, 3), grid(15, 3, 0.5)).verdict == "swap"
    assert decided(grid(15, 3), grid(15, 3, 0.5), PLAN, 400).reason == "missing-trials"


@pytest.mark.parametrize(
    ("unpriced_arm", "has_bound", "verdict"),
    [("a", False, "swap"), ("b", True, "swap"), ("b", False, "undecided")],
)
def test_an_unpriced_call_leaves_a_bound(unpriced_arm, has_bound, verdict):
    arms = {"a": grid(12, 3), "b": grid(12, 3, cost_usd=0.2)}
    arms[unpriced_arm][0] = replace(
        arms[unpriced_arm][0], unpriced_calls=1, has_cost_bound=has_bound
    )
    decision = decided(arms["a"], arms["b"], goal="cost")
    assert (decision.verdict, decision.ratio.value) == (verdict, None)


def test_an_arm_with_an_untimed_trial_can_be_slower_and_never_faster():
    def with_untimed(factor):
        first, *rest = grid(12, 3, factor)
        return [replace(first, task_s=0, agent_s=0, untimed=True), *rest]

    assert decided(grid(12, 3), with_untimed(3)).verdict == "keep"
    assert decided(grid(12, 3), with_untimed(0.1)).reason == "unknown-figure"


def test_the_figure_without_the_tests_is_given_where_they_take_long():
    def with_tests(rows, tests_s):
        return [replace(row, task_s=row.task_s + tests_s) for row in rows]

    slow = decided(with_tests(grid(12, 3), 200), with_tests(grid(12, 3, 0.5), 200))
    assert slow.ratio.value > 0.75 and slow.ratio_without_checks.value == pytest.approx(0.5)
    assert "Without set-up and acceptance tests" in slow.sentence
    quick = decided(with_tests(grid(12, 3), 2), with_tests(grid(12, 3, 0.5), 2))
    assert quick.ratio_without_checks is None


ROWS = st.lists(
    st.builds(
        trial,
        st.integers(0, 6),
        st.integers(1, 3),
        st.sampled_from([0.0, 0.001, 5.0, 7.0, 1e6]),
        st.sampled_from(["accepted", "accepted", "rejected", "error"]),
        st.sampled_from([None, 0.0, 0.5, 0.5]),
    ),
    max_size=25,
)


@given(ROWS, ROWS, st.sampled_from(["time", "cost"]))
def test_any_trials_give_ordered_intervals_and_never_a_swap_both_ways(base, candidate, goal):
    there, back = decided(base, candidate, goal=goal), decided(candidate, base, goal=goal)
    assert {there.verdict, back.verdict} != {"swap"}
    for figure in (there.ratio, there.rate_diff, there.other_scope_ratio):
        ends = [end for end in (figure.low, figure.value, figure.high) if end is not None]
        assert ends == sorted(ends)
