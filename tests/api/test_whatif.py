import json

import pytest
from rich.cells import cell_len

import threeclocks
from tests.cli.test_reading import FORMATS, HOSTILE
from tests.runner.trials import simulated
from tests.store.recording import call, record_experiment, recording
from threeclocks import BadInput
from threeclocks.analysis.whatif.speed_curve import speed_curves
from threeclocks.store.database import reading
from threeclocks.store.queries import trees

pytestmark = pytest.mark.slow


def record(db, *calls, arms=("base",), **keys):
    """Of 12 s wait, 8 s generation and 40 s tests, unless `calls` says otherwise."""
    calls = calls or [call(12, 8, 0.10, OUTPUT_TOKENS=801, OUTPUT_TOKENS_PER_S=100)]
    with recording(db) as run:
        run.start(arms, limits={"seconds": 100})
        for arm in arms:
            run.trial(arm=arm, calls=calls, setup_s=0, tool_s=0, tests_s=40, **keys)
        run.end()
    return db


def said(result):
    return " ".join((*result.answer, *result.warnings))


def test_four_times_the_generation_takes_sixty_seconds_to_fifty_four(db, cli):
    printed = cli("whatif", "--faster", "generation=4", "--db", record(db), "--format", "json")
    (arm,) = (prediction := json.loads(printed.out))["arms"]
    assert (arm["arm"], arm["measured_task_s"], arm["predicted_task_s"]) == ("base", 60, 54)
    assert arm["predicted_phases"]["generation"] == 2 and arm["predicted_low_s"] is None
    assert "same replies and the same verdicts" in prediction["assumes"]


@pytest.mark.parametrize(
    ("change", "task_s"),
    [
        ({}, 60),
        ({"faster": {" Tests ": "2x", "wait": 3}}, 32),
        ({"tokens_per_s": 400}, 54),
        ({"ttft": 0}, 48),
        ({"tokens_per_s": 400, "faster": {"generation": 2}}, 53),
        ({"review_seconds": 90}, 150),
        ({"profile": "Groq/gpt-oss-120B"}, 40 + 0.17 + 800 / 467),
        ({"profile": "groq/gpt-oss-120b", "ttft": 1}, 41 + 800 / 467),
    ],
)
def test_each_change_gives_its_time(db, change, task_s):
    (arm,) = threeclocks.whatif(db=record(db), **change).arms
    assert arm.predicted_task_s == pytest.approx(task_s)
    assert sum(arm.predicted_phases.values()) + (arm.review_s or 0) == pytest.approx(task_s)


def test_with_no_change_each_arm_is_as_in_the_report_however_it_is_batched(db, monkeypatch):
    monkeypatch.setattr(trees, "_TRIALS_AT_ONCE", 7)
    record_experiment(db)
    report, predicted = threeclocks.get_report(db=db), threeclocks.whatif(db=db)
    assert [(a.arm, a.trials, a.mean_task_s) for a in report.arms] == [
        (a.arm, a.trials, a.predicted_task_s) for a in predicted.arms
    ]
    ratio = threeclocks.whatif(db=db, faster={"tests": 2}).arms[0].task_ratio
    assert 0.5 < ratio.low < ratio.value < ratio.high < 1


def test_the_interval_never_has_faster_tests_take_longer_or_slower_tests_less(db):
    with recording(db) as run:
        run.start()
        for task, tests_s in enumerate([30, 0, 0, 0, 0, 0]):
            run.trial(f"code/t{task}", tests_s=tests_s)
        run.end()
    faster, slower = (
        threeclocks.whatif(db=db, faster={"tests": factor}).arms[0].task_ratio
        for factor in (2, 0.5)
    )
    assert faster.low < faster.value < faster.high == 1
    assert 1 == slower.low < slower.value < slower.high


