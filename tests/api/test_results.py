import pytest

from tests.store.recording import call, record_experiment, recording
from threeclocks.analysis.results import Distribution, Estimate
from threeclocks.api.report import get_report
from threeclocks.api.runs import list_runs
from threeclocks.api.show import get_trial
from threeclocks.errors import BadInput


def test_an_arms_figures_follow_from_its_trials(db):
    with recording(db) as run:
        run.start(["zeta", "alpha"])
        run.trial(arm="zeta", calls=[call(0.01, ok=False, cost_usd=0.0), call(1, 2), call(3, 4)])
        run.trial(arm="zeta", repeat=2, outcome="rejected", calls=[call(2, 3, 0.1)])
        run.trial(arm="zeta", repeat=3, outcome="error", calls=[call(99, 99, 5.0)], REASON="broke")
        run.trial(arm="alpha", outcome=None, calls=[call(99, 99, 7.0)])
        run.end()
    report = get_report(db=db)
    zeta, alpha = report.arms
    assert (zeta.trials, zeta.accepted, zeta.accepted_rate) == (2, 1, Estimate(0.5))
    assert zeta.first_output_s == Distribution(3, 2, None, 3)
    assert zeta.generation_s == Distribution(3, 3, None, 4)
    assert zeta.first_output_sum_s == Distribution(2, 3, None, 4)
    assert (zeta.task_s.p50, zeta.agent_s.p50, zeta.all_task_s.n) == (15.01, 10.51, 2)
    assert zeta.time_per_accepted_s.value == pytest.approx(15.01 + 9.75)
    assert zeta.cost_per_accepted_usd.value == pytest.approx(0.12)
    assert zeta.phases["retry"] == 0.005
    assert sum(zeta.phases.values()) == pytest.approx(zeta.mean_task_s)
    assert (alpha.trials, alpha.accepted_rate.value, alpha.phases["wait"]) == (0, None, None)
    assert [(trial.arm, trial.outcome, trial.cost_usd) for trial in report.set_aside] == [
        ("zeta", "error", 5.0),
        ("alpha", "unfinished", 7.0),
    ]
    assert report.cost_usd == pytest.approx(12.12)
    assert get_trial(report.look_at.trial_id, db=db).reason == "broke"


def test_unpriced_calls_make_a_lower_bound_with_no_interval(db):
    with recording(db) as run:
        run.start(["some", "none"])
        for task in "abcdef":
            run.trial(task, "some", calls=[call(cost_usd=None if task == "a" else 0.6)])
            run.trial(task, "none", calls=[call(cost_usd=None)])
    some, none = get_report(db=db).arms
    assert (some.cost_per_accepted_usd, some.unpriced_calls) == (Estimate(0.5), 1)
    assert (none.cost_per_accepted_usd, none.cost_usd) == (Estimate(), None)
    assert none.time_per_accepted_s.low is not None


def test_arms_are_compared_at_each_level_of_a_sweep(db):
    with recording(db) as run:
        run.start(["a", "b"], concurrency=[1, 4])
        for level in (1, 4):
            run.trial(arm="a", CONCURRENCY=level)
            run.trial(arm="b", CONCURRENCY=level, tests_s=4 + 6.25 * level)
    report = get_report(db=db)
    ratios = {
        comparison.concurrency: comparison.task_ratio.value for comparison in report.comparisons
    }
    assert ratios == pytest.approx({1: 2, 4: 5})
    assert report.answer[-1].startswith("At concurrency 4, undecided on b (m) ")


def test_only_an_incomplete_experiment_is_advised_to_resume(db):
    for run_id, conditions in (("experiment", {"identity": {}}), ("replay", {"replay_of": "x"})):
        with recording(db, run_id) as run:
            run.start(planned=2, **conditions)
            run.trial()
    stopped = (
        "The run is incomplete, with 1 of 2 trials done: it stopped, and no reason was recorded."
    )
    advice = "`threeclocks run --resume RUN` runs the rest."
    assert get_report("experiment", db=db).warnings == (f"{stopped} {advice}",)
    assert get_report("replay", db=db).warnings == (stopped,)


