"""From the GenAI semantic conventions, old and new, to our own attributes.

Only what is named here is kept. Any other attribute may hold a prompt, which nothing could then
keep from being exported.
"""

import json
from collections.abc import Sequence
from typing import Any

from threeclocks.spans import names
from threeclocks.spans.kinds import of_tool, tool_name
from threeclocks.spans.names import Op
from threeclocks.spans.span import Value
from threeclocks.store.ingest.otlp.parsing import RawSpan
from threeclocks.store.ingest.otlp.usage_keys import keys_by_meaning

Attributes = dict[str, Value | None]

EMBEDDINGS = "embeddings"
HELD, BACKOFF = "threeclocks.held", "threeclocks.backoff"  # the conventions have no such words
_OPERATIONS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", EMBEDDINGS), Op.CHAT),
    **dict.fromkeys(("execute_tool", "retrieval"), Op.TOOL),
    "invoke_agent": Op.AGENT,
    HELD: Op.HELD,
    BACKOFF: Op.BACKOFF,
}
_TOKENS = (
    names.INPUT_TOKENS,
    names.OUTPUT_TOKENS,
    names.CACHE_READ_TOKENS,
    names.CACHE_WRITE_TOKENS,
    names.REASONING_TOKENS,
)
HOUR_TOKENS = "anthropic.usage.cache_creation.ephemeral_1h_input_tokens"
_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"  # any chunk ends it, so it is no first token
_TIERS = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "anthropic.response.service_tier",
)
_MOST = 10**9  # tokens or seconds
_NAME_CHARS = 200


def operation_of(span: RawSpan) -> Op | None:
    """What kind of step a span is. None if it is no agent, call or tool."""
    if named := word(span, names.OPERATION):
        return _OPERATIONS.get(named)
    if not any(key.startswith("gen_ai.") for key in span.attributes):
        return None
    is_call = word(span, names.MODEL) and has_usage(span)
    return _OPERATIONS.get(span.name.partition(" ")[0], Op.CHAT if is_call else None)


def has_usage(span: RawSpan) -> bool:
    keys = keys_by_meaning(span.attributes)
    return names.INPUT_TOKENS in keys and _usage(span)[names.INPUT_TOKENS] is not None


def embeds(span: RawSpan) -> bool:
    """Whether the span is a call for embeddings."""
    return (word(span, names.OPERATION) or span.name.partition(" ")[0]) == EMBEDDINGS


def word(span: RawSpan, *keys: str) -> str | None:
    """The text of the first of `keys` that has any, cut to the length of a name."""
    attributes = span.attributes
    for key in keys:
        if key in attributes:
            value = attributes[key]
            if isinstance(value, str) and (text := value.strip()):
                return text[:_NAME_CHARS]
    return None


def figure(span: RawSpan, *keys: str) -> float | None:
    """The number of the first of `keys` that has a plausible one."""
    for key in keys:
        if (value := span.attributes.get(key)) is None:
            continue
        if type(value) is int and 0 <= value <= _MOST:
            return value
        if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 10:
            return int(value)
        if isinstance(value, float) and 0 <= value <= _MOST:
            return value
    return None


def of_call(span: RawSpan) -> Attributes:
    """Our attributes for a call of a model."""
    status = _whole(figure(span, names.HTTP_STATUS))
    error, usage = _error(span), _usage(span)
    refused = status is not None and status >= 400
    if status == 429:
        error = "throttled"
    elif refused and not error:
        error = str(status)
    reasons = span.attributes.get("gen_ai.response.finish_reasons")
    reason = reasons[0] if isinstance(reasons, list) and reasons else reasons
    ttft_s = figure(span, names.TTFT_S)
    if error or (ttft_s or 0) * 1e9 > span.end_ns - span.start_ns:
        ttft_s = None
    return {
        names.PROVIDER: word(span, names.PROVIDER, "gen_ai.system"),
        names.MODEL: word(span, names.MODEL, names.RESPONSE_MODEL),
        names.RESPONSE_MODEL: word(span, names.RESPONSE_MODEL),
        names.SERVER_ADDRESS: word(span, names.SERVER_ADDRESS),
        names.REQUEST_ID: word(span, "gen_ai.response.id"),
        names.STOP_REASON: reason[:_NAME_CHARS] if isinstance(reason, str) else None,
        names.SERVICE_TIER: word(span, *_TIERS),
        names.SPEED: word(span, names.SPEED, "anthropic.response.speed"),
        names.OK: not error,
        names.ERROR_TYPE: error,
        names.ERROR_MESSAGE: span.error or None,
        names.HTTP_STATUS: status,
        names.COST_USD: 0.0 if refused and not any(usage.values()) else None,
        names.TTFT_S: ttft_s,
        _FIRST_CHUNK: figure(span, _FIRST_CHUNK),
        names.OUTPUT_MESSAGES: _text(span, names.OUTPUT_MESSAGES),
        names.UNKNOWN_USAGE: _unknown_usage(span),
        **usage,
    }


