import asyncio
import gzip
import json
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import anthropic
import httpx2
import openai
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
from tests.runner.external.test_agent import whole
from threeclocks.models.endpoint import Endpoint
from threeclocks.models.keys import Secrets
from threeclocks.runner.state import RunState
from threeclocks.runner.trial.limits import TrialLimits
from threeclocks.servers.proxy.routes import Route
from threeclocks.servers.proxy.server import Proxy
from threeclocks.servers.proxy.timeline import AgentTimeline
from threeclocks.servers.simulated.model import SimulatedModel
from threeclocks.servers.simulated.scripts import Script
from threeclocks.servers.simulated.server import serve
from threeclocks.spans import names
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.arm import ModelTable, Simulation
from threeclocks.spec.experiment import Limits
from threeclocks.spec.model import resolve

pytestmark = pytest.mark.anyio

KEY = "made-up-key-0123456789"
PATHS = dict(zip(APIS, ("/v1/messages", "/v1/chat/completions", "/v1/responses"), strict=True))
BODY = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "Hi."}]}
PRICE = {"input": 1, "cache_read": 0.1, "output": 10}


@dataclass
class ProxyUnderTest:
    """The proxy's address and spans. It is also its `CallRules`, and never objects."""

    url: str = ""
    spans: list = field(default_factory=list)

    def before_call(self, thread):
        return None

    def after_call(self, thread, endpoint, call):
        return None

    def named(self, operation):
        return [each.attributes for each in self.spans if each.operation == operation]


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)


def at(url, api, **keys):
    usual = {"model": "m", "api": api, "base_url": f"{url}/v1", "api_key_env": "MY_KEY"}
    return usual | {"price": PRICE} | keys


@asynccontextmanager
async def proxied(*tables, stall_s=30):
    under_test, secrets = ProxyUnderTest(), Secrets()
    models = [resolve(ModelTable.model_validate(each), Path(), "t") for each in tables]
    endpoints = [Endpoint(model, secrets, stall_s) for model in models]
    main = Tracer(under_test.spans.append).root("invoke_agent main", {names.AGENT: "main"})
    timeline, hooks = AgentTimeline(main, "m", {}), TrialLimits(RunState(1, None), Limits())
    proxy = Proxy({"t": Route(endpoints, True)}, timeline, hooks, under_test, secrets)
    server = await asyncio.get_running_loop().create_server(proxy.protocol, "127.0.0.1", 0)
    under_test.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/t"
    client = httpx2.AsyncClient(base_url=under_test.url, trust_env=False)
    hooks.start_clock()
    async with client as under_test.http, hooks.for_setup():
        yield under_test
    server.close()
    await proxy.close()
    timeline.close(0, cut_short=False)
    for endpoint in endpoints:
        await endpoint.__aexit__()
    assert not proxy.fatal_error.done(), proxy.fatal_error.result()


@pytest.mark.parametrize("api", APIS)
async def test_bytes_pass_unchanged_and_the_call_is_timed_and_priced(api):
    relayed = threading.Event()

    async def once_relayed():  # so that the two pieces of text cannot be read as one
        await asyncio.to_thread(relayed.wait, 60)

    parts = [
        b": hello\r\n\r\n" + sse(*opening(api, 1000, 800)),
        0.3,
        sse(*text(api, "Grüße", first=True)),
        once_relayed,
        sse(*text(api, "!"), *ending(api, 10, 1000, 800)),
    ]
    content = b""
    with canned(Response(parts)) as server:
        async with proxied(at(server.url, api, headers={"x-team": "a"}, query={"v": "1"})) as proxy:
            headers = {"authorization": "Bearer theirs", "x-api-key": "theirs", "x-own": "b"}
            path = f"{PATHS[api]}?beta=true"
            async with proxy.http.stream("POST", path, json=BODY, headers=headers) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if "Grüße".encode() in content:
                        relayed.set()
    assert content == b"".join(part for part in parts if isinstance(part, bytes))
    (seen,), (call,) = server.requests, proxy.named("chat")
    assert (seen.path, seen.query, seen.body) == (PATHS[api], {"beta": "true", "v": "1"}, BODY)
    assert KEY in seen.headers["x-api-key" if api == "anthropic" else "authorization"]
    assert "theirs" not in str(seen.headers)
    assert (seen.headers["x-team"], seen.headers["x-own"]) == ("a", "b")
    assert call[names.FIRST_OUTPUT_S] >= 0.3 and call[names.GENERATION_S] > 0
    assert call[names.COST_USD] == pytest.approx((200 + 800 * 0.1 + 10 * 10) / 1e6)