def test_a_fast_mode_is_shown_as_dollars_for_each_minute_saved(db):
    record(db, arms=("base", "other"))
    prediction = threeclocks.whatif(db=db, faster={"generation": 2.5}, price_factor=6, arm="other")
    base, other = prediction.arms
    assert (base.predicted_task_s, base.predicted_cost_usd, base.changed) == (60, 0.1, False)
    assert other.predicted_cost_usd == pytest.approx(0.6)
    assert other.usd_per_minute_saved == pytest.approx(0.5 / 4.8 * 60)
    assert "$6.25 for each minute saved" in prediction.answer[0]


def test_a_batch_costs_half_and_its_time_is_unknown(db):
    prediction = threeclocks.whatif(db=record(db), profile="batch")
    (arm,) = prediction.arms
    assert (arm.predicted_cost_usd, arm.predicted_task_s) == (0.05, None)
    assert arm.usd_per_minute_saved is None and "time is unknown" in prediction.answer[0]


def test_hardware_by_the_hour_follows_the_time_but_not_a_persons(db):
    record(db, call(12, 8, None, HOURLY=True), HARDWARE_USD=0.6)
    (arm,) = threeclocks.whatif(db=db, faster={"generation": 4}, review_seconds=30).arms
    assert arm.predicted_cost_usd == pytest.approx(0.54)
    (arm,) = threeclocks.whatif(db=db, faster={"generation": 4}, price_factor=2).arms
    assert arm.predicted_cost_usd == pytest.approx(1.08)
    assert threeclocks.whatif(db=db, profile="batch").arms[0].predicted_cost_usd is None


def test_what_is_unknown_is_said_and_left_as_recorded(db):
    record(db, call(12, 8, None, OUTPUT_TOKENS=None))
    prediction = threeclocks.whatif(db=db, profile="baseten/gpt-oss-120b", price_factor=2)
    (arm,) = prediction.arms
    assert arm.predicted_task_s == 60
    assert arm.measured_cost_usd is arm.predicted_cost_usd is arm.usd_per_minute_saved is None
    for words in ("third-party", "first token is unknown", "no token count", "cost is unknown"):
        assert words in said(prediction)


def test_a_wait_that_holds_decoding_gives_a_range(db):
    record(db, call(12, 8, WAIT_HOLDS_DECODING=True, OUTPUT_TOKENS=1801, OUTPUT_TOKENS_PER_S=100))
    prediction = threeclocks.whatif(db=db, tokens_per_s=1000)
    (arm,) = prediction.arms
    ends = (arm.predicted_low_s, arm.predicted_task_s, arm.predicted_high_s)
    assert ends == pytest.approx((41.8, 43.8, 52.8))
    assert "(41.8 to 52.8 s)" in prediction.answer[0]


def test_a_change_that_finds_nothing_or_meets_the_time_limit_says_so(db):
    prediction = threeclocks.whatif(db=record(db), faster={"tools.build": 2, "tests": 0.1})
    assert "No time was recorded as tools.build." in prediction.warnings
    assert "1 trial would now be ended by the time limit." in prediction.warnings


def test_a_trace_with_no_task_or_verdict_is_predicted_and_a_broken_trial_is_not(db):
    with recording(db) as run:
        with run.span(None, "trial") as trial, run.span(trial, "chat m", OUTPUT_TOKENS=11) as chat:
            run.leaf(chat, "wait", 1)
            run.leaf(chat, "generation", 4)
        run.trial(outcome="error")
    (arm,) = threeclocks.whatif(db=db, tokens_per_s=10).arms
    assert (arm.trials, arm.accepted, arm.measured_task_s, arm.predicted_task_s) == (1, None, 5, 2)
    with pytest.raises(BadInput, match="is no experiment"):
        threeclocks.replay(db=db)


def test_the_curve_is_whatifs_own_and_ends_at_the_floor(db):
    with reading(record(db)) as opened:
        run = trees.source_run(opened.connection, None)
        trials = trees.trials(opened.connection, run.run_id)
        (curve,) = speed_curves(run, trials, [100, 400, (400, 2)])
    assert [point.task_s for point in curve.points] == pytest.approx([60, 54, 44])
    assert (curve.measured_tokens_per_s, curve.floor.task_s, curve.without_model_s) == (100, 52, 40)


