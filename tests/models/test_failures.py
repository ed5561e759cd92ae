"""Providers that misbehave, over real sockets."""

import asyncio
import email.utils
import socket
import threading
import time
from types import SimpleNamespace

import pytest

from tests.models.canned import (
    APIS,
    CUT,
    STALL,
    Response,
    canned,
    ending,
    opening,
    refusal,
    says,
    sse,
    text,
)
from tests.models.talking import PRICE, talking
from threeclocks.models import failures, stream
from threeclocks.models.conversation import GaveUp
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.ledger import ledger

pytestmark = pytest.mark.anyio
CHAT = "openai-chat"


async def failure_of(talk):
    with pytest.raises(GaveUp) as caught:
        await talk.ask()
    return caught.value.failure


@pytest.mark.parametrize("api", APIS)
async def test_retries_are_ours_and_their_time_is_retry(api):
    with canned(refusal(429, headers={"retry-after-ms": "50"})) as server:
        async with talking(server.url, api, retries=3) as talk:
            assert (await failure_of(talk)).kind == "throttled"
    assert len(server.requests) == 4
    assert [span.operation for span in talk.spans] == ["chat", "backoff"] * 3 + ["chat"]
    assert all(call[names.COST_USD] == 0 and names.TTFT_S not in call for call in talk.calls)
    talk.scope.end()
    rows = {account.phase: ns for account, ns in ledger(talk.spans[-1], talk.spans).rows.items()}
    assert rows.keys() == {"retry", "harness"} and rows["retry"] >= 0.15e9


@pytest.mark.parametrize("api", APIS)
async def test_a_failed_reply_is_not_in_the_history_of_the_retry(api):
    cut = Response([sse(*opening(api), *text(api, "Half", first=True)), CUT])
    with canned(cut, says(api)) as server:
        async with talking(server.url, api, retries=1) as talk:
            assert (await talk.ask()).text == "Done."
    assert server.requests[0].body == server.requests[1].body


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("parts", "kind", "said"),
    [
        ([b"<html><h1>Sign in</h1></html>"], "not_a_stream", "Sign in"),
        ([b'{"id": "1", "object": "chat.completion"}'], "not_a_stream", "not an event stream"),
        ([b"data: {oops\n\n"], "not_a_stream", "malformed"),
        ([], "cut", "ended before"),
        ([b'data: {"ty', CUT], "cut", "lost"),
        ([b": waiting\n\n", STALL], "stalled", "no data for 1 s"),
    ],
)
async def test_a_broken_response_is_a_failed_call_with_its_reason(api, parts, kind, said):
    with canned(Response(parts)) as server:
        async with talking(
            server.url, api, stall_seconds=1 if STALL in parts else 30, price=PRICE
        ) as talk:
            failure = await failure_of(talk)
    (call,) = talk.calls
    assert (failure.kind, call[names.ERROR_TYPE], call[names.OK]) == (kind, kind, False)
    assert said in str(failure) and names.COST_USD not in call


async def test_tokens_that_a_cut_stream_reported_are_paid_for():
    with canned(Response([sse(*opening("anthropic", tokens=1000)), CUT])) as server:
        async with talking(server.url, "anthropic", price=PRICE) as talk:
            await failure_of(talk)
    assert (talk.calls[0][names.COST_USD], talk.calls[0][names.COST_IS_PARTIAL]) == (0.00201, True)


@pytest.mark.parametrize("api", APIS)
async def test_a_response_left_open_after_its_last_event_is_a_success(api):
    with canned(Response([*says(api).parts, STALL])) as server:
        async with talking(server.url, api, stall_seconds=600) as talk:
            assert [(await talk.ask()).text for _ in range(2)] == ["Done."] * 2


async def test_an_endless_reply_is_refused(monkeypatch):
    monkeypatch.setattr(stream, "MAX_REPLY_BYTES", 2**20)
    with canned(Response([b"data: " + b"x" * 2**21, STALL])) as server:
        async with talking(server.url, retries=3) as talk:
            assert "longer than 1 MiB" in str(await failure_of(talk))
    assert len(server.requests) == 1


