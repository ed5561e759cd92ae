"""The simulated server's side of Anthropic Messages."""

import json
from collections.abc import Iterator
from typing import Literal

from threeclocks.servers.simulated import wire
from threeclocks.servers.simulated.families import check_claude_settings, simulated_family
from threeclocks.servers.simulated.wire import DueEvent, Prompt, RequestRefused, SimulatedAnswer
from threeclocks.spec.providers import Json

_KEYS = """model messages max_tokens system tools tool_choice stream thinking output_config speed
    service_tier temperature top_p top_k stop_sequences metadata cache_control container
    inference_geo context_management compaction diagnostics""".split()  # noqa: SIM905
_STOP_REASONS = {
    "done": "end_turn",
    "cap": "max_tokens",
    "refusal": "refusal",
    "unknown": "simulated_reason",
    "network_error": "network_error",
}
# Claude Code changes this line of its system prompt with each request, and the service ignores it.
_BILLING_LINE = "x-anthropic-billing-header"
_DELTAS = {
    "thinking": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "tool": ("input_json_delta", "partial_json"),
}


def parse_prompt(body: Json) -> Prompt:
    wire.check_keys(body, _KEYS)
    check_claude_settings(simulated_family(body["model"]), body)
    messages = [(message["role"], _blocks(message["content"])) for message in body["messages"]]
    system = _blocks(body.get("system") or [])
    bindings = _bindings(body, system, [blocks for _, blocks in messages])
    calls: list[str] = []
    for (role, blocks), binding in zip(messages, bindings, strict=False):
        if not blocks or any(
            block["type"] == "text" and not block["text"].strip() for block in blocks
        ):
            raise RequestRefused("messages: content must hold text that is not blank")
        wire.check_results(
            calls, [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        )
        calls = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if role == "assistant":
            _check_thinking(blocks, calls, binding)
    wire.check_results(calls, [])
    if "compaction" in body and "context_management" in body:
        raise RequestRefused("compaction: cannot be combined with context_management.")
    summaries = _take_compaction(messages)
    cleared_results = _clear_results(body, messages)
    blocks = [*body.get("tools", ()), *system, *summaries]
    for _, message_blocks in messages:
        blocks += message_blocks
    marks = [part["cache_control"] for part in (*blocks, body) if part.get("cache_control")]
    if len(marks) > 4:
        raise RequestRefused("A maximum of 4 blocks with cache_control may be provided.")
    replies = [
        content for role, content in messages if role == "assistant" and wire.is_scripted(content)
    ]
    call_ids = [block["id"] for reply in replies for block in reply if block["type"] == "tool_use"]
    return Prompt(
        parts=[
            {key: value for key, value in block.items() if key != "cache_control"}
            for block in blocks
        ],
        opening=wire.content_text(messages[0][1])
        + "".join(block["content"] for block in summaries),
        turn=len(replies),
        max_tokens=body["max_tokens"],
        cache=_cache_mode(marks),
        tools=wire.tools_of(body),
        last_call_id=call_ids[-1] if call_ids else "",
        binding=bindings[-1],
        told=wire.content_text(messages[-1][1]),
        wants_compaction="compaction" in body,
        cleared_results=cleared_results,
    )


def _take_compaction(messages: list[tuple[str, list[Json]]]) -> list[Json]:
    """Takes out the first message if it is a compaction block, and returns that block."""
    if messages[0][1][0]["type"] != "compaction":
        return []
    _, blocks = messages.pop(0)
    if blocks[0].get("signature") != wire.signature(blocks[0]["content"]):
        raise RequestRefused("The compaction block must be sent back unchanged.")
    return blocks


def _clear_results(body: Json, messages: list[tuple[str, list[Json]]]) -> int:
    """Applies a `clear_tool_uses` edit that counts tool uses. Returns how many it cleared."""
    results = [block for _, blocks in messages for block in blocks if "tool_use_id" in block]
    for edit in (body.get("context_management") or {}).get("edits", ()):
        trigger = edit.get("trigger", {})
        if trigger.get("type") == "tool_uses" and len(results) > trigger["value"]:
            kept = edit.get("keep", {"value": 3})["value"]
            old = results[: max(len(results) - kept, 0)]
            for result in old:
                result["content"] = "[cleared]"
            return len(old)
    return 0


def _cache_mode(marks: list[Json]) -> Literal["off", "5m", "1h"]:
    if not marks:
        return "off"
    return "1h" if marks[-1].get("ttl") == "1h" else "5m"


def _bindings(body: Json, system: list[Json], messages: list[list[Json]]) -> list[str]:
    """The digest to which thinking is bound in each message, and last in the coming reply."""
    on_mismatch = (body.get("thinking") or {}).get("block_binding") or {}
    dropped = on_mismatch.get("prefix_mismatch_behavior") == "drop_block"
    if dropped or not simulated_family(body["model"]).binds_thinking:
        return [""] * (len(messages) + 1)
    instructions = [block for block in system if not block["text"].startswith(_BILLING_LINE)]
    return wire.bindings(
        "".join(block.get("text") or wire.content_text(block.get("content")) for block in blocks)
        for blocks in (instructions, *messages)
    )


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _check_thinking(blocks: list[Json], calls: list[str], binding: str) -> None:
    if blocks[-1]["type"] in ("thinking", "redacted_thinking"):
        raise RequestRefused("The final block in an assistant message cannot be `thinking`.")
    thoughts = [block for block in blocks if block["type"] == "thinking"]
    for thought in thoughts:
        if thought.get("signature") != wire.signature(thought["thinking"], binding):
            raise RequestRefused(
                "Invalid signature in thinking block: it, or what came before, changed."
            )
    if not thoughts and any(map(wire.came_after_thinking, calls)):
        raise RequestRefused(
            "The thinking block before a tool_use block must be sent back unchanged"
        )


def events(body: Json, prompt: Prompt, answer: SimulatedAnswer) -> Iterator[DueEvent]:
    new, written = answer.input_tokens - answer.cache_read_tokens, answer.cache_write_tokens
    counts = {
        "input_tokens": new - written,
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": answer.cache_read_tokens,
    }
    writes_by_ttl = {
        f"ephemeral_{ttl}_input_tokens": written if prompt.cache == ttl else 0
        for ttl in ("5m", "1h")
    }
    usage = {
        **(dict.fromkeys(counts, 0) if prompt.wants_compaction else counts),
        "output_tokens": 1,
        "cache_creation": writes_by_ttl,
        "service_tier": "standard",
    }
    message: Json = {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [],
        "stop_reason": None,
        "usage": {**usage, "speed": body.get("speed", "standard")},
    }
    yield None, {"type": "message_start", "message": message}
    yield None, {"type": "ping"}
    if prompt.wants_compaction:
        yield from _compaction_events(answer, counts)
        return
    for index, block, tokens in wire.numbered(answer):
        opened: Json = {"type": block.kind, block.kind: ""}
        if block.kind == "tool":
            opened = {"type": "tool_use", "id": block.id, "name": block.tool, "input": {}}
        yield tokens[0][0], {"type": "content_block_start", "index": index, "content_block": opened}
        kind, key = _DELTAS[block.kind]
        deltas = [(number, {"type": kind, key: token}) for number, token in tokens]
        if block.kind == "thinking":
            signature = wire.signature(block.text, prompt.binding)
            signed = {"type": "signature_delta", "signature": signature}
            deltas.append((tokens[-1][0], signed))
        for number, delta in deltas:
            yield number, {"type": "content_block_delta", "index": index, "delta": delta}
        yield tokens[-1][0], {"type": "content_block_stop", "index": index}
    reason = _STOP_REASONS[answer.finish]
    if answer.finish == "done" and answer.calls_tools:
        reason = "tool_use"
    details = {"thinking_tokens": answer.reasoning_tokens}
    usage = {**counts, "output_tokens": answer.output_tokens, "output_tokens_details": details}
    last = answer.last_token
    ended: Json = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    if prompt.cleared_results:
        edit = {"type": "clear_tool_uses_20250919", "cleared_tool_uses": prompt.cleared_results}
        ended["context_management"] = {"applied_edits": [edit]}
    yield last, ended
    yield last, {"type": "message_stop"}


def _compaction_events(answer: SimulatedAnswer, counts: Json) -> Iterator[DueEvent]:
    """The summary comes whole, and its tokens are counted in an iteration of their own."""
    text, last = answer.blocks[0].text, answer.last_token
    block = {"type": "compaction", "content": text, "signature": wire.signature(text)}
    yield last, {"type": "content_block_start", "index": 0, "content_block": block}
    yield last, {"type": "content_block_stop", "index": 0}
    iteration = {"type": "compaction", **counts, "output_tokens": answer.output_tokens}
    usage = {"input_tokens": 0, "output_tokens": 0, "iterations": [iteration]}
    yield last, {"type": "message_delta", "delta": {"stop_reason": "compaction"}, "usage": usage}
    yield last, {"type": "message_stop"}


def unstreamed(events: list[Json], prompt: Prompt, answer: SimulatedAnswer) -> Json:
    message, ended = events[0]["message"], events[-2]
    content: list[Json] = []
    for block in answer.blocks:
        if block.kind == "tool":
            arguments = {} if answer.finish == "cap" else json.loads(block.text)
            content.append(
                {"type": "tool_use", "id": block.id, "name": block.tool, "input": arguments}
            )
        elif block.kind == "thinking":
            signature = wire.signature(block.text, prompt.binding)
            content.append({"type": "thinking", "thinking": block.text, "signature": signature})
        else:
            content.append({"type": "text", "text": block.text})
    return {
        **message,
        **ended["delta"],
        "content": content,
        "usage": message["usage"] | ended["usage"],
    }


def error(status: int, message: str, code: str | None = None) -> Json:
    kinds = {404: "not_found_error", 429: "rate_limit_error", 500: "api_error"}
    error_body: Json = {"type": kinds.get(status, "invalid_request_error"), "message": message}
    if code and code != error_body["type"]:
        error_body["details"] = {"error_code": code}
    return {"type": "error", "error": error_body}