def test_a_run_is_running_then_incomplete_then_resumed_and_complete(db):
    def state():
        report = get_report(db=db)
        return report.status, report.trials, " ".join(report.warnings)

    with recording(db) as run:
        run.start(planned=2)
        run.journal.flush()
        assert state()[:2] == ("running", 0)
        run.trial()
        run.trial(repeat=2, outcome="interrupted")
        run.end("incomplete", "the budget was spent")
    assert state()[:2] == ("incomplete", 1)
    assert "1 of 2 trials done: the budget was spent." in state()[2]
    with recording(db, at_s=100) as run:
        run.start(planned=2)
        run.journal.flush()
        assert "still going" in state()[2]
        run.trial(repeat=2)
        run.end()
    assert state() == ("complete", 2, "")
    assert [run.cost_usd for run in list_runs(db=db)] == [pytest.approx(0.03)]


@pytest.mark.parametrize(
    ("trial", "words"),
    [
        ({"calls": [call(cost_usd=None)]}, "1 call had no price or only a partial one (base)"),
        ({"calls": [call(OUTPUT_TOKENS=None)]}, "no usage"),
        ({"calls": [call(ok=False)]}, "1 call failed"),
        ({"calls": [call(BURST=True)]}, "one burst"),
        ({"calls": [call(WAIT_HOLDS_DECODING=True)]}, "hidden thinking"),
        ({"calls": [call(RESPONSE_MODEL="m-mini")]}, "asked for m, but m-mini answered"),
        ({"outcome": "limit"}, "Limits cut 1 trial"),
        ({"task": "hard", "outcome": "rejected"}, "No arm passed 1 task: hard."),
        ({"LOOP_LAG_S": 0.3}, "stalled for up to 0.300 s"),
        ({"HOST_BUSY_SHARE": 0.97}, "97% busy"),
    ],
)
def test_each_reason_for_doubt_gets_its_own_warning(db, trial, words):
    with recording(db) as run:
        run.start()
        run.trial(repeat=2, calls=[call(RESPONSE_MODEL="m-20250101")], LOOP_LAG_S=0.001)
        run.trial(**trial)
        run.end()
    [warning] = get_report(db=db).warnings
    assert words in warning


def test_ids_may_be_shortened_and_a_wrong_one_names_the_nearest(db):
    record_experiment(db, "20270115-aaaa", tasks=1, at_s=100)
    record_experiment(db, "20270115-bbbb", tasks=1)
    assert get_report(db=db).run == "20270115-aaaa"
    trial_id = get_report("20270115-B", db=db).look_at.trial_id
    assert get_trial(trial_id[:9], db=db).run == "20270115-bbbb"
    with pytest.raises(BadInput, match="Several runs"):
        get_report("2027", db=db)
    with pytest.raises(BadInput, match="Did you mean '20270115-bbbb'"):
        get_report("20270116-bbbb", db=db)
    with pytest.raises(BadInput, match=f"Did you mean '{trial_id}'"):
        get_trial(f"z{trial_id[1:]}", db=db)
    with pytest.raises(BadInput, match="no trial"):
        get_trial("", db=db)


def test_a_trial_tells_its_story_in_order(db):
    with recording(db) as run:
        ended, killed = run.trial(outcome="rejected", held_s=2), run.trial(outcome=None)
    trial = get_trial(ended, db=db)
    kinds = [message.kind for message in trial.transcript]
    assert kinds == ["user", "text", "tool_call", "tool_result"]
    assert sum(trial.phases.values()) == trial.task_s == 6.25
    [chat] = [step for step in trial.waterfall if step.name == "chat m"]
    assert chat.segments == (("wait", 2.5, 3.5), ("generation", 3.5, 4.0))
    assert (trial.diff, trial.criteria[0].passed) == ("-old\n+Fix the bug.\n", False)

    trial = get_trial(killed, db=db)
    assert (trial.outcome, trial.task_s, trial.cost_usd) == (None, None, 0.01)
    assert [step.name for step in trial.waterfall] == ["setup", "chat m", "execute_tool bash"]
    assert "killed" in trial.warnings[0]