async def test_a_closed_port_costs_nothing():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with talking(f"http://127.0.0.1:{closed.getsockname()[1]}") as talk:
            assert (await failure_of(talk)).kind == "connect"
    assert talk.calls[0][names.COST_USD] == 0


@pytest.mark.parametrize("api", APIS)
async def test_a_redirect_is_not_followed(api):
    with canned(says(api)) as other, canned(Response([], 307, {"location": other.url})) as server:
        async with talking(server.url, api) as talk:
            assert (await failure_of(talk)).kind == "model"
    assert not other.requests


async def test_no_call_waits_for_a_connection_and_connections_are_kept():
    # No reply is sent until all the requests are in, so each of them needs its own connection.
    all_are_in = asyncio.Barrier(150)
    held = Response([all_are_in.wait, *says(CHAT).parts])
    with canned(*[held] * 150, says(CHAT)) as server:
        async with talking(server.url, stall_seconds=120) as talk:
            conversations = [talk.begin() for _ in range(150)]
            for conversation in conversations:
                conversation.tell("Hello")
            await asyncio.gather(*(conversation.ask(talk.scope) for conversation in conversations))
            await talk.ask()
    assert len({request.peer for request in server.requests}) == 150
    assert talk.calls[-1][names.CONNECT_S] == 0


async def test_a_busy_loop_does_not_make_a_token_look_late():
    if not hasattr(time, "CLOCK_BOOTTIME"):
        pytest.skip("only Linux stamps packets")
    loop_is_blocked, reply_is_sent = threading.Event(), threading.Event()

    async def wait_for_the_block():
        await asyncio.to_thread(loop_is_blocked.wait, 60)

    async def note_that_it_is_sent():
        await asyncio.sleep(0.05)  # a margin for the difference between the two clocks
        reply_is_sent.set()

    # It stalls at the end, since a read has the time of its last packet alone.
    parts = [wait_for_the_block, *says(CHAT).parts, note_that_it_is_sent, STALL]
    with canned(Response(parts)) as server:
        async with talking(server.url) as talk:
            asking = asyncio.create_task(talk.ask())
            while not server.requests:  # noqa: ASYNC110
                await asyncio.sleep(0.001)
            loop_is_blocked.set()
            assert reply_is_sent.wait(60)
            unblocked_ns = now_ns()
            await asking
    assert talk.named("wait")[0].end_ns < unblocked_ns


@pytest.mark.parametrize(
    ("status", "body", "kind", "retryable"),
    [
        (401, "invalid x-api-key", "key", False),
        (400, "API key not valid. Please pass a valid API key.", "key", False),
        (404, "model: nope", "model", False),
        (400, "Your credit balance is too low", "quota", False),
        (429, '{"error": {"code": "insufficient_quota"}}', "quota", False),
        (429, "Quota exceeded for requests per minute. Reduce the length", "throttled", True),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "context", False),
        (400, "This model's maximum context length is 8192 tokens", "context", False),
        (400, "the request exceeds the available context size", "context", False),
        (400, "temperature: out of range", "request", False),
        (400, '{"error": {"code": "tool_use_failed"}}', "server", True),
        (529, "Overloaded", "server", True),
        (400, "You have reached your specified API usage limits.", "quota", False),
        (400, "You have reached your specified workspace API usage limits.", "quota", False),
        (429, '{"details": {"error_code": "enforced_spend_limit_reached"}}', "quota", False),
        (429, "Rate limit reached on tokens per day (TPD): Limit 100000", "quota", False),
        (429, '{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}', "quota", False),
        (429, "Rate limit exceeded: free-models-per-day", "quota", False),
        (403, "Key limit exceeded", "quota", False),
        (403, "Your team has run out of funds.", "quota", False),
        (429, "Your prepaid credits are depleted.", "quota", False),
        (400, "Budget has been exceeded!", "quota", False),
        (429, "Rate limit reached on tokens per minute. See /settings/billing", "throttled", True),
        (413, '{"error": {"code": "rate_limit_exceeded"}}', "over_limit", False),
        (429, "Request too large for m on tokens per min (TPM): Limit 30000", "over_limit", False),
        (413, '{"error": {"type": "request_too_large"}}', "context", False),
        (403, "No identity-based policy allows this action", "key", False),
        (503, "The moderation service is unavailable", "server", True),
    ],
)
def test_refusals_are_told_apart(status, body, kind, retryable):
    failure = failures.refusal(status, {}, body)
    assert (failure.kind, failure.retryable) == (kind, retryable)