async def test_a_chunk_is_passed_on_before_the_reply_ends_and_leaving_ends_the_call():
    first = sse(*opening("anthropic"), *text("anthropic", "So", first=True))
    with canned(Response([first, STALL])) as server:
        async with proxied(at(server.url, "anthropic")) as proxy:
            streaming = proxy.http.stream("POST", "/v1/messages", json=BODY)
            async with streaming as response:
                assert await anext(response.aiter_bytes()) == first
    (call,) = proxy.named("chat")
    assert (call[names.ERROR_TYPE], call[names.COST_IS_PARTIAL]) == ("cancelled", True)


async def test_a_reply_that_is_cut_is_cut_for_the_agent_too():
    with canned(Response([sse(*text("openai-chat", "So")), 0.05, CUT])) as server:
        async with proxied(at(server.url, "openai-chat")) as proxy:
            with pytest.raises(httpx2.RemoteProtocolError):
                await proxy.http.post(PATHS["openai-chat"], json=BODY)
    assert [each[names.ERROR_TYPE] for each in proxy.named("chat")] == ["cut"]


async def test_a_refusal_reaches_the_agent_without_the_key_that_it_echoes():
    with canned(refusal(429, f"Slow down, {KEY}.", {"retry-after": "7", "x-key": KEY})) as server:
        async with proxied(at(server.url, "anthropic")) as proxy:
            got = await proxy.http.post("/v1/messages", json=BODY)
    assert (got.status_code, got.headers["retry-after"]) == (429, "7")
    assert "Slow down" in got.text and KEY not in f"{got.text}{got.headers}"
    assert [each[names.COST_USD] for each in proxy.named("chat")] == [0]


async def test_an_error_in_a_stream_loses_the_key_too():
    with canned(Response([sse({"error": {"message": f"Who is {KEY}?"}})])) as server:
        async with proxied(at(server.url, "anthropic")) as proxy:
            got = await proxy.http.post("/v1/messages", json=BODY)
    assert "Who is [secret]?" in got.text


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("kind", ["application/json", "text/plain", "gzip"])
async def test_a_reply_is_read_whatever_a_gateway_calls_it(streamed, kind):
    (body,) = (says("openai-chat") if streamed else whole()).parts
    parts, headers = [b"\n  \n", 0.01, body], {"content-type": kind}
    if kind == "gzip":
        parts, headers = [gzip.compress(body)], {"content-encoding": kind}
    with canned(Response(parts, headers=headers)) as server:
        async with proxied(at(server.url, "openai-chat")) as proxy:
            got = await proxy.http.post(PATHS["openai-chat"], json=BODY | {"stream": streamed})
    (call,) = proxy.named("chat")
    assert got.content.endswith(body) and call[names.OK] and (names.TTFT_S in call) == streamed
    assert call[names.COST_USD] == pytest.approx(200 / 1e6)


