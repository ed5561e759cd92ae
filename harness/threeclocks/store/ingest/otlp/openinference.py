"""OpenInference's spans, as Phoenix's instrumentors write them, in the GenAI conventions."""

import json
import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.store.ingest.otlp import usage_keys
from threeclocks.store.ingest.otlp.conventions import EMBEDDINGS, figure, word
from threeclocks.store.ingest.otlp.parsing import RawSpan

_KIND = "openinference.span.kind"
_OPERATIONS = {
    "LLM": Op.CHAT,
    "EMBEDDING": EMBEDDINGS,
    "TOOL": Op.TOOL,
    "RETRIEVER": "retrieval",
    "AGENT": Op.AGENT,
}
_COUNT_PREFIX = "llm.token_count."
# A list of messages is flattened into keys, such as llm.input_messages.0.message.role.
_MESSAGE_KEY = re.compile(r"llm\.(input|output)_messages\.(\d{1,6})\.message\.(.+)")
_SAME_CALL_NS = 50 * 10**6
_PROVIDERS = {"vertexai": "google", "mistralai": "mistral", "xai": "x-ai"}


def conventional(trace: list[RawSpan]) -> list[RawSpan]:
    """The trace with the conventions' attributes added. Other libraries' spans pass unchanged."""
    if not any(_KIND in span.attributes for span in trace):
        return trace
    spans = [_rewritten(span) if _KIND in span.attributes else span for span in trace]
    calls = [span for span in spans if span.attributes.get(_KIND) == "LLM"]
    calls.sort(key=lambda call: (call.start_ns, call.span_id))
    outer_ids = {
        inner.span_id: outer.span_id for outer, inner in pairwise(calls) if _are_one(outer, inner)
    }
    return [
        span._replace(parent_span_id=outer_ids[span.span_id]) if span.span_id in outer_ids else span
        for span in spans
    ]


def _are_one(outer: RawSpan, inner: RawSpan) -> bool:
    """Whether a framework's instrumentor and its SDK's both report one call.

    LangChain's does not make its span the current one, so the SDK's is not under it.
    """
    apart_ns = max(inner.start_ns - outer.start_ns, abs(outer.end_ns - inner.end_ns))
    counts = {figure(call, f"{_COUNT_PREFIX}prompt") for call in (outer, inner)} - {None}
    return (
        outer.name != inner.name
        and outer.parent_span_id != inner.span_id
        and apart_ns <= _SAME_CALL_NS
        and len(counts) <= 1
    )


def _rewritten(span: RawSpan) -> RawSpan:
    kind = (word(span, _KIND) or "").upper()
    # A chain is no step, though it may repeat its calls' model and tokens.
    known: dict[str, Any] = {names.OPERATION: _OPERATIONS.get(kind, "chain")}
    if kind in ("LLM", "EMBEDDING"):
        known |= _of_call(span)
    elif kind in ("TOOL", "RETRIEVER"):
        known[names.TOOL] = word(span, "tool.name")
        known[names.TOOL_CALL_ID] = word(span, "tool.id", "tool_call.id")
        known[names.TOOL_ARGUMENTS] = span.attributes.get("input.value")
        known[names.TOOL_RESULT] = span.attributes.get("output.value")
    elif kind == "AGENT":
        known[names.AGENT] = word(span, "agent.name", "graph.node.id") or span.name
    added = {key: value for key, value in known.items() if value is not None}
    return span._replace(attributes={**added, **span.attributes})


def _of_call(span: RawSpan) -> dict[str, Any]:
    provider = word(span, "llm.provider", "llm.system")
    known: dict[str, Any] = {
        names.MODEL: word(span, "llm.request.model_name", "llm.model_name", "embedding.model_name"),
        names.RESPONSE_MODEL: word(span, "llm.response.model_name"),
        names.PROVIDER: provider and _PROVIDERS.get(provider.lower(), provider.lower()),
        "gen_ai.response.finish_reasons": word(span, "llm.finish_reason"),
    }
    messages: defaultdict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for key, value in span.attributes.items():
        if key.startswith(_COUNT_PREFIX):
            known[usage_keys.PREFIX + key.removeprefix(_COUNT_PREFIX)] = value
        elif match := _MESSAGE_KEY.fullmatch(key):
            messages[match[1], int(match[2])][match[3]] = value
    for side, key in (("input", names.INPUT_MESSAGES), ("output", names.OUTPUT_MESSAGES)):
        if listed := [_message(messages[place]) for place in sorted(messages) if place[0] == side]:
            known[key] = json.dumps(listed, ensure_ascii=False)
    return known


def _message(flat: dict[str, Any]) -> dict[str, Any]:
    parts = []
    for key, value in flat.items():
        if key == "content" or key.endswith("message_content.text"):
            parts.append({"type": "text", "content": value})
        elif key.endswith("tool_call.function.name"):
            arguments = flat.get(f"{key.removesuffix('name')}arguments", "")
            parts.append({"type": "tool_call", "name": value, "arguments": arguments})
    return {"role": flat.get("role"), "parts": parts}
