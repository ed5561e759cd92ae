"""Each dialect, through its real SDK, against the simulated model."""

import asyncio
import json

import pytest

from tests.models.canned import APIS
from tests.models.talking import PRICE, talking
from threeclocks.models.conversation import GaveUp
from threeclocks.models.reply import ToolResult
from threeclocks.servers.simulated.model import SimulatedModel
from threeclocks.servers.simulated.scripts import Script
from threeclocks.servers.simulated.server import serve
from threeclocks.spans import names
from threeclocks.spec.arm import Simulation

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("api", APIS)]

READ = {"tool": "read", "arguments": {"path": "naïve\u2028.py"}}
GLOB = {"tool": "glob", "arguments": {"pattern": "*"}}
REPLIES = [
    {"thinking": "I should look first.", "text": "Looking.", "call": [READ, GLOB]},
    {"thinking": "Once more.", "call": [GLOB]},
    {"text": "All done, and it took three turns to get here."},
]


def served(ttft=0, tokens_per_s=100_000):
    pace = Simulation(ttft=ttft, tokens_per_s=tokens_per_s)
    return serve({"": SimulatedModel(pace, {"Do it": Script(reply=REPLIES)})})


async def work(talk):
    replies = [await talk.ask("Do it")]
    while calls := replies[-1].tool_calls:
        talk.conversation.give([ToolResult(call.id, "ok") for call in calls])
        replies.append(await talk.ask(None))
    return replies


async def test_thinking_and_tools_go_on_over_many_turns(api):
    async with served() as url, talking(url, api) as talk:
        replies = await work(talk)
        assert (await talk.ask("Again")).text == "I have nothing to add."
    assert [reply.text for reply in replies] == [each.get("text", "") for each in REPLIES]
    assert [(c.name, c.parsed()) for c in replies[0].tool_calls] == [
        tuple(each.values()) for each in (READ, GLOB)
    ]
    assert [call[names.REASONING_TOKENS] for call in talk.calls] == [5, 3, 0, 0]
    assert all(c[names.OK] and c[names.SIMULATED] and c[names.REQUEST_ID] for c in talk.calls)
    (message,) = json.loads(talk.calls[0][names.OUTPUT_MESSAGES])
    assert message["parts"][-2]["arguments"] == READ["arguments"]


async def test_a_call_is_tiled_by_its_phases_and_is_no_quicker_than_the_server(api):
    async with served(ttft=0.1, tokens_per_s=100) as url, talking(url, api) as talk:
        await talk.ask("Do it")
    wait, thinking, generation, chat = talk.spans
    assert [each.name for each in talk.spans] == ["wait", "thinking", "generation", "chat m"]
    assert chat.start_ns <= wait.start_ns and generation.end_ns <= chat.end_ns
    assert (wait.end_ns, thinking.end_ns) == (thinking.start_ns, generation.start_ns)
    clocks = chat.attributes
    assert clocks[names.TTFT_S] >= 0.1 and clocks[names.FIRST_OUTPUT_S] >= 0.15
    waited_s = (wait.end_ns - wait.start_ns) / 1e9
    assert waited_s == pytest.approx(clocks[names.CONNECT_S] + clocks[names.TTFT_S], abs=1e-9)


@pytest.mark.parametrize(
    ("cache", "within", "across"),
    [("cold", True, False), ("shared", True, True), ("off", False, False)],
)
async def test_the_cache_hits_only_where_the_arm_says(api, cache, within, across):
    async with served() as url, talking(url, api, cache=cache) as talk:
        await work(talk)
        talk.conversation = talk.begin()
        await talk.ask("Do it")
    first, second, _, next_trial = (call[names.CACHE_READ_TOKENS] for call in talk.calls)
    assert (first, second > 0, next_trial > 0) == (0, within, across)


async def test_cost_is_exact_to_the_token(api):
    async with served() as url, talking(url, api, price=PRICE) as talk:
        await work(talk)
    for call in talk.calls:
        read, written = call[names.CACHE_READ_TOKENS], call.get(names.CACHE_WRITE_TOKENS, 0)
        full = call[names.INPUT_TOKENS] - read - written
        tenths = 20 * full + 2 * read + 25 * written + 100 * call[names.OUTPUT_TOKENS]
        assert call[names.COST_USD] == tenths / 10**7


async def test_max_tokens_cuts_the_reply(api):
    async with served() as url, talking(url, api, max_tokens=3) as talk:
        reply = await talk.ask("Do it")
    assert (reply.usage.output_tokens, reply.text, reply.tool_calls) == (3, "", [])
    assert reply.stop_reason in ("max_tokens", "length", "max_output_tokens")


async def test_cancelling_keeps_the_call_and_is_no_failure(api):
    async with served(ttft=60) as url, talking(url, api, price=PRICE) as talk:
        asking = asyncio.create_task(talk.ask("Do it"))
        await asyncio.sleep(0.5)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
    (call,) = talk.calls
    assert (call[names.OK], call[names.ERROR_TYPE]) == (False, names.CANCELLED)


async def refused(talk, words=None):
    with pytest.raises(GaveUp) as caught:
        await talk.ask(words)
    assert talk.calls[-1][names.HTTP_STATUS] == 400
    return caught.value.failure.message


async def test_the_simulator_refuses_thinking_that_is_not_sent_back(api):
    async with served() as url, talking(url, api) as talk:
        reply = await talk.ask("Do it")
        first = talk.conversation.history.messages[-len(reply.history)]
        if api == "anthropic":
            del first["content"][0]
        else:
            first.pop("reasoning_content" if api == "openai-chat" else "encrypted_content")
        talk.conversation.give([ToolResult(call.id, "ok") for call in reply.tool_calls])
        assert "back" in await refused(talk)


async def test_the_simulator_refuses_results_and_calls_that_do_not_pair(api):
    async with served() as url, talking(url, api) as talk:
        await talk.ask("Do it")
        assert "No tool result found" in await refused(talk, "Go on")
        talk.conversation = talk.begin()
        talk.conversation.tell("Do it")
        talk.conversation.give([ToolResult("stray", "ok")])
        assert "No tool call found" in await refused(talk)


async def test_the_simulator_refuses_another_dialects_setting(api):
    foreign = {"reasoning_effort": "low"} if api != "openai-chat" else {"output_config": {}}
    async with served() as url, talking(url, api, extra_body=foreign) as talk:
        assert "Unknown parameter" in await refused(talk, "Do it")