def of_tool_call(span: RawSpan) -> Attributes:
    """Our attributes for a call of a tool."""
    tool = word(span, names.TOOL) or span.name.removeprefix(Op.TOOL).strip()[:_NAME_CHARS] or "tool"
    arguments = _loaded(span.attributes.get(names.TOOL_ARGUMENTS))
    kind, command = of_tool(tool, arguments if isinstance(arguments, dict) else {}, {})
    return {
        names.TOOL: tool_name(tool),
        names.TOOL_CALL_ID: word(span, names.TOOL_CALL_ID),
        names.TOOL_KIND: "search" if word(span, names.OPERATION) == "retrieval" else kind,
        names.TOOL_COMMAND: command,
        names.ERROR_TYPE: _error(span),
        names.ERROR_MESSAGE: span.error or None,
        names.TOOL_ARGUMENTS: _text(span, names.TOOL_ARGUMENTS),
        names.TOOL_RESULT: _text(span, names.TOOL_RESULT),
    }


def prompt_of(span: RawSpan) -> Attributes:
    """The system prompt, and the user's last message: a call's input is the whole conversation."""
    messages = _loaded(span.attributes.get(names.INPUT_MESSAGES))
    listed = messages if isinstance(messages, list) else []
    asked = [
        message for message in listed if isinstance(message, dict) and message.get("role") == "user"
    ]
    prompt: Attributes = {
        names.SYSTEM_INSTRUCTIONS: _text(span, names.SYSTEM_INSTRUCTIONS),
        names.INPUT_MESSAGES: json.dumps(asked[-1:]) if asked else None,
    }
    return {key: value for key, value in prompt.items() if value}


def _usage(span: RawSpan) -> dict[str, int | None]:
    """The token counts, where input includes the cache and output includes the reasoning."""
    if not (keys := keys_by_meaning(span.attributes)):
        return dict.fromkeys(_TOKENS)
    tokens: dict[str, int | None] = dict.fromkeys(_TOKENS)
    for name in _TOKENS:
        if name in keys:
            tokens[name] = _token_count(span, keys[name])
    written = tokens[names.CACHE_WRITE_TOKENS] or 0
    cached = (tokens[names.CACHE_READ_TOKENS] or 0) + written
    input_tokens = tokens[names.INPUT_TOKENS]
    # A total that is less than its part is the provider's own count, which leaves that part out.
    if input_tokens is not None and input_tokens < cached:
        tokens[names.INPUT_TOKENS] = input_tokens + cached
    elif input_tokens == 0:  # no call has no input: the library had no count
        return dict.fromkeys(tokens)
    output, reasoning = tokens[names.OUTPUT_TOKENS], tokens[names.REASONING_TOKENS] or 0
    if input_tokens and embeds(span):
        tokens[names.OUTPUT_TOKENS] = 0
    elif output is not None and output < reasoning:
        tokens[names.OUTPUT_TOKENS] = output + reasoning
    if written:
        hour = _token_count(span, [HOUR_TOKENS, *keys.get(names.CACHE_WRITE_1H_TOKENS, ())])
        tokens[names.CACHE_WRITE_1H_TOKENS] = min(hour or 0, written) or None
    return tokens


def _token_count(span: RawSpan, spellings: Sequence[str]) -> int | None:
    """A library may fill one spelling with 0, and pass the provider's count on under another."""
    for key in spellings:
        if tokens := figure(span, key):
            return round(tokens)
    return _whole(figure(span, *spellings))


def _unknown_usage(span: RawSpan) -> str | None:
    """The usage keys that hold a count and were not read, as a JSON list."""
    unknown = keys_by_meaning(span.attributes).get(None, ())
    if not unknown:
        return None
    counted = sorted(key[:_NAME_CHARS] for key in unknown if figure(span, key))
    return json.dumps(counted) if counted else None


def _error(span: RawSpan) -> str | None:
    kind = word(span, names.ERROR_TYPE)
    if kind is None:
        return None if span.error is None else "error"
    return names.CANCELLED if kind.endswith(("CancelledError", "AbortError")) else kind


def _whole(number: float | None) -> int | None:
    return None if number is None else round(number)


def _text(span: RawSpan, key: str) -> str | None:
    value = span.attributes.get(key)
    return value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False)


def _loaded(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
