import json
from dataclasses import replace

import pytest

import threeclocks
from tests.store.recording import call, recording
from threeclocks.analysis.forecast.design import Design
from threeclocks.analysis.forecast.summary import forecast
from threeclocks.store.database import reading
from threeclocks.store.queries import history

DESIGN = Design(
    tasks={f"t{n}": f"print-{n}" for n in range(6)},
    arms={"old": ("print-a", ("m",)), "new": ("print-b", ("m",))},
    repeats=10,
    concurrency=[4],
)


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """A trial of a takes 6.25 s and costs $0.01. One of b takes 3.25 s and costs $0.03."""
    db = tmp_path_factory.mktemp("forecast") / "t.duckdb"
    with recording(db) as run:
        run.start(["a", "b"])
        for n in range(6):
            for repeat in (1, 2):
                for arm, tests_s, cost in (("a", 4, 0.01), ("b", 1, 0.03)):
                    prints = json.dumps({"task": f"print-{n}", "arm": f"print-{arm}"})
                    calls = [call(cost_usd=cost)]
                    run.trial(
                        f"t{n}", arm, repeat, calls=calls, tests_s=tests_s, FINGERPRINTS=prints
                    )
        run.trial("t0", "a", 3, "interrupted", tests_s=999)
    with reading(db) as opened:
        return history.past(opened.connection)


def test_cost_and_length_follow_from_trials_with_the_same_fingerprints(past):
    planned = forecast(replace(DESIGN, budget_usd=1), past)
    assert (planned.cost_usd, planned.seconds) == pytest.approx((60 * 0.04, 60 * 9.5 / 4))
    assert [(arm.basis, arm.earlier_trials) for arm in planned.arms] == [("same set-up", 12)] * 2
    assert planned.spread_is_measured and planned.detectable_task_ratio == pytest.approx(1)
    assert "budget of $1 would stop it" in planned.sentences[-1]


@pytest.mark.parametrize(
    ("change", "basis", "cost_usd"),
    [
        ({"arms": {"x": ("other settings", ("m",))}}, "same models", 60 * 0.02),
        ({"arms": {"x": ("print-b", ("m",))}, "tasks": {"new": "?"}}, "other tasks", 10 * 0.03),
        ({"arms": {"x": ("?", ("m", "a sub-agent"))}}, None, None),
    ],
)
def test_a_looser_likeness_is_named_and_none_gives_no_figure(past, change, basis, cost_usd):
    planned = forecast(replace(DESIGN, **change), past)
    assert (planned.arms[0].basis, planned.cost_usd) == (basis, pytest.approx(cost_usd))
    assert ("unknown" in planned.sentences[0]) == (basis is None)


def test_unpriced_trials_give_a_length_and_no_cost(past):
    planned = forecast(DESIGN, [replace(earlier, costs_usd=[]) for earlier in past])
    assert planned.cost_usd is None and planned.seconds


def sized(tasks, repeats, **changes):
    names = {f"t{n}": "?" for n in range(tasks)}
    return forecast(replace(DESIGN, tasks=names, repeats=repeats, **changes), [])


def test_only_for_other_tasks_do_tasks_buy_more_than_repeats():
    wide, deep = sized(30, 2), sized(6, 10)
    assert deep.detectable_on_tasks_like_these < wide.detectable_on_tasks_like_these / 2
    assert wide.detectable_rate_diff < deep.detectable_rate_diff
    assert deep.detectable_on_these_tasks == pytest.approx(wide.detectable_on_these_tasks, abs=0.01)
    tiny = sized(2, 2)
    assert (tiny.detectable_on_these_tasks, tiny.detectable_task_ratio) == (None, None)


def test_the_guard_is_said_to_need_about_thirty_tasks():
    assert "rule out a loss of 10 points" in sized(12, 3).sentences[1]
    assert "rule out" not in " ".join(sized(30, 3).sentences)
    assert "rule out" not in " ".join(sized(12, 3, extensions=1).sentences)


def test_until_decided_has_a_likely_and_a_greatest_cost(past):
    planned = forecast(replace(DESIGN, looks=(1, 2, 3, 4, 6, 9, 10)), past)
    assert planned.cost_usd == pytest.approx(2.4)
    assert 12 <= planned.likely_trials < 120
    assert planned.likely_cost_usd == pytest.approx(0.02 * planned.likely_trials)
    assert "it runs all 120 (about $2.40)" in " ".join(planned.sentences)
    assert forecast(DESIGN, past).likely_trials is None