@pytest.mark.parametrize(
    ("error", "kind", "retryable", "unknown"),
    [
        ({"code": "invalid_prompt"}, "request", False, False),
        ({"code": "bio_policy"}, "request", False, False),
        ({"code": "misalignment_policy_violation"}, "request", False, False),
        ({"message": "This was flagged under our usage policy"}, "request", False, False),
        ({"type": "invalid_request_error", "message": "odd"}, "request", False, True),
        ({"type": "invalid_request_error", "code": "tool_use_failed"}, "server", True, False),
        ({"type": "overloaded_error"}, "server", True, False),
        ({"code": 502}, "server", True, False),
        ({"code": "gremlins"}, "server", True, True),
        ("gremlins", "server", True, True),
        ({"type": "authentication_error"}, "key", False, False),
        ({"code": "context_length_exceeded"}, "context", False, False),
        ({"message": "You have reached your API usage limits"}, "quota", False, False),
        ({"code": "rate_limit_exceeded", "message": "requests per day"}, "quota", False, False),
    ],
)
def test_errors_in_a_stream_are_told_apart(error, kind, retryable, unknown):
    failure = failures.error_in_stream(error)
    assert (failure.kind, failure.retryable, failure.unknown) == (kind, retryable, unknown)


def test_an_error_body_of_unknown_shape_is_shown_as_json():
    body = '{"error": {"code": "trüb", "fatal": true, "hint": null}}'
    assert (
        failures.refusal(400, {}, body).message == '{"code": "trüb", "fatal": true, "hint": null}'
    )


def test_the_servers_word_on_retrying_is_taken(monkeypatch):
    now = 1_800_000_000
    monkeypatch.setattr(failures, "time", SimpleNamespace(time=lambda: now))
    date = email.utils.formatdate(now + 100, usegmt=True)
    after = [{"retry-after": value} for value in ("2", date, "soon", "nan", "-1")]
    waits_s = [failures.refusal(429, headers, "").retry_after_s for headers in after]
    assert waits_s == [2, 100, None, None, 0]
    assert not failures.refusal(500, {"x-should-retry": "false"}, "").retryable


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("tokens", "output", "cost_usd"),
    [(100.0, 10.0, 0.0003), (0, 10, None), (100, 0, None), (100, -1, None), (100, 10**30, None)],
)
async def test_counts_that_cannot_be_true_are_unknown(api, tokens, output, cost_usd):
    events = [*opening(api, tokens), *text(api, "Done.", first=True), *ending(api, output, tokens)]
    with canned(Response([sse(*events)])) as server:
        async with talking(server.url, api, price=PRICE) as talk:
            assert (await talk.ask()).text == "Done."
    (call,) = talk.calls
    assert call.get(names.COST_USD) == cost_usd
    assert call.get(names.OUTPUT_TOKENS) == (None if cost_usd is None else 10)


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (Response([sse({"error": {"message": "no", "code": 401}})]), "key"),
        (Response([sse({"error": {"message": "no", "code": 404}})]), "model"),
        (Response([sse({"error": {"message": "no", "code": "429"}})]), "throttled"),
        (refusal(403, "Your input was flagged by moderation"), "request"),
        (refusal(429, headers={"retry-after": "Wed, 21 Oct 99999 07:28:00 GMT"}), "throttled"),
    ],
)
async def test_a_gateways_way_of_refusing_is_read_for_what_it_means(response, kind):
    with canned(response) as server:
        async with talking(server.url) as talk:
            assert (await failure_of(talk)).kind == kind
