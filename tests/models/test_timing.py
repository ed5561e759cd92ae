"""Clocks and speed, from streams whose arrival times are given."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.canned import APIS, block, chat, chat_usage, delta, ending, opening, sse, text
from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.stream import ReplyStream
from threeclocks.models.timing import phases, timing

MS = 10**6
THINKING = {
    "anthropic": ("anthropic", [block(0, type="thinking", thinking=""), delta(0, thinking="Hm")]),
    "omitted": ("anthropic", [block(0, type="thinking"), delta(0, signature="s")]),
    "redacted": ("anthropic", [block(0, type="redacted_thinking", data="x")]),
    "reasoning": ("openai-chat", [chat({"reasoning": "Hm"})]),
    "reasoning_content": ("openai-chat", [chat({"reasoning_content": "Hm"})]),
    "details": ("openai-chat", [chat({"reasoning_details": [{"type": "x", "text": "Hm"}]})]),
    "parts": ("openai-chat", [chat({"content": [{"thinking": [{"text": "Hm"}]}]})]),
    "tags": ("openai-chat", [chat({"content": p}) for p in ("<th", "ink>Hm</thi", "nk>\n")]),
    "item": (
        "openai-responses",
        [{"type": "response.output_item.added", "item": {"type": "reasoning"}}],
    ),
}


def played(api, *arrivals):
    """Each arrival is (milliseconds after the request, events)."""
    stream = ReplyStream(DIALECTS[api])
    for at_ms, events in ((5, opening(api)), *arrivals):
        stream.feed(round(at_ms * MS), sse(*events))
    assert stream.finish(0) is None
    return stream.reply


def chunks(api, count, start_ms, gap_ms, piece="0123456789"):
    return [(start_ms + n * gap_ms, text(api, piece, first=not n)) for n in range(count)]


@pytest.mark.parametrize("api", APIS)
def test_role_frames_and_pings_are_no_first_token(api):
    clocks = timing(played(api, (300, text(api, "Hi", first=True)), (400, ending(api))), 0)
    assert (clocks.ttft_s, clocks.first_output_s, clocks.generation_s) == (0.3, 0.3, 0)


@pytest.mark.parametrize("api", APIS)
def test_blank_text_is_not_usable_output(api):
    blank, answer = text(api, "\n\n", first=True), text(api, "Hi")
    clocks = timing(played(api, (100, blank), (700, answer), (700, ending(api))), 0)
    assert (clocks.ttft_s, clocks.first_output_s) == (0.1, 0.7)


@pytest.mark.parametrize("spelling", THINKING)
def test_thinking_is_a_first_token_but_not_usable_output(spelling):
    api, thought = THINKING[spelling]
    reply = played(api, (200, thought), *chunks(api, 2, 900, 100), (1050, ending(api)))
    clocks = timing(reply, 0)
    assert (clocks.ttft_s, clocks.first_output_s, clocks.generation_s) == (0.2, 0.9, 0.1)
    assert reply.text.strip() == "0123456789" * 2
    assert [(op, end // MS) for op, _, end in phases(reply, 0, 1050 * MS)] == [
        ("wait", 200),
        ("thinking", 900),
        ("generation", 1050),
    ]


@pytest.mark.parametrize("spelling", THINKING)
def test_a_cap_hit_while_thinking_leaves_clock_one_unknown(spelling):
    api, thought = THINKING[spelling]
    clocks = timing(played(api, (200, thought), (500, ending(api))), 0)
    assert (clocks.ttft_s, clocks.first_output_s, clocks.generation_s) == (0.2, None, None)


def test_text_that_only_begins_like_a_think_tag_keeps_its_time():
    api = "openai-chat"
    reply = played(api, (100, text(api, "<t")), (200, text(api, "able>")), (200, ending(api)))
    assert (reply.text, timing(reply, 0).first_output_s) == ("<table>", 0.1)


def test_a_tool_calls_name_is_usable_output():
    call = {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "bash"}}]}
    reply = played("openai-chat", (250, [chat(call)]), (900, ending("openai-chat")))
    assert timing(reply, 0).first_output_s == 0.25


@pytest.mark.parametrize("api", APIS)
@given(count=st.integers(5, 40), size=st.integers(1, 16), gap_ms=st.integers(1, 500))
def test_speed_is_tokens_after_the_first_chunk_over_the_time_since_it(api, count, size, gap_ms):
    end = (100 + count * gap_ms, ending(api, output=count * size))
    clocks = timing(played(api, *chunks(api, count, 100, gap_ms), end), 0)
    assert clocks.output_tokens_per_s == pytest.approx(size * 1000 / gap_ms)
    assert not clocks.burst and not clocks.wait_holds_decoding


@pytest.mark.parametrize("api", APIS)
def test_four_chunks_give_no_speed(api):
    reply = played(api, *chunks(api, 4, 100, 100), (500, ending(api, output=40)))
    assert timing(reply, 0).output_tokens_per_s is None


def test_no_usage_gives_no_speed():
    reply = played("openai-chat", *chunks("openai-chat", 9, 0, 10), (99, [chat(finish="stop")]))
    assert reply.usage is None and timing(reply, 0).output_tokens_per_s is None


@pytest.mark.parametrize(
    "usage",
    [chat_usage(50, 1100, reasoning=1000), chat_usage(50, 100, total_tokens=1150)],
    ids=["counted as reasoning", "counted in the total alone"],
)
def test_hidden_reasoning_stays_out_of_the_speed_and_marks_the_wait(usage):
    streamed = chunks("openai-chat", 100, 10_000, 10)
    reply = played("openai-chat", *streamed, (11_000, [chat(finish="stop"), usage]))
    clocks = timing(reply, 0)
    assert clocks.output_tokens_per_s == pytest.approx(100)
    assert clocks.wait_holds_decoding
    assert (reply.usage.output_tokens, reply.usage.reasoning_tokens) == (1100, 1000)


@pytest.mark.parametrize(("announced_ms", "marked"), [(200, False), (9_990, True)])
@pytest.mark.parametrize("spelling", ["omitted", "item"])
def test_announced_thinking_marks_the_wait_only_if_it_came_late(spelling, announced_ms, marked):
    api, thought = THINKING[spelling]
    end = (11_000, ending(api, output=1100, reasoning=1000))
    clocks = timing(played(api, (announced_ms, thought), *chunks(api, 100, 10_000, 10), end), 0)
    assert clocks.output_tokens_per_s == pytest.approx(100)
    assert clocks.wait_holds_decoding is marked


def test_thinking_that_is_streamed_whole_counts_in_the_speed():
    thoughts = [(n * 10, [chat({"reasoning": "abcd"})]) for n in range(1, 51)]
    end = (1000, ending("openai-chat", output=100, reasoning=50))
    reply = played("openai-chat", *thoughts, *chunks("openai-chat", 50, 510, 10, "abcd"), end)
    assert timing(reply, 0).output_tokens_per_s == pytest.approx(100)


def test_summarised_thinking_of_unknown_length_gives_no_speed():
    api, thought = THINKING["omitted"]
    end = [{"type": "message_delta", "delta": {}, "usage": {"output_tokens": 900}}]
    stop = (999, [*end, {"type": "message_stop"}])
    reply = played(api, (1, thought), *chunks(api, 20, 500, 10), stop)
    assert timing(reply, 0).output_tokens_per_s is None


def test_hidden_thinking_inside_a_reply_is_thinking_and_not_slow_generation():
    api, thought = THINKING["item"]
    arrivals = [*chunks(api, 10, 100, 10), (200, thought), *chunks(api, 10, 5200, 10)]
    reply = played(api, *arrivals, (5290, ending(api, output=520, reasoning=500)))
    assert timing(reply, 0).output_tokens_per_s == pytest.approx(100)
    assert ("thinking", 200 * MS, 5200 * MS) in phases(reply, 0, 5290 * MS)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("count", "gap_ms"), [(200, 0), (200, 0.01), (1, 0)])
def test_a_burst_has_no_speed_and_is_marked(api, count, gap_ms):
    reply = played(api, *chunks(api, count, 2000, gap_ms), (2003, ending(api, output=200)))
    clocks = timing(reply, 0)
    assert clocks.output_tokens_per_s is None
    assert clocks.burst and clocks.wait_holds_decoding


def test_a_tool_call_sent_whole_marks_the_wait_but_is_no_burst():
    call = {"index": 0, "id": "c", "function": {"name": "write", "arguments": "{}" + " " * 900}}
    end = ending("openai-chat", output=300)
    clocks = timing(played("openai-chat", (700, [chat({"tool_calls": [call]}), *end])), 0)
    assert (clocks.burst, clocks.wait_holds_decoding) == (False, True)


@pytest.mark.parametrize(
    ("tokens", "decode_ms", "speed", "holds_decoding"),
    [(20, None, 100, False), (20, 195, 100, False), (41, None, None, False), (20, 400, None, True)],
)
def test_a_tool_call_whose_tags_were_not_streamed_has_no_speed(
    tokens, decode_ms, speed, holds_decoding
):
    """llama.cpp streams 20 of the 41 tokens of a short call, which would make it seem faster."""
    pieces = [{"name": "ls"}, *[{"arguments": "  "}] * 18, {"arguments": "{}"}]
    calls = [chat({"tool_calls": [{"index": 0, "function": each}]}) for each in pieces]
    timings = {"timings": {"prompt_ms": 90, "predicted_ms": decode_ms}} if decode_ms else {}
    end = [chat(finish="tool_calls"), chat_usage(completion=tokens) | timings, "[DONE]"]
    arrivals = [(200 + 10 * n, [call]) for n, call in enumerate(calls)]
    clocks = timing(played("openai-chat", *arrivals, (500, end)), 0)
    assert clocks.output_tokens_per_s == pytest.approx(speed)
    assert clocks.wait_holds_decoding is holds_decoding


@pytest.mark.parametrize("api", APIS)
def test_a_long_first_word_is_one_token_where_tokens_come_one_at_a_time(api):
    rest = [(110 + 10 * n, text(api, " a")) for n in range(19)]
    first = (100, text(api, "Nevertheless", first=True))
    reply = played(api, first, *rest, (290, ending(api, output=20)))
    assert timing(reply, 0).output_tokens_per_s == pytest.approx(100)


@pytest.mark.parametrize("api", APIS)
def test_the_end_token_adds_nothing_to_a_short_replys_speed(api):
    reply = played(api, *chunks(api, 5, 100, 10), (150, ending(api, output=6)))
    assert timing(reply, 0).output_tokens_per_s == pytest.approx(100)
