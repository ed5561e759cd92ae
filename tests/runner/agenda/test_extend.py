"""Runs that grow, and runs that stop once they are decided."""

from types import SimpleNamespace

import pytest

import threeclocks
from tests.models.canned import canned, says
from tests.runner.trials import at, simulated
from threeclocks.analysis.decide import stopping

SLOTS = "SELECT arm, count(*), count(DISTINCT (task, repeat)) FROM trials WHERE counts GROUP BY ALL"
TOTALS = "SELECT status, planned_trials, trials FROM runs"
TRIAL_USD = 0.0003  # on `server`


@pytest.fixture
def server():
    with canned(says("openai-chat")) as running:
        yield running


def extend(lab, arms, *, plan=False, options=None, **keys):
    function = threeclocks.plan_experiment if plan else threeclocks.run_experiment
    arms = {name: simulated() if isinstance(arms, str) else arms[name] for name in arms}
    return function(lab.keys(arms, **keys), extend=True, db=lab.db, **(options or {}))


@pytest.mark.slow
def test_an_extension_pays_for_the_new_trials_alone(lab):
    task = lab.task()
    first = lab.run()
    plan = extend(lab, "a", repeats=3, plan=True)
    assert (plan.trials, plan.stored_trials, plan.extension) == (2, 1, 1)
    assert plan.forecast.cost_usd == pytest.approx(2 * first.cost_usd)

    # The new arm stands first in the file, and still does not become the base.
    added = extend(lab, "ba", options={"drift": 5})
    assert (added.run, [arm.arm for arm in added.arms]) == (first.run, ["a", "b"])
    assert [(late.arm, late.pairs_apart) for late in added.not_interleaved] == [("b", 1)]
    assert [(drift.arm, drift.trials) for drift in added.drift] == [("a", 1)]
    assert [(arm.trials, arm.first_output_s.n) for arm in added.arms] == [(1, 2), (1, 2)]
    assert lab.rows(TOTALS) == [("complete", 2, 2)]
    for result in (added, threeclocks.compare_arms("a", "b", db=lab.db)):
        assert any(line.startswith("b was not interleaved with a") for line in result.warnings)
        assert not any("resumed" in line for line in result.warnings)

    (task / "tests/check.sh").write_text("false")
    changed = extend(lab, "ab")
    assert (changed.trials, changed.accepted, changed.not_interleaved) == (2, 0, ())
    assert changed.conditions["extensions"] == 2
    assert changed.cost_usd == pytest.approx(5 * first.cost_usd, rel=0.05)
    assert [(row.arm, row.outcome, row.trials) for row in changed.set_aside] == [
        ("a", "task changed", 2),
        ("b", "task changed", 1),
    ]
    assert [arm.first_output_s.n for arm in changed.arms] == [2, 2]


@pytest.mark.slow
def test_an_arm_is_dropped_at_the_look_that_decides_it_even_across_a_stop(lab, server, monkeypatch):
    def decided_arms(conditions, trials, after_repeat):
        done = {(trial.arm, trial.repeat) for trial in trials}
        return {
            arm: SimpleNamespace(sentence=f"Keep a, not {arm}.")
            for arm, repeat in {"b": 1, "c": 2}.items()
            if repeat <= after_repeat and {(arm, repeat), ("a", repeat)} <= done
        }

    monkeypatch.setattr(stopping, "decided_arms", decided_arms)
    arms = {name: at(server) for name in "abc"}
    keys = lab.keys(arms, repeats=5, limits={"budget_usd": 3.5 * TRIAL_USD})
    threeclocks.run_experiment(keys, until_decided=True, db=lab.db)
    assert lab.rows(TOTALS) == [("incomplete", 11, 4)]

    keys = lab.keys(arms, repeats=5)
    threeclocks.run_experiment(keys, resume=True, db=lab.db)
    assert lab.rows(TOTALS) == [("complete", 5, 5)]
    assert sorted(lab.rows(SLOTS)) == [("a", 2, 2), ("b", 1, 1), ("c", 2, 2)]
    with pytest.raises(threeclocks.BadInput, match="--no-until-decided runs the ones"):
        extend(lab, arms, repeats=8)

    monkeypatch.setattr(stopping, "decided_arms", lambda *arguments: {})
    assert extend(lab, arms, repeats=9, plan=True).looks == (1, 2, 9)
    with pytest.raises(threeclocks.BadInput, match="is for the whole run"):
        extend(lab, arms, repeats=9, plan=True, limits={"budget_usd": 4 * TRIAL_USD})


@pytest.mark.slow
def test_a_clearly_slower_arm_is_decided_before_the_plan_is_spent(lab):
    for number in range(6):
        lab.task(name=f"t{number}")
    slow = simulated(simulate={"ttft": 1.5, "tokens_per_s": 5000})
    keys = lab.keys({"a": simulated(), "slow": slow}, repeats=6, concurrency=4)
    report = threeclocks.run_experiment(keys, until_decided=True, db=lab.db)
    assert (report.status, report.comparisons[0].decision.verdict) == ("complete", "keep")
    assert report.trials == report.planned_trials < 72


@pytest.mark.parametrize(
    ("arms", "keys", "options", "message"),
    [
        ("a", {}, {"until_decided": True}, "needs a base and a candidate"),
        ("ab", {"concurrency": [1, 2]}, {"until_decided": True}, "cannot decide a sweep"),
        ("ab", {}, {"drift": 3}, "Give --extend with it"),
        ("ab", {}, {"extend": True, "resume": True}, "cannot stand beside"),
    ],
)
def test_options_that_cannot_work_are_refused_in_the_plan(lab, arms, keys, options, message):
    experiment = lab.keys({name: simulated() for name in arms}, **keys)
    with pytest.raises(threeclocks.BadInput, match=message):
        threeclocks.plan_experiment(experiment, db=lab.db, **options)
