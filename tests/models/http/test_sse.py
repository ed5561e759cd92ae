import itertools

from hypothesis import given
from hypothesis import strategies as st

from tests.models.canned import APIS, sse
from threeclocks.models.dialects.dialect import DIALECTS
from threeclocks.models.http.sse import EventSplitter
from threeclocks.models.stream import ReplyStream

lines = st.text(st.characters(exclude_characters="\r\n", exclude_categories=["Cs"]), max_size=12)


def split(data, cuts):
    splitter, edges = EventSplitter(), [0, *sorted(cuts), len(data)]
    pieces = [data[start:end] for start, end in itertools.pairwise(edges)]
    return [event for piece in pieces for event in splitter.feed(piece)] + splitter.finish()


@given(
    st.lists(st.lists(lines, min_size=1, max_size=3), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.lists(st.integers(0, 200), max_size=30),
)
def test_events_come_back_however_lines_end_and_bytes_are_split(events, end, cuts):
    wire = "".join(
        f": note{end}event: e{end}" + "".join(f"data: {line}{end}" for line in event) + end
        for event in events
    )
    assert split(wire.encode(), cuts) == [(b"e", "\n".join(e).encode()) for e in events]


def test_unicode_line_separators_stay_inside_an_event():
    data = '{"text": "a\u2028b\u0085c"}'.encode()
    assert split(b"\xef\xbb\xbfdata:" + data, [2, 20]) == [(b"", data)]


keys = st.sampled_from(
    "type choices delta content tool_calls function usage message index content_block response "  # noqa: SIM905
    "item error prompt_tokens completion_tokens input_tokens output_tokens text model id".split()
)
kinds = st.sampled_from(["message_start", "content_block_start", "response.completed", "text"])
anything = st.recursive(
    st.none() | st.integers(-1, 3) | kinds,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=4),
    max_leaves=12,
)


@given(st.sampled_from(APIS), st.lists(anything, max_size=4), st.binary(max_size=20))
def test_nonsense_is_a_failure_or_a_whole_reply_and_never_a_crash(api, events, noise):
    stream = ReplyStream(DIALECTS[api])
    stream.feed(1, sse(*events) + noise)
    assert stream.finish(2) is not None or stream.reply.complete