@pytest.mark.parametrize(("streamed", "status"), [(True, 502), (False, 200)])
async def test_silence_is_a_stall_only_where_a_stream_was_asked_for(streamed, status):
    served = asyncio.Event()

    async def slow(reader, writer):
        if streamed:
            await reader.read()  # until the proxy hangs up
        else:
            await asyncio.sleep(0.3)
            writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + whole().parts[0])
        writer.close()
        served.set()

    async with await asyncio.start_server(slow, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with proxied(at(url, "openai-chat"), stall_s=0.1) as proxy:
            got = await proxy.http.post(PATHS["openai-chat"], json=BODY | {"stream": streamed})
        await served.wait()
    assert got.status_code == status


async def test_a_side_calls_wait_for_the_rate_limit_is_in_the_background(monkeypatch):
    # The limiter's clock stands still, so each call after the first is held however late it comes.
    monkeypatch.setattr("threeclocks.models.endpoint.time", SimpleNamespace(monotonic=lambda: 0))
    with canned(says("anthropic")) as server:
        async with proxied(at(server.url, "anthropic", requests_per_minute=2000)) as proxy:
            for tools in ([{"name": "Bash"}], [], [{"name": "Bash"}]):
                await proxy.http.post("/v1/messages", json=BODY | {"tools": tools})
    assert [names.BACKGROUND in each for each in proxy.named("held")] == [True, False]


async def test_a_request_whose_history_cannot_be_read_is_not_priced_as_another_model():
    with canned(says("anthropic")) as server:
        async with proxied(at(server.url, "anthropic")) as proxy:
            await proxy.http.post("/v1/messages", json={"model": "other", "messages": ["Hi."]})
    (call,) = proxy.named("chat")
    assert (call[names.MODEL], call.get(names.COST_USD)) == ("other", None)


async def test_only_calls_and_free_look_ups_reach_the_endpoint():
    with canned(Response([b"{}"])) as server:
        async with proxied(at(server.url, "anthropic")) as proxy:
            for method, path, status in (
                ("POST", "/v1/messages/count_tokens", 200),
                ("GET", "/v1/models", 200),
                ("POST", "/v1/messages/batches", 404),
                ("GET", "/v1/models/%2e%2e/files", 404),
                ("DELETE", "/v1/models/m", 404),
                ("POST", "/v1/chat/completions", 404),
                ("POST", f"{proxy.url}x/v1/messages", 404),
            ):
                assert (await proxy.http.request(method, path, json=BODY)).status_code == status
    assert [each.path for each in server.requests] == ["/v1/messages/count_tokens", "/v1/models"]
    assert not proxy.named("chat")


async def test_each_call_goes_to_its_own_model_and_has_that_models_price():
    def answer(seen):
        events = [*opening("anthropic", 1000), *text("anthropic", "Hi", first=True)]
        events[0]["message"]["model"] = seen.body["model"]
        return Response([sse(*events, *ending("anthropic", 100))])

    with canned(answer) as main, canned(says("anthropic", tokens=1000)) as other:
        side = {"model": "s", "api": "anthropic", "base_url": other.url}
        side["price"] = {"input": 7, "output": 0}
        async with proxied(at(main.url, "anthropic", model="anthropic/m"), side) as proxy:
            for model in ("m", "s", "claude-haiku-4-5", "unheard-of"):
                await proxy.http.post("/v1/messages", json=BODY | {"model": model})
    costs = {each[names.MODEL]: each.get(names.COST_USD) for each in proxy.named("chat")}
    assert costs == {"m": 0.002, "s": 0.007, "claude-haiku-4-5": 0.0015, "unheard-of": None}
    assert len(main.requests) == 3 and KEY not in str(other.requests)


async def two_turns(api, url):
    """A real SDK's own loop, with no streaming. Gives the last reply's text."""
    schema, user = {"type": "object"}, {"role": "user", "content": "Test it."}
    if api == "anthropic":
        async with anthropic.AsyncAnthropic(base_url=url, api_key="x") as client:
            keys = {
                "model": "m",
                "max_tokens": 99,
                "tools": [{"name": "Bash", "input_schema": schema}],
            }
            first = await client.messages.create(messages=[user], **keys)
            result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "ok"}
            more = [{"role": "assistant", "content": first.content}]
            more.append({"role": "user", "content": [result]})
            return (await client.messages.create(messages=[user, *more], **keys)).content[0].text
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="x") as client:
        function = {"name": "Bash", "parameters": schema}
        if api == "openai-chat":
            keys = {"model": "m", "tools": [{"type": "function", "function": function}]}
            said = (
                (await client.chat.completions.create(messages=[user], **keys)).choices[0].message
            )
            result = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "ok"}
            last = await client.chat.completions.create(messages=[user, said, result], **keys)
            return last.choices[0].message.content
        keys = {"model": "m", "tools": [{"type": "function", **function}]}
        output = (await client.responses.create(input=[user], **keys)).output
        result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "ok"}
        return (await client.responses.create(input=[user, *output, result], **keys)).output_text


