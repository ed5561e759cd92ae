"""Levers, load and the hardware's limit, from runs with made-up times."""

import json

import pytest

import threeclocks
from tests.store.recording import call, ns, recording
from threeclocks.analysis.run.serving.hardware import bits_of
from threeclocks.report.formats import markdown
from threeclocks.report.views.run.report import run_view


@pytest.fixture
def db(tmp_path):
    return tmp_path / "t" / "t.duckdb"


def reported(db, *trials, **conditions):
    with recording(db) as run:
        run.start(**conditions)
        for repeat, keys in enumerate(trials, 1):
            run.trial(repeat=repeat, **{"setup_s": 0, "tool_s": 0} | keys)
        run.end()
    return threeclocks.get_report(db=db)


def test_the_largest_phase_is_the_lever_and_bounds_what_it_could_save(db):
    report = reported(
        db, {"calls": [call(12, 8)], "tests_s": 40}, {"outcome": "error", "tests_s": 999}
    )
    (breakdown,) = report.breakdowns
    assert breakdown.most_saved_share == pytest.approx(
        {"wait": 0.2, "generation": 8 / 60, "tests": 40 / 60}
    )
    assert (breakdown.lever.name, breakdown.lever.seconds, breakdown.rework_s) == ("tests", 40, 0)
    assert (breakdown.slowest[0].what, breakdown.slowest[0].seconds) == ("main call", 20)
    assert "at most 40.0 s of 60.0 s (67%)" in markdown.render(run_view(report))


def test_a_kind_of_tool_can_be_the_lever(db):
    (breakdown,) = reported(db, {"tool_s": 30}, {"tool_s": 10}).breakdowns
    assert (breakdown.lever.name, breakdown.tool_kinds) == ("tools.test", {"test": 20})


@pytest.mark.parametrize(("cached", "lever"), [(0, "cache"), (9000, "tests")])
def test_a_cache_that_never_hits_is_named_where_the_wait_grows_with_the_prompt(db, cached, lever):
    sizes = range(10_000, 30_000, 1000)
    calls = [call(0.1 + n / 10_000, 0.1, INPUT_TOKENS=n, CACHE_READ_TOKENS=cached) for n in sizes]
    (breakdown,) = reported(db, {"calls": calls, "tests_s": 50}).breakdowns
    assert breakdown.lever.name == lever
    assert lever != "cache" or breakdown.lever.seconds == pytest.approx(sum(sizes[:-1]) / 10_000)


def test_a_sweep_shows_where_more_load_stops_helping(db):
    with recording(db) as run:
        run.start(concurrency=[1, 4, 16])
        for level, seconds in ((1, 10), (4, 10), (16, 40)):
            for wave in range(16 // level):
                start_ns = run.now_ns = run.now_ns + ns(100)  # another arm's turn
                for index in range(level):
                    run.now_ns = start_ns
                    keys = {"calls": [], "setup_s": 0, "tests_s": seconds, "CONCURRENCY": level}
                    run.trial(repeat=wave * level + index, **keys)
        run.end()
    (sweep,) = threeclocks.get_report(db=db).sweeps
    assert [(x.mean_running, x.task_s, x.accepted_per_hour) for x in sweep.levels] == [
        (1, 10, 360),
        (4, 10, 1440),
        (16, 40, 1440),
    ]
    assert sweep.saturates_at == 4 and "stops gaining at 4" in sweep.sentence


@pytest.mark.parametrize(
    ("given", "left_gb", "ceiling", "note"),
    [
        ({"parameters_b": 7, "precision": "FP16"}, 66, 2000 / 14, None),
        ({"parameters_b": 120, "active_parameters_b": 5, "bits": 4}, 20, 800, None),
        ({"parameters_b": 70, "precision": "fp8"}, 10, 2000 / 70, "speculative decoding"),
        ({"parameters_b": 70, "precision": "bf16"}, -60, 2000 / 140, "do not fit"),
        ({"parameters_b": 7, "precision": "Q4_K_M"}, None, None, "deployment.bits"),
    ],
)
def test_all_weights_take_memory_and_the_active_ones_set_the_ceiling(
    db, given, left_gb, ceiling, note
):
    deployment = given | {"memory_gb": 80, "bandwidth_gb_per_s": 2000}
    with recording(db) as run:
        run.leaf(
            None,
            "run",
            1,
            CONDITIONS=json.dumps({"arms": [{"name": "base", "deployment": deployment}]}),
        )
        run.trial()
    (limit,) = threeclocks.get_report(db=db).hardware_limits
    assert (limit.kv_cache_gb, limit.ceiling_tokens_per_s) == (left_gb, ceiling)
    assert limit.measured_share == (ceiling and pytest.approx(100 / ceiling))
    assert note in limit.note if note else limit.note is None


def test_precisions_are_read_as_people_write_them():
    names = ("float32", "W4A16", "int8", "4-bit", "fp8_e4m3", "Q8_0", "awq")
    assert [bits_of(name) for name in names] == [32, 4, 8, 4, 8, 8.5, None]
