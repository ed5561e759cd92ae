"""From a reply's time-stamped events to its clocks, its speed and its phases."""

from collections.abc import Iterator
from dataclasses import dataclass

from threeclocks.models.reply import Event, Reply
from threeclocks.spans.clock import seconds
from threeclocks.spans.names import Ending, Op

MIN_CHUNKS = 5
_BURST_TOKENS = 32  # a shorter reply may well fit one packet
_BURST_TOKENS_PER_S = 25_000  # faster than any hardware decodes one stream
_HELD_TOKENS = 16  # a first chunk with more was decoded before it was sent
_MAX_TOKENS_PER_EVENT = 1.1  # up to this, each event is taken to be one token
_FEWEST_CHARS_PER_TOKEN = 2  # of a tool call whose tokens were all streamed
_UNSEEN_SHARE = 0.05  # of the server's own decoding time


@dataclass(frozen=True)
class Arrival:
    """Output that came in one read. `gap_ns` is None after silence that holds hidden thinking."""

    at_ns: int
    tokens: float  # the provider's count, shared out by characters
    gap_ns: int | None


@dataclass(frozen=True)
class Timing:
    """The measured times and speed of one reply. None is a figure that cannot be known."""

    ttft_s: float | None
    first_output_s: float | None
    generation_s: float | None
    output_tokens_per_s: float | None
    wait_holds_decoding: bool  # some generation time was counted as waiting
    burst: bool  # the output arrived all at once, as through a gateway that buffers


def timing(reply: Reply, sent_ns: int) -> Timing:
    """Measures a reply to a request that was sent at `sent_ns`."""
    events = reply.events
    output_ns = [event.at_ns for event in events if event.kind in ("text", "tool")]
    chunks = arrivals(reply)
    tokens = sum(chunk.tokens for chunk in chunks)
    speed = _tokens_per_s(chunks)
    burst = _is_burst(chunks, speed, output_events=len(output_ns))
    held_markup = _decoded_unseen(reply)
    if burst or len(chunks) < MIN_CHUNKS or not speed or not reply.usage_is_final:
        speed = None
    if held_markup or _is_mostly_markup(reply, tokens):
        speed = None
    began_with_held_markup = held_markup and events[0].kind == "tool"
    wait_holds_decoding = burst or began_with_held_markup or _holds_decoding(reply, chunks, speed)
    return Timing(
        ttft_s=seconds(events[0].at_ns - sent_ns) if events else None,
        first_output_s=seconds(output_ns[0] - sent_ns) if output_ns else None,
        generation_s=seconds(output_ns[-1] - output_ns[0]) if output_ns else None,
        output_tokens_per_s=speed,
        wait_holds_decoding=wait_holds_decoding,
        burst=burst and not _is_buffered_tool_call(reply),
    )


def _tokens_per_s(chunks: list[Arrival]) -> float | None:
    """The speed over the chunks whose time since the one before is known."""
    timed = [chunk for chunk in chunks if chunk.gap_ns is not None]
    elapsed_ns = sum(chunk.gap_ns or 0 for chunk in timed)
    if not elapsed_ns:
        return None
    return sum(chunk.tokens for chunk in timed) / seconds(elapsed_ns)


def _is_burst(chunks: list[Arrival], speed: float | None, output_events: int) -> bool:
    """Whether a sizeable reply arrived too fast to have been sent as it was decoded."""
    tokens = sum(chunk.tokens for chunk in chunks)
    sizeable = tokens >= _BURST_TOKENS or output_events >= 2 * MIN_CHUNKS
    if not (chunks and sizeable):
        return False
    return speed is None or speed > _BURST_TOKENS_PER_S or chunks[0].tokens >= 0.9 * tokens