@pytest.mark.parametrize("api", APIS)
async def test_a_call_that_is_not_streamed_has_a_total_and_a_cost_and_no_clocks(api):
    uses = {"text": "First.", "call": [{"tool": "bash", "arguments": {"command": "pytest -q"}}]}
    script = Script.model_validate({"reply": [uses, {"text": "All well."}]})
    model = SimulatedModel(Simulation(ttft=0.1, tokens_per_s=1000), {"Test it.": script})
    async with serve({"": model}) as url, proxied(at(url, api)) as proxy:
        assert await two_turns(api, proxy.url) == "All well."
    calls = [each for each in proxy.spans if each.operation == "chat"]
    assert [each.end_ns - each.start_ns > 10**8 for each in calls] == [True, True]
    for call in proxy.named("chat"):
        assert call[names.OK] and call[names.COST_USD] > 0 and call[names.SIMULATED]
        assert not call.keys() & {names.TTFT_S, names.FIRST_OUTPUT_S, names.GENERATION_S}
    assert calls[1].attributes[names.OUTPUT_TOKENS] == 3 and not proxy.named("wait")
    (tool,) = proxy.named("execute_tool")
    assert (tool[names.TOOL_KIND], tool[names.TOOL_RESULT]) == ("test", "ok")
    assert json.loads(tool[names.TOOL_ARGUMENTS]) == {"command": "pytest -q"}


@pytest.mark.parametrize(
    "reply",
    [
        sse({"message": f"Who is {KEY}?", "type": "error"}),
        f"event: error\r\ndata: Who is {KEY}?\r\n\r\n".encode(),
        json.dumps({"error": {"message": f"Who is {KEY}?"}}, indent=2).encode(),
    ],
)
@pytest.mark.parametrize("into_the_key", [-3, 0, 9])
async def test_a_key_is_scrubbed_wherever_the_chunks_of_an_error_end(reply, into_the_key):
    at_byte = reply.index(KEY.encode()) + into_the_key
    with canned(Response([reply[:at_byte], 0.05, reply[at_byte:]])) as server:
        async with proxied(at(server.url, "openai-chat")) as proxy:
            got = await proxy.http.post(PATHS["openai-chat"], json=BODY)
    assert got.content == reply.replace(KEY.encode(), b"[secret]")


@pytest.mark.parametrize("first", [b"data: {}\n\n", b"data: {}\r\n\r\n", b": wait\n", b" "])
async def test_a_whole_event_or_a_sign_of_life_is_not_held_back(first):
    with canned(Response([first, STALL])) as server:
        async with (
            proxied(at(server.url, "openai-chat")) as proxy,
            proxy.http.stream("POST", PATHS["openai-chat"], json=BODY) as got,
        ):
            assert await anext(got.aiter_bytes()) == first


def test_a_key_is_scrubbed_as_json_or_a_url_spells_it():
    secrets = Secrets()
    secrets.add("ab/cd+0123456789")
    assert secrets.scrub(r"ab\/cd+0123456789 ab%2Fcd%2B0123456789") == "[secret] [secret]"
