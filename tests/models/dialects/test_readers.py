"""The habits of real servers, in small model-written streams."""

import pytest

from tests.models.canned import APIS, block, chat, chat_usage, delta, ending, opening, sse, text
from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.reply import ServerTimes, Usage
from threeclocks.models.stream import ReplyStream

CHAT = "openai-chat"


def read(api, *events, failure=None, opened=True):
    stream, data = ReplyStream(DIALECTS[api]), sse(*(opening(api) if opened else ()), *events)
    for at in range(0, len(data), 3):
        stream.feed(at, data[at : at + 3])
    actual = stream.finish(len(data))
    assert (actual.kind if actual else None) == failure
    return stream.reply


def call(id=None, index=None, name=None, arguments=None, **more):
    given = {"id": id, "index": index, "function": {"name": name, "arguments": arguments}, **more}
    return chat({"tool_calls": [{key: value for key, value in given.items() if value is not None}]})


@pytest.mark.parametrize(
    "events",
    [
        [
            call("a", 0, "read", '{"p"'),
            call("b", 1, "glob", "{"),
            call(None, 0, None, ":1}"),
            call(None, 1, None, "}"),
        ],
        [call("a", None, "read", '{"p"'), call(arguments=":1}"), call("b", None, "glob", "{}")],
        [call("a", 0, "read", '{"p":1}'), call("b", 0, "glob", "{"), call(None, 0, None, "}")],
        [call("", None, "read", '{"p":1}'), call("", None, "glob", "{}")],
        [call("a", 0, "read", '{"p"'), call("a", 0, "read", ":1}"), call("b", 1, "glob", {})],
    ],
    ids=["interleaved", "no index", "every index 0", "no id", "repeated id and name"],
)
def test_two_tool_calls_stay_two_whatever_the_finish_reason(events):
    reply = read(CHAT, *events, chat(finish="stop"))
    assert [(c.name, c.parsed()) for c in reply.tool_calls] == [("read", {"p": 1}), ("glob", {})]
    assert len({each.id for each in reply.tool_calls} - {"", None}) == 2


def test_reasoning_goes_back_under_its_own_key_with_signatures():
    pieces = [
        {"type": "reasoning.text", "index": 0} | p
        for p in ({"text": "a"}, {"text": "b"}, {"signature": "s"})
    ]
    thoughts = [chat({"reasoning": p.get("text"), "reasoning_details": [p]}) for p in pieces]
    signed = {"google": {"thought_signature": "t"}}
    reply = read(CHAT, *thoughts, call("a", 0, "glob", "{}", extra_content=signed), *ending(CHAT))
    (message,) = reply.history
    assert reply.thinking == message["reasoning"] == "ab"
    assert "reasoning_content" not in message
    assert message["reasoning_details"] == [pieces[0] | {"text": "ab", "signature": "s"}]
    assert message["tool_calls"][0]["extra_content"] == signed


def test_broken_arguments_reach_the_tool_but_not_the_history():
    reply = read(CHAT, call("a", 0, "bash", '{"command": "ls'), *ending(CHAT))
    assert reply.tool_calls[0].parsed() is None
    assert reply.history[0]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_anthropic_blocks_go_back_unchanged_but_for_blank_text():
    reply = read(
        "anthropic",
        block(0, type="text", text=""),
        delta(0, text="\n\n"),
        block(1, type="thinking", thinking="", signature=""),
        delta(1, signature="s"),
        block(2, type="redacted_thinking", data="x"),
        block(3, type="tool_use", id="t", name="glob", input={}),
        delta(3, partial_json=""),
        *ending("anthropic"),
    )
    assert reply.history[0]["content"] == [
        {"type": "thinking", "thinking": "", "signature": "s"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "tool_use", "id": "t", "name": "glob", "input": {}},
    ]


def test_repeated_usage_is_counted_once():
    counts = [chat({"content": "x"}, usage=chat_usage(100, n)["usage"]) for n in (1, 2, 3)]
    assert read(CHAT, *counts, *ending(CHAT, 3)).usage.output_tokens == 3
    update = ending("anthropic", 7)[0]
    reply = read("anthropic", update, update, *ending("anthropic", 9))
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 9)


def test_a_gateways_zeros_are_no_usage():
    assert read(CHAT, chat({"content": "x"}, "stop"), chat_usage(0, 0)).usage is None


def test_compaction_is_paid_for_beside_the_reply():
    iterations = [
        {"input_tokens": 10, "cache_read_input_tokens": 5000, "output_tokens": 80},
        {"input_tokens": 90, "cache_read_input_tokens": 0, "output_tokens": 8},
    ]
    usage = {"input_tokens": 90, "output_tokens": 8, "iterations": iterations}
    end = {"type": "message_delta", "delta": {}, "usage": usage}
    reply = read("anthropic", end, {"type": "message_stop"})
    assert reply.usage == Usage(5100, 88, cache_read_tokens=5000, reasoning_tokens=80)


def test_groqs_timings_are_read_under_its_own_key():
    usage = chat_usage(queue_time=0.1, prompt_time=0.2, completion_time=3)
    reply = read(CHAT, chat({"content": "x"}, "stop", x_groq=usage))
    assert reply.server == ServerTimes(0.1, 0.2, 3)


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_ends_without_its_last_event_has_failed(api):
    assert read(api, *text(api, "Hi", first=True), failure="cut").text == "Hi"


@pytest.mark.parametrize(
    ("api", "events", "kind"),
    [
        ("anthropic", [{"type": "error", "error": {"type": "overloaded_error"}}], "server"),
        (CHAT, [chat({"content": "x"}, "stop"), {"error": {"message": "upstream"}}], "server"),
        (CHAT, [chat(finish="error")], "server"),
        ("openai-responses", [{"type": "error", "code": "rate_limit_exceeded"}], "throttled"),
        (
            "openai-responses",
            [{"type": "response.failed", "response": {"error": {"code": "insufficient_quota"}}}],
            "quota",
        ),
    ],
)
def test_an_error_inside_a_stream_fails_the_call(api, events, kind):
    assert read(api, *events, failure=kind).error


def test_half_a_surrogate_pair_can_still_be_sent_back():
    reply = read(CHAT, '{"choices": [{"delta": {"content": "a\\ud83db"}}]}', *ending(CHAT))
    assert reply.history[0]["content"].encode() == "a\ufffdb".encode()