def test_a_plan_that_is_too_small_to_stop_early_promises_no_decision():
    text = " ".join(sized(2, 3, looks=(1, 2, 3)).sentences)
    assert "likely to run all 12 trials, and may end undecided" in text
    assert "likely to be decided" not in text
    assert "once, at the end, so it runs all 12" in " ".join(sized(2, 3, looks=(3,)).sentences)


def test_a_run_that_goes_on_is_forecast_for_its_new_trials_alone(past):
    design = replace(DESIGN, new_trials={"new": {"t0": 4}}, budget_usd=1, spent_usd=0.9)
    planned = forecast(design, past)
    assert (planned.cost_usd, planned.seconds) == pytest.approx((0.12, 3.25))
    assert "would stop it" in planned.sentences[-1]


def test_a_dry_run_forecasts_the_run_before_it_and_makes_no_database(tmp_path):
    arm = {
        "model": "simulated/x",
        "simulate": {"ttft": 0, "tokens_per_s": 100_000},
        "price": {"input": 1, "output": 5},
    }
    experiment = {"tasks": ["document/backup-policy"], "sandbox": "local", "arms": {"a": arm}}
    db = tmp_path / "traces" / "t.duckdb"
    assert threeclocks.plan_experiment(experiment, db=db).to_dict()["forecast"]["cost_usd"] is None
    assert not list(tmp_path.iterdir())
    report = threeclocks.run_experiment(experiment, db=db)
    planned = threeclocks.plan_experiment(experiment | {"repeats": 3}, db=db).forecast
    assert (planned.arms[0].basis, planned.cost_usd) == (
        "same set-up",
        pytest.approx(3 * report.cost_usd),
    )


def test_an_extension_has_one_price_in_the_report_and_the_dry_run_whatever_ran_before(tmp_path):
    arm = {
        "model": "simulated/x",
        "simulate": {"ttft": 0, "tokens_per_s": 100_000},
        "price": {"input": 1, "output": 5},
    }
    experiment = {
        "tasks": ["document/backup-policy", "document/checkout-incident"],
        "sandbox": "local",
        "repeats": 1,
        "arms": {"a": arm, "b": arm | {"model": "simulated/y"}},
    }
    db = tmp_path / "traces" / "t.duckdb"
    threeclocks.run_experiment(experiment | {"limits": {"turns": 1}}, db=db)
    step = threeclocks.run_experiment(experiment, db=db).next_step
    longer = experiment | {"repeats": int(step.command[-1])}
    plan = threeclocks.plan_experiment(longer, extend=True, db=db)
    assert (plan.trials, plan.forecast.cost_usd) == (step.trials, pytest.approx(step.cost_usd))
    assert plan.forecast.sentences[-1].endswith("That is from 4 trials of this run.")
    afresh = threeclocks.plan_experiment(longer, db=db).forecast
    assert "from 4 earlier trials, in 1 run, of the same arms" in afresh.sentences[-1]


def test_a_run_that_goes_on_is_priced_by_its_own_trials_before_those_of_other_runs(past):
    own = [replace(earlier, run_id="own", arm="old", costs_usd=[1, 1]) for earlier in past[:6]]
    planned = forecast(DESIGN, [*past, *own], own)
    assert [arm.cost_usd for arm in planned.arms] == pytest.approx([60, 60 * 0.03])
    assert "in 2 runs" in planned.sentences[-1]
    with_judge = forecast(replace(DESIGN, has_judge=True), past)
    assert with_judge.sentences[-1] == "That leaves out what the judge costs."


def test_an_arm_that_runs_alone_fills_no_more_slots_than_it_has_trials():
    earlier = [
        history.Past("r", arm, "t", "print", arm, None, 5, 5, 500, [], 4.6, 0, ("m",))
        for arm in ("a", "b")
    ]
    arms = {"a": ("a", ("m",)), "b": ("b", ("m",))}
    design = Design(tasks={"t": "print"}, arms=arms, repeats=5, concurrency=[10])
    assert forecast(design, earlier).seconds == 100
    assert forecast(replace(design, interleaved=False), earlier).seconds == 200


def test_an_external_agents_trials_are_no_basis_for_our_agent_with_the_same_model(tmp_path):
    db = tmp_path / "t.duckdb"
    with recording(db) as run:
        arms = [{"name": "theirs", "model": "m", "agent": {"name": "codex"}}]
        run.leaf(None, "run", CONDITIONS=json.dumps({"arms": arms}))
        run.trial("t0", "theirs")
    with reading(db) as opened:
        earlier = history.past(opened.connection)
    arms = {"ours": ("a", ("m",)), "codex": ("b", ("m", "agent codex"))}
    bases = [arm.basis for arm in forecast(replace(DESIGN, arms=arms), earlier).arms]
    assert bases == [None, "other tasks"]