def test_users_add_profiles_in_a_file(db, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[profiles.ours]\ntokens_per_s = "800"\nttft = 1\nprice_factor = 2\n')
    (arm,) = threeclocks.whatif(db=record(db), profile="ours", profiles=file).arms
    assert (arm.predicted_task_s, arm.predicted_cost_usd) == (42, 0.2)
    assert len(threeclocks.list_profiles(file)) == 11 + 1 + 1
    file.write_text("[profiles.ours]\ntokens_per_sec = 800\n")
    with pytest.raises(BadInput, match=r"mine.toml: profiles.ours.tokens_per_sec.*'tokens_per_s'"):
        threeclocks.list_profiles(file)


def test_a_stored_probe_is_a_profile(db):
    record(db)
    with pytest.raises(BadInput, match="holds no probe"):
        threeclocks.whatif(db=db, profile="probe")
    arms = {name: simulated(simulate={"ttft": 0.05, "tokens_per_s": 1000}) for name in "ab"}
    probe = threeclocks.run_probe({"arms": arms}, input="1k", concurrency=1, samples=1, db=db)
    with pytest.raises(BadInput, match="probe:a or probe:b"):
        threeclocks.whatif(db=db, profile="probe")
    prediction, b = threeclocks.whatif(db=db, profile=f"probe@{probe.run}:b"), probe.arms[1]
    assert prediction.change.tokens_per_s == b.output_tokens_per_s.p50
    assert prediction.change.ttft_s == b.ttft_s.p50
    assert prediction.run == "run-1" and "simulated model" in said(prediction)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--faster generaton=4", "Did you mean 'generation'?"),
        ("--faster tools.tests=4", "Did you mean 'tools.test'?"),
        ("--faster generation", "PHASE=FACTOR"),
        ("--faster wait=2 --faster wait=3", "twice"),
        *(
            (f"--faster wait={factor}", "a number above 0")
            for factor in ("0", "-1", "nan", "inf", "quick")
        ),
        ("--tokens-per-s 0", "--tokens-per-s"),
        ("--ttft -1", "--ttft"),
        ("--price-factor nan", "--price-factor"),
        ("--profile cerebas/gpt-oss-120b", "Did you mean 'cerebras/gpt-oss-120b'?"),
        ("--profile batch --ttft 1", "time is unknown"),
        ("--profile x --profiles nowhere.toml", "cannot be read"),
        ("--arm bse", "Did you mean 'base'?"),
        ("--agent man", "Did you mean 'main'?"),
        ("run-2", "Did you mean 'run-1'?"),
    ],
)
def test_bad_input_names_the_fix(db, cli, arguments, words):
    assert words in cli("whatif", *arguments.split(), "--db", record(db), status=2).err


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_states_the_assumption_and_keeps_names_as_text(db, cli, format):
    record(db, arms=("base", HOSTILE))
    change = ("--tokens-per-s", 400, "--price-factor", 2, "--arm", HOSTILE)
    printed = cli("whatif", *change, "--db", db, "--format", format).out
    assert "same replies" in printed and "\x1b" not in printed and "\u202e" not in printed
    assert format != "text" or max(map(cell_len, printed.splitlines()[:-1])) <= 100
    assert "cerebras/glm-4.7" in cli("whatif", "--list-profiles", "--format", format).out


@pytest.mark.parametrize(
    ("conditions", "replayable"),
    [
        ({}, True),
        ({"arms": [{"name": "base", "model": "m", "agent": {"name": "codex"}}]}, False),
        ({"sandbox": "local", "host": {"name": "another host"}}, False),
    ],
)
def test_a_replay_is_suggested_only_where_it_would_run(db, cli, conditions, replayable):
    usual = {"arms": [{"name": "base", "model": "m"}], "sandbox": "docker", "identity": {}}
    with recording(db) as run:
        run.leaf(None, "run", CONDITIONS=json.dumps(usual | conditions))
        run.trial()
    printed = cli("whatif", "--faster", "generation=4", "--db", db).out
    assert ("threeclocks replay" in printed) == replayable
