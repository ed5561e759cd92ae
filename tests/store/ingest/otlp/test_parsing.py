"""OTLP files in every encoding, whole and damaged."""

import gzip
import json

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

from tests.store.foreign import GPT, Theirs, parse
from threeclocks.analysis.trial.timeline import timeline
from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.tree import WhatIfTree
from threeclocks.spans import names
from threeclocks.spans.ledger import ledger
from threeclocks.store.ingest.otlp.parsing import RawEvent, RawSpan
from threeclocks.store.ingest.otlp.trials import trial_of


def as_tempo(document):
    """Tempo's older answer, as Grafana saves it: other keys, and ids without leading zeros."""
    text = json.dumps(document).replace('"resourceSpans"', '"batches"').replace('Id": "0', 'Id": "')
    return text.replace('"scopeSpans"', '"instrumentationLibrarySpans"').encode()


THEIRS = Theirs().usual({"list": ["a", "b"], "real": 0.5, "yes": True, "text": "é\n{"})
EACH = [encode_spans([span]).SerializeToString() for span in THEIRS.spans]
ENCODINGS = {
    "protobuf": THEIRS.protobuf(),
    "requests in a row": b"".join(EACH),
    "requests after their lengths": b"".join(
        len(request).to_bytes(4) + request for request in EACH
    ),
    "lines": b"".join(THEIRS.lines()),
    "gzipped lines": b"".join(map(gzip.compress, THEIRS.lines())),
    "one document": json.dumps(THEIRS.document(), indent=2).encode(),
    "no indent": json.dumps(THEIRS.document(), indent=0).encode(),
    "a list after a newline": b"\n[" + b",\n".join(THEIRS.lines()) + b"]",
    "lines of Windows": b"".join(THEIRS.lines()).decode().replace("\n", "\r\n").encode("utf-16"),
    "Tempo's batches": as_tempo(THEIRS.document()),
    "Tempo's trace": json.dumps({"trace": THEIRS.document(), "metrics": {}}).encode(),
    "ids in base64": MessageToJson(encode_spans(THEIRS.spans)).encode(),
}
WHOLE = parse(THEIRS.protobuf()).spans


def test_a_span_is_read_as_the_sdk_made_it():
    made, read = THEIRS.spans[0], WHOLE[0]
    assert (read.trace_id, read.span_id, read.parent_span_id) == (
        f"{made.context.trace_id:032x}",
        f"{made.context.span_id:016x}",
        f"{made.parent.span_id:016x}",
    )
    assert (read.start_ns, read.end_ns, read.service) == (
        made.start_time,
        made.end_time,
        "helpdesk",
    )
    assert read.attributes == {**made.attributes, "list": ["a", "b"]}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_spans(encoding):
    parsed = parse(ENCODINGS[encoding])
    assert (len(parsed.spans), parsed.spans, parsed.issues) == (4, WHOLE, {})


@pytest.mark.parametrize("encoding", list(ENCODINGS)[:5])
def test_a_torn_end_costs_only_the_last_span(encoding):
    parsed = parse(ENCODINGS[encoding][:-40])
    assert (parsed.spans, parsed.issues) == (WHOLE[:-1], {"damaged": 1})


def test_damage_in_the_middle_is_counted_and_passed_over():
    first, second, third, fourth = THEIRS.lines()
    backwards = third.replace(b'"endTimeUnixNano":"17', b'"endTimeUnixNano":"16')
    metrics = b'{"resourceMetrics":[]}\n'
    parsed = parse(b"".join((first[50:], second, second[:18], b"\n", metrics, backwards, fourth)))
    assert (parsed.spans, parsed.issues) == (WHOLE[1::2], {"damaged": 3, "malformed": 1})


@given(st.sampled_from(list(ENCODINGS.values())), st.data())
def test_a_file_cut_anywhere_gives_only_spans_that_are_whole(whole, data):
    spans = parse(whole[: data.draw(st.integers(0, len(whole)))]).spans
    assert spans == [span for span in WHOLE if span in spans]


@given(st.sampled_from(list(ENCODINGS.values())), st.integers(0), st.binary(max_size=8))
def test_no_damage_raises_or_gives_an_unsound_span(whole, at, junk):
    at %= len(whole)
    for span in parse(whole[:at] + junk + whole[at + len(junk) :]).spans + parse(junk).spans:
        assert (len(span.trace_id), len(span.span_id)) == (32, 16)
        assert 0 < span.start_ns <= span.end_ns


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["parts", "role", "type", "content", "command"]), inner)
    ),
    max_leaves=5,
)


@given(st.data(), JSON)
def test_any_value_in_any_place_of_a_document_is_survived(data, value):
    document = holder = THEIRS.document()
    while True:
        key = data.draw(
            st.sampled_from(list(holder if isinstance(holder, dict) else range(len(holder))))
        )
        if not (
            isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 9))
        ):
            break
        holder = holder[key]
    holder[key] = value
    parsed = parse(json.dumps(document).encode())
    assert len(parsed.spans) <= 4


KEYS = [
    *GPT,
    *(names.INPUT_MESSAGES, names.OUTPUT_MESSAGES, names.TOOL_ARGUMENTS, names.ERROR_TYPE),
    *(names.AGENT, "first_content_ms", "ttft_ms", "input_tokens", "full_command", "user_prompt"),
]
NAMES = [
    *("chat m", "execute_tool t", "invoke_agent a", "trial", "wait", "verify", "held"),
    *(
        f"claude_code.{name}"
        for name in ("interaction", "llm_request", "tool", "tool.blocked_on_user")
    ),
]


@st.composite
def tangles(draw):
    spans = []
    for number in range(draw(st.integers(1, 8))):
        start_ns, parent = draw(st.integers(1, 20)) * 10**8, draw(st.none() | st.integers(0, 9))
        name = draw(st.sampled_from(NAMES))
        known = {names.OPERATION: name.split()[0]} if " " in name else {}
        known |= draw(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=3))
        end_ns = start_ns + draw(st.integers(0, 20)) * 10**8
        tries = tuple(
            RawEvent("gen_ai.request.attempt", at_ns) for at_ns in (start_ns, start_ns + 10**8)
        )
        ids = ("ab" * 16, f"{number:016x}", None if parent is None else f"{parent:016x}")
        spans.append(RawSpan(*ids, name, start_ns, end_ns, known, events=tries))
    return [*spans, RawSpan("ab" * 16, "f" * 16, None, "chat m", 10**9, 2 * 10**9, GPT)]


@given(tangles())
def test_any_tangle_of_spans_becomes_a_tree_whose_ledger_adds_up(trace):
    root, *rest = spans = trial_of(trace, lambda call: None).spans
    parents = {span.span_id: span.parent_span_id for span in rest}
    assert len(parents) == len(rest)
    for at in parents:
        for _ in rest:
            at = parents.get(at, at)
        assert at == root.span_id
    booked = ledger(root, spans)
    assert sum(booked.rows.values()) + booked.held_ns == root.end_ns - root.start_ns
    assert {account.phase for account in booked.rows}.isdisjoint({"setup", "tests", "harness"})
    assert WhatIfTree(root, spans).task_s_under(Change(tokens_per_s=100)) >= 0
    assert timeline(spans).steps
    assert trial_of(trace[::-1], lambda call: None).spans[0] == root
