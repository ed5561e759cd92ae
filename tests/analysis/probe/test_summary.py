from dataclasses import fields, replace
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from threeclocks.analysis.probe.summary import aggregate, history
from threeclocks.spans.conditions import Conditions
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.store.queries.records import RunRecord


def blank(kind, **given):
    return kind(**{field.name: None for field in fields(kind)} | given)


def call(at_s=0, wait_s=1, speed=100, tokens=200, **more):
    seconds = wait_s + tokens / speed
    usual = blank(
        ProbeCall,
        run_id="r",
        arm="a",
        input="1k",
        concurrency=1,
        sent_ns=round(at_s * 1e9),
        end_ns=round((at_s + seconds) * 1e9),
        held_s=0,
        ok=True,
        ttft_s=wait_s,
        first_output_s=wait_s,
        output_tokens_per_s=speed,
        peak_tokens_per_s=speed,
        input_tokens=1000,
        output_tokens=tokens,
        cost_usd=0.01,
        unpriced=False,
        curve=[(wait_s, 0), (seconds, tokens)],
        gaps=[(1 / speed, tokens)],
    )
    return replace(usual, **more)


def failure(at_s=0, **more):
    end_ns = round((at_s + 0.01) * 1e9)
    return call(at_s, ok=False, error_type="throttled", error="HTTP 429", end_ns=end_ns, **more)


def run(run_id="r", **arm):
    conditions = Conditions.parse({"arms": [{"name": "a", **arm}]})
    return blank(RunRecord, run_id=run_id, started_at=datetime(2026, 1, 1), conditions=conditions)


@given(st.integers(1, 12), st.lists(st.integers(50, 2000), min_size=12, max_size=40))
def test_streams_that_are_replaced_add_up_however_unevenly_they_end(streams, lengths):
    free_at, calls = [0.0] * streams, []
    for tokens in lengths:
        at_s = free_at.pop(free_at.index(min(free_at)))
        calls.append(call(at_s, wait_s=1e-9, tokens=tokens, concurrency=streams))
        free_at.append(at_s + tokens / 100)
    assert aggregate(calls) == pytest.approx(100 * streams)


def test_a_server_that_serves_one_at_a_time_has_one_streams_aggregate():
    calls = [call(wait_s=1 + 3 * place, concurrency=4) for place in range(4)]
    assert aggregate(calls) == pytest.approx(200 / 3)


def test_hidden_thinking_counts_in_the_aggregate():
    done = call(concurrency=2)
    thinking = call(wait_s=6, concurrency=2, output_tokens=800)
    assert aggregate([done, thinking]) == pytest.approx((200 + 300) / 3)


@pytest.mark.parametrize(
    "other",
    [failure(), call(held_s=1), call(output_tokens=None), call(ok=False, error_type="cancelled")],
)
def test_an_aggregate_that_cannot_be_known_is_none(other):
    assert aggregate([call(concurrency=2), replace(other, concurrency=2)]) is None


def test_a_failure_is_counted_and_paid_for_and_in_no_time():
    calls = [call(ttft_s=0.2), failure(3, ttft_s=0.01), call(3.01, ttft_s=0.2)]
    report = history([run()], calls, 3600)
    (arm,) = report.arms
    assert (arm.calls, arm.failures, arm.ttft_s.n, arm.ttft_s.p50) == (3, 1, 2, 0.2)
    assert (arm.ttft_s.p95, arm.inter_token_s.p95, arm.response_500_s) == (None, 0.01, 6)
    assert arm.output_tokens_per_usd == pytest.approx(400 / 0.03)
    assert report.warnings == (
        "a: 1 of 3 calls failed, and are left out of the times and speeds. "
        "The commonest reason: HTTP 429.",
    )


def test_a_price_that_is_partly_unknown_gives_no_tokens_per_dollar():
    (arm,) = history([run()], [call(), call(3, cost_usd=None, unpriced=True)], 3600).arms
    assert (arm.cost_usd, arm.unpriced_calls, arm.output_tokens_per_usd) == (0.01, 1, None)


def test_over_many_probes_the_peak_and_the_aggregate_are_medians():
    speeds = {"r1": 100, "r2": 200, "r3": 1000}
    calls = [call(9 * speed, speed=speed, run_id=name) for name, speed in speeds.items()]
    (arm,) = history([run(name) for name in speeds], calls, 3600).arms
    assert (arm.probes, arm.peak_tokens_per_s, arm.aggregate_tokens_per_s) == (3, 200, 100)


def test_one_name_with_other_settings_is_kept_apart():
    runs = [run("new", settings={"effort": "low"}), run("old", settings={})]
    report = history(runs, [call(run_id="old", speed=50), call(9, run_id="new")], 3600)
    speeds = {arm.arm: arm.output_tokens_per_s.p50 for arm in report.arms}
    assert speeds == {"a": 100, "a (earlier 1)": 50}


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ({"burst": True}, "arrived in one burst (a)"),
        ({"model": "big", "response_model": "small"}, "a asked for big, but small answered"),
        ({"loop_lag_s": 0.3}, "stalled for up to 0.300 s"),
        ({"host_busy_share": 0.97}, "97% busy"),
        ({"first_output_s": None}, "raise --output-tokens"),
        ({"input": "10k", "input_tokens": 4096}, "may cut long prompts"),
        ({"cache_read_tokens": 900}, "from a cache"),
        ({"unpriced": True}, "1 call had no price or only a partial one (a)"),
        ({"output_tokens": 12}, "under 100 output tokens"),
    ],
)
def test_each_reason_for_doubt_is_named(trouble, said):
    (warning,) = history([run()], [call(**trouble)], 3600).warnings
    assert said in warning
