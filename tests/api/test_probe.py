import base64
import struct
import zlib

import pytest

from tests.models.canned import APIS, STALL, Response, canned, refusal, says
from tests.models.talking import PRICE
from threeclocks import (
    BadInput,
    get_probe,
    get_probe_history,
    list_runs,
    plan_probe,
    query,
    run_probe,
)

pytestmark = pytest.mark.slow


def served_by(server, **keys):
    return {"arms": {"a": {"model": "m", "base_url": f"{server.url}/v1", **keys}}}


def test_simulated_arms_are_timed_in_each_dialect_and_stored_with_no_trial(db):
    pace = {"ttft": 0.2, "tokens_per_s": 200, "script": "of-some-task"}
    arms = {api: {"model": "simulated/m", "api": api, "simulate": pace} for api in APIS}
    report = run_probe(
        {"tasks": "not looked at", "arms": arms}, concurrency=3, samples=1, output_tokens=120, db=db
    )
    assert report.status == "complete" and "simulated model" in report.warnings[0]
    assert [arm.arm for arm in report.arms] == list(APIS)
    for arm in report.arms:
        assert (arm.input, arm.calls, arm.failures, arm.output_tokens.p50) == ("10k", 3, 0, 120)
        # No load on the host can make a model sooner or faster than it is.
        assert arm.first_output_s.p50 >= 0.2 and 0 < arm.aggregate_tokens_per_s < 3 * 120 / 0.79
        assert (arm.cost_usd, arm.output_tokens_per_usd) == (None, None)
    assert query("SELECT count(*), count(trial_id) FROM calls", db=db).rows == ((9, 0),)
    result = query("SELECT DISTINCT curve[-1][2], simulated FROM probe_calls", db=db)
    assert result.rows == ((120, True),)
    assert get_probe(db=db) == report


def test_each_prompt_is_fresh_of_its_size_and_asks_for_no_cache(db):
    with canned(says("anthropic")) as server:
        arms = served_by(server, api="anthropic", thinking=2048, max_tokens=9000, cache="shared")
        run_probe(arms, input=["1k", "10K"], concurrency=2, samples=2, db=db)
    bodies = [request.body for request in server.requests]
    assert len({body["system"][0]["text"][:12] for body in bodies}) == 8
    assert "cache_control" not in repr(bodies)
    texts = [body["messages"][0]["content"][0]["text"] for body in bodies]
    assert len({text[:300] for text in texts}) == 8
    for body, text, (tokens, cap) in zip(
        bodies, texts, [(1000, 1000)] * 4 + [(10_000, 1500)] * 4, strict=True
    ):
        assert len(text.split()) + text.count(".") == pytest.approx(tokens, rel=0.1)
        assert body["max_tokens"] == cap + 2048 and f"at least {cap} words" in text


def test_each_image_is_a_new_megapixel(db):
    with canned(says("openai-chat")) as server:
        run_probe(served_by(server), input="vision", concurrency=1, samples=2, db=db)
    urls = {
        request.body["messages"][1]["content"][1]["image_url"]["url"] for request in server.requests
    }
    assert len(urls) == 2
    png = base64.b64decode(urls.pop().removeprefix("data:image/png;base64,"))
    assert struct.unpack(">II", png[16:24]) == (1000, 1000)
    assert len(zlib.decompressobj().decompress(png.partition(b"IDAT")[2])) == 1001 * 1000


def test_a_failure_is_counted_and_not_tried_again(db):
    with canned(says("openai-chat"), refusal(429, "slow down"), says("openai-chat")) as server:
        report = run_probe(served_by(server, price=PRICE), input="1k", concurrency=1, db=db)
    (arm,) = report.arms
    assert (len(server.requests), arm.calls, arm.failures, arm.ttft_s.n) == (3, 3, 1, 2)
    assert arm.cost_usd == pytest.approx(2 * (100 * 2 + 10 * 10) / 1e6)
    assert any("HTTP 429: slow down" in warning for warning in report.warnings)


@pytest.mark.parametrize(
    ("status", "said"), [(401, "the key was refused"), (404, "the model was not found")]
)
def test_a_refused_key_or_model_stops_every_stream(db, monkeypatch, status, said):
    monkeypatch.setenv("MY_KEY", key := "made-up-secret-key")
    with (
        canned(Response([STALL]), refusal(status, f"not for {key}")) as server,
        pytest.raises(BadInput, match=said) as raised,
    ):
        run_probe(served_by(server, api_key_env="MY_KEY"), concurrency=2, db=db)
    stored = get_probe(db=db)
    assert (len(server.requests), stored.status, stored.arms[0].failures) == (2, "incomplete", 1)
    assert key not in str(raised.value) + repr(stored)


def test_an_endpoint_that_refuses_everything_is_bad_input_and_is_stored(db):
    with canned(refusal(400, "no images")) as server, pytest.raises(BadInput, match="no images"):
        run_probe(served_by(server), concurrency=1, db=db)
    assert get_probe_history(db=db).arms[0].failures == 3


def test_hardware_by_the_hour_is_shared_among_the_streams(db):
    slow = Response([0.3, *says("openai-chat").parts])
    with canned(slow) as server:
        arms = served_by(server, price={"per_hour": 3600})
        report = run_probe(arms, input="1k", concurrency=4, samples=1, db=db)
    [(seconds,)] = query(
        "SELECT (max(end_ns) - min(start_ns)) / 1e9 FROM spans WHERE name = 'sample'", db=db
    ).rows
    assert 0.3 <= report.cost_usd <= seconds and not report.unpriced_calls
    (run,) = list_runs(db=db)
    assert (run.cost_usd, run.unpriced_calls) == (pytest.approx(report.cost_usd), 0)


def test_calls_held_back_by_ones_own_rate_have_no_aggregate(db):
    with canned(says("openai-chat")) as server:
        arms = served_by(server, requests_per_minute=60)
        report = run_probe(arms, input="1k", concurrency=1, samples=3, db=db)
    assert report.arms[0].aggregate_tokens_per_s is None
    assert any("requests_per_minute" in warning for warning in report.warnings)


def test_the_estimate_prices_each_call_at_its_cap():
    plan = plan_probe({"arms": {"a": {"model": "groq/m", "price": PRICE}}}, input="1k,100k")
    assert plan.calls == 66
    assert plan.estimated_usd == pytest.approx(33 * (101_000 * 2 + 3000 * 10) / 1e6)
    unknown = plan_probe({"arms": {"a": {"model": "sambanova/m"}}})
    assert unknown.estimated_usd is None and "no known price" in unknown.warnings[0]


@pytest.mark.parametrize(
    "options",
    [
        {"input": "huge"},
        {"input": ""},
        {"concurrency": "1,0"},
        {"samples": 0},
        {"output_tokens": 0},
    ],
)
def test_a_bad_option_is_named_before_any_call(db, options):
    with canned(refusal(500)) as server, pytest.raises(BadInput, match=next(iter(options))):
        run_probe(served_by(server), **options, db=db)
    assert not server.requests and not db.parent.exists()
