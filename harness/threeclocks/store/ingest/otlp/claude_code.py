"""Claude Code's own spans, rewritten into the GenAI conventions.

claude_code.interaction
├─ claude_code.llm_request
└─ claude_code.tool  > tool.blocked_on_user, tool.execution, and a sub-agent's requests and tools
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.otlp.conventions import BACKOFF, HELD, HOUR_TOKENS, figure, word
from threeclocks.store.ingest.otlp.parsing import RawSpan, with_known

SIDE_AGENT = "threeclocks.side_agent"  # on a call that is not the main conversation's
FIRST_EVENT = "threeclocks.first_event"  # its TTFT_S ends at the first event of the stream
PART_OF_A_TOOL = "part_of_a_tool"  # the operation of a span that its tool has taken in

_INTERACTION = "claude_code.interaction"
_REQUEST = "claude_code.llm_request"
_TOOL = "claude_code.tool"
_BLOCKED, _EXECUTION = f"{_TOOL}.blocked_on_user", f"{_TOOL}.execution"
_DECIDED_WITH_NO_PERSON = ("config", "hook")
_MAIN_SOURCES = ("repl_main_thread", "sdk")


def conventional(trace: Sequence[RawSpan]) -> Iterator[RawSpan]:
    """The trace with Claude Code's spans rewritten. Spans of other programs pass unchanged."""
    if not any(span.name.startswith("claude_code.") for span in trace):
        yield from trace
        return
    tools = {span.span_id: span for span in trace if span.name == _TOOL}
    parts: defaultdict[str | None, list[RawSpan]] = defaultdict(list)
    for span in trace:
        if span.name in (_BLOCKED, _EXECUTION):
            parts[span.parent_span_id].append(span)
    for span in trace:
        tool = tools.get(span.parent_span_id or "")
        if span.name == _INTERACTION:
            yield _interaction(span)
        elif span.name == _REQUEST:
            yield from _request(span)
        elif span.name == _TOOL:
            yield _tool(span, parts[span.span_id])
        elif _waits_for_the_person(span):
            # Beside its tool and not inside it, so that the tool's time is the tool's alone.
            parent = (tool or span).parent_span_id
            held = {names.OPERATION: HELD, names.REASON: names.PERSON}
            yield span._replace(parent_span_id=parent, attributes=held)
        elif span.name in (_BLOCKED, _EXECUTION):
            yield span._replace(attributes={names.OPERATION: PART_OF_A_TOOL})
        else:
            yield span


def _waits_for_the_person(span: RawSpan) -> bool:
    return span.name == _BLOCKED and word(span, "source") not in _DECIDED_WITH_NO_PERSON


def _interaction(span: RawSpan) -> RawSpan:
    prompt, session = span.attributes.get("user_prompt"), word(span, "session.id")
    asked = [{"role": "user", "parts": [{"type": "text", "content": prompt}]}]
    known = {
        names.OPERATION: Op.AGENT,
        names.TASK: f"session {session[:8]}" if session else None,
        names.INPUT_MESSAGES: None if prompt in (None, "<REDACTED>") else asked,
    }
    return with_known(span, known)


def _request(span: RawSpan) -> Iterator[RawSpan]:
    """The call, after a span of back-off for any earlier tries."""
    uncached = figure(span, "input_tokens")  # as the API counts: without the cache
    read, written = figure(span, "cache_read_tokens"), figure(span, "cache_creation_tokens")
    source = word(span, "query_source_safe", "query_source")
    if not source and word(span, "llm_request.context") == "standalone":
        source = "side"
    # ttft_ms ends at `message_start`, before any token. The releases that have nothing better are
    # those with no query_source_safe.
    first_ms = figure(span, "first_content_ms")
    is_old = first_ms is None and "query_source_safe" not in span.attributes
    if is_old:
        first_ms = figure(span, "ttft_ms")
    failed = span.attributes.get("success") in (False, "false")
    known = {
        names.OPERATION: Op.CHAT,
        names.MODEL: word(span, names.MODEL, "model"),
        names.PROVIDER: word(span, names.PROVIDER, "gen_ai.system") or "anthropic",
        names.INPUT_TOKENS: None if uncached is None else uncached + (read or 0) + (written or 0),
        names.OUTPUT_TOKENS: figure(span, "output_tokens"),
        names.CACHE_READ_TOKENS: read,
        names.CACHE_WRITE_TOKENS: written,
        HOUR_TOKENS: written if word(span, "cache_ttl") == "1h" else None,
        names.SPEED: "fast" if word(span, "speed") == "fast" else None,
        names.HTTP_STATUS: figure(span, "status_code"),
        names.ERROR_TYPE: (word(span, "error_class") or "error") if failed else None,
        SIDE_AGENT: None if not source or source.startswith(_MAIN_SOURCES) else source,
        FIRST_EVENT: is_old,
    }
    # One span holds every try, and an event marks the start of each.
    tries = sorted(event.at_ns for event in span.events if event.name == "gen_ai.request.attempt")
    start_ns = span.start_ns
    if len(tries) > 1 and span.start_ns < tries[-1] < span.end_ns:
        start_ns, span_id = tries[-1], digest(span.span_id)
        retries = {names.OPERATION: BACKOFF, names.REASON: "earlier tries"}
        yield span._replace(span_id=span_id, end_ns=start_ns, attributes=retries, error=None)
    # Both times count from the last try, and so need its start.
    if first_ms is not None and (start_ns > span.start_ns or (figure(span, "attempt") or 1) == 1):
        known[names.TTFT_S] = first_ms / 1000
    yield with_known(span, known)._replace(start_ns=start_ns)


def _tool(span: RawSpan, parts: Sequence[RawSpan]) -> RawSpan:
    waited_ns = (part.end_ns for part in parts if _waits_for_the_person(part))
    start_ns = min(max((span.start_ns, *waited_ns)), span.end_ns)
    failed = any(part.attributes.get("success") in (False, "false") for part in parts)
    argument_keys = {"command": "full_command", "file_path": "file_path"}
    arguments = {
        name: span.attributes[key] for name, key in argument_keys.items() if key in span.attributes
    }
    known = {
        names.OPERATION: Op.TOOL,
        names.TOOL: word(span, "tool_name"),
        names.TOOL_CALL_ID: word(span, "tool_use_id"),
        names.TOOL_ARGUMENTS: json.dumps(arguments, ensure_ascii=False) if arguments else None,
        names.ERROR_TYPE: "tool_error" if failed else None,
    }
    return with_known(span, known)._replace(start_ns=start_ns)
