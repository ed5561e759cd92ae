"""The Anthropic Messages dialect."""

import base64
from collections import defaultdict
from collections.abc import Sequence

from threeclocks.models.dialects.anthropic_usage import UsageCounter
from threeclocks.models.dialects.parsed_request import (
    ParsedRequest,
    RequestMessage,
    chat_message,
    content_text,
)
from threeclocks.models.dialects.think_tags import ThinkTags
from threeclocks.models.reply import Compaction, Reply, Tool, ToolCall, ToolResult
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json

_THINKING = ("thinking", "redacted_thinking")


def user_turn(text: str, png: bytes | None = None) -> list[Json]:
    content: list[Json] = [{"type": "text", "text": text}]
    if png:
        data = base64.b64encode(png).decode()
        source = {"type": "base64", "media_type": "image/png", "data": data}
        content.append({"type": "image", "source": source})
    return [{"role": "user", "content": content}]


def result_turn(results: Sequence[ToolResult]) -> list[Json]:
    content = [
        {
            "type": "tool_result",
            "tool_use_id": result.call_id,
            "content": result.text,
            "is_error": result.is_error,
        }
        for result in results
    ]
    return [{"role": "user", "content": content}]


def empty_turn() -> list[Json]:
    return []  # the service refuses an empty turn, and joins two user turns in a row


def request(model: Model, system: str, tools: Sequence[Tool], history: list[Json]) -> Json:
    cache_mark: Json = {}
    if model.table.cache != "off":
        ttl = {"ttl": "1h"} if model.table.cache_ttl == "1h" else {}
        cache_mark = {"cache_control": {"type": "ephemeral", **ttl}}
    *previous, last = history
    *blocks, last_block = last["content"]
    body = {
        **model.body,
        "messages": [*previous, {**last, "content": [*blocks, last_block | cache_mark]}],
    }
    if system:
        shared = cache_mark if model.table.cache == "shared" else {}
        body["system"] = [{"type": "text", "text": system, **shared}]
    if tools:
        # Otherwise the server holds arguments back, and their decoding looks like waiting.
        eager = {"eager_input_streaming": True} if model.provider.eager_tools else {}
        body["tools"] = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": tool.parameters,
                **eager,
            }
            for tool in tools
        ]
    return body


def compaction_request(body: Json) -> Json:
    # The service refuses the two fields together.
    kept = {key: value for key, value in body.items() if key != "context_management"}
    return {**kept, "compaction": {"type": "summarize"}}


def parse_request(body: Json) -> ParsedRequest:
    history = [chat_message("system", body.get("system"))]
    for message in body["messages"]:
        content = message["content"]
        if isinstance(content, list):
            history += [_tool_result(block) for block in content if block["type"] == "tool_result"]
        history.append(chat_message(message["role"], content))
    return ParsedRequest.of(body, history)


def _tool_result(block: Json) -> RequestMessage:
    text = content_text(block.get("content"))
    return RequestMessage("tool", text, block["tool_use_id"], bool(block.get("is_error")))


def as_events(body: Json) -> list[Json]:
    blocks = enumerate(body["content"])
    return [
        {"type": "message_start", "message": body},
        *(
            {"type": "content_block_start", "index": index, "content_block": block}
            for index, block in blocks
        ),
        {"type": "message_delta", "delta": body, "usage": body.get("usage")},
        {"type": "message_stop"},
    ]


class _MessagesReader:
    """Builds a reply from the events of a Messages stream."""

    def __init__(self) -> None:
        self.reply = Reply()
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._usage = UsageCounter(self.reply)
        self._tags = ThinkTags(self.reply)

    def feed(self, at_ns: int, event: Json) -> None:
        reply = self.reply
        match event.get("type"):
            case "content_block_delta":
                self._delta(at_ns, event["index"], event["delta"])
            case "content_block_start":
                self._start(at_ns, event["index"], event["content_block"])
            case "message_start":
                message = event["message"]
                reply.id, reply.model = message.get("id"), message.get("model")
                self._usage.count(message.get("usage"))
            case "message_delta":
                reply.stop_reason = event["delta"].get("stop_reason") or reply.stop_reason
                if reply.stop_reason == "refusal":
                    self._usage.note_refusal(event["delta"].get("stop_details"))
                self._usage.count(event.get("usage"))
                reply.usage_is_final = reply.usage_is_final or bool(event.get("usage"))
                edits = (event.get("context_management") or {}).get("applied_edits") or ()
                if cleared := sum(int(edit.get("cleared_tool_uses") or 0) for edit in edits):
                    reply.cleared_results = cleared
            case "message_stop":
                reply.complete = reply.closed = True

    def _start(self, at_ns: int, index: int, block: Json) -> None:
        self._blocks[index] = block
        if block["type"] == "text":
            self._tags.feed(at_ns, block.get("text") or "")
            return
        self._tags.flush()
        if block["type"] == "fallback":
            self._usage.note_refusal(block.get("trigger"))
        if block["type"] == "tool_use":
            self.reply.add_tool_output(at_ns, block["name"])
        elif block["type"] in _THINKING:
            self.reply.add_thinking(at_ns, block.get("thinking") or "")
        else:  # the server's own work, such as compaction
            self.reply.add_thinking(at_ns)

    def _delta(self, at_ns: int, index: int, delta: Json) -> None:
        for key, piece in delta.items():
            if key == "type" or not piece or not isinstance(piece, str):
                continue
            self._pieces[index, key].append(piece)
            if key == "text":
                self._tags.feed(at_ns, piece)
            elif key == "partial_json" and self._blocks[index]["type"] == "tool_use":
                self.reply.add_tool_output(at_ns, piece)
            elif key == "thinking":
                self.reply.add_thinking(at_ns, piece)

    def finish(self) -> None:
        self._tags.flush()
        for (index, key), pieces in self._pieces.items():
            if block := self._blocks.get(index):
                block[key] = (block.get(key) or "") + "".join(pieces)
        content = []
        for block in self._blocks.values():
            if "partial_json" in block or block["type"] == "tool_use":
                call = ToolCall.of(
                    block["id"],
                    block["name"],
                    block.pop("partial_json", None) or block.get("input"),
                )
                block["input"] = call.parsed() or {}
                if block["type"] == "tool_use":
                    self.reply.tool_calls.append(call)
            elif block["type"] == "text":
                if not block.get("text", "").strip():
                    continue  # the service refuses a blank text block
            elif block["type"] != "thinking" or block.get("signature"):
                # Claude's thinking is a summary or hidden. Other servers stream all, unsigned.
                self.reply.thinking_is_whole = False
            content.append(block)
        # The service refuses a turn that ends in thinking.
        while content and content[-1]["type"] in _THINKING:
            content.pop()
        self.reply.history = [{"role": "assistant", "content": content}] if content else []
        for block in content:
            if block["type"] == "compaction" and block.get("content"):
                self.reply.compaction = Compaction(block["content"], tuple(self.reply.history))


reader = _MessagesReader