def arrivals(reply: Reply) -> list[Arrival]:
    """The output that was streamed token by token. Empty if its token count is unknown."""
    hidden = _hidden_tokens(reply)
    if reply.usage is None or hidden is None:
        return []
    thinking_streamed = _thinking_was_streamed(reply)
    pieces = sum(
        1
        for event in reply.events
        if event.chars and (thinking_streamed or event.kind != "thinking")
    )
    tokens = reply.usage.output_tokens - hidden
    if pieces >= MIN_CHUNKS and tokens == pieces + 1 and reply.ending is not Ending.OUTPUT_CAP:
        tokens = pieces  # the token that ends a reply is counted, and never sent
    # With about as many events as tokens, each event is one token, however long its text.
    one_token_each = pieces <= tokens <= _MAX_TOKENS_PER_EVENT * pieces
    reads: list[tuple[int, int, int | None]] = []  # (at_ns, size, gap_ns)
    previous_ns: int | None = None
    for event in reply.events:
        size = min(event.chars, 1) if one_token_each else event.chars
        if event.kind == "thinking" and not thinking_streamed:
            previous_ns = None
        elif event.chars and reads and reads[-1][0] == event.at_ns:
            at_ns, size_so_far, gap_ns = reads[-1]
            reads[-1] = (at_ns, size_so_far + size, gap_ns)
        elif event.chars:
            gap_ns = None if previous_ns is None else event.at_ns - previous_ns
            reads.append((event.at_ns, size, gap_ns))
            previous_ns = event.at_ns
    if not reads or tokens <= 0:
        return []
    scale = tokens / sum(size for _, size, _ in reads)
    return [Arrival(at_ns, size * scale, gap_ns) for at_ns, size, gap_ns in reads]


def _thinking_was_streamed(reply: Reply) -> bool:
    # A token has more than one character, so with fewer characters some thinking was not shown.
    counted = (reply.usage.reasoning_tokens or 0) if reply.usage else 0
    shown = sum(event.chars for event in reply.events if event.kind == "thinking")
    return reply.thinking_is_whole and shown >= counted


def _hidden_tokens(reply: Reply) -> int | None:
    if _thinking_was_streamed(reply):
        return 0
    return reply.usage.reasoning_tokens if reply.usage else None


def _holds_decoding(reply: Reply, chunks: list[Arrival], speed: float | None) -> bool:
    """Whether the model generated before the first event, so that the wait includes that time."""
    if not reply.events:
        return False
    if hidden := _hidden_tokens(reply):
        after_ns = chunks[-1].at_ns if chunks else reply.events[-1].at_ns
        shown_ns = sum(
            end_ns - start_ns
            for op, start_ns, end_ns in phases(reply, reply.events[0].at_ns, after_ns)
            if op is Op.THINKING
        )
        # A server may announce thinking only when it is over. Its phase is then far shorter than
        # its tokens would take.
        if not shown_ns or (speed and seconds(shown_ns) < 0.25 * hidden / speed):
            return True
    first = chunks[0] if chunks and chunks[0].at_ns == reply.events[0].at_ns else None
    return first is not None and first.tokens > _HELD_TOKENS


def _decoded_unseen(reply: Reply) -> bool:
    """Whether the server decoded for longer than it streamed.

    The tags around a tool call are decoded and counted, but not streamed.
    """
    events, decode_s = reply.events, reply.server.decode_s
    if not (reply.tool_calls and events and decode_s):
        return False
    return seconds(events[-1].at_ns - events[0].at_ns) < (1 - _UNSEEN_SHARE) * decode_s


def _is_mostly_markup(reply: Reply, tokens: float) -> bool:
    """Whether a tool call has too many tokens for its text, where the server gives no timings."""
    shown = [event for event in reply.events if event.chars]
    chars = sum(event.chars for event in shown)
    return bool(shown) and shown[0].kind == "tool" and chars < _FEWEST_CHARS_PER_TOKEN * tokens


def _is_buffered_tool_call(reply: Reply) -> bool:
    """Whether the reply is tool calls sent whole, which many servers do without any gateway."""
    tool_events = sum(1 for event in reply.events if event.kind == "tool")
    other_events = len(reply.events) - tool_events
    return other_events < MIN_CHUNKS and 0 < tool_events <= 2 * len(reply.tool_calls)


def phases(reply: Reply, start_ns: int, end_ns: int) -> Iterator[tuple[Op, int, int]]:
    """Stretches of wait, thinking and generation that tile `start_ns` to `end_ns`."""
    op, since_ns = Op.WAIT, start_ns
    for event in reply.events:
        if (event_op := _phase(event)) is not op:
            yield op, since_ns, event.at_ns
            op, since_ns = event_op, event.at_ns
    yield op, since_ns, max(end_ns, since_ns)


def _phase(event: Event) -> Op:
    return Op.GENERATION if event.kind in ("text", "tool") else Op.THINKING
