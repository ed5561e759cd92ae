"""The OpenAI Responses dialect. The provider stores nothing, so each item is sent back."""

import base64
from collections.abc import Sequence

from threeclocks.models.dialects.parsed_request import (
    ParsedRequest,
    RequestMessage,
    chat_message,
    content_text,
)
from threeclocks.models.dialects.think_tags import ThinkTags
from threeclocks.models.dialects.usage_keys import RESPONSES_KEYS, unknown_keys
from threeclocks.models.reply import Compaction, Reply, Tool, ToolCall, ToolResult, Usage
from threeclocks.spans.names import Ending
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json

# The tool calls that the client runs. The built-in agent makes only function calls.
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call")


def user_turn(text: str, png: bytes | None = None) -> list[Json]:
    content: list[Json] = [{"type": "input_text", "text": text}]
    if png:
        url = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        content.append({"type": "input_image", "image_url": url, "detail": "auto"})
    return [{"type": "message", "role": "user", "content": content}]


def result_turn(results: Sequence[ToolResult]) -> list[Json]:
    return [
        {"type": "function_call_output", "call_id": result.call_id, "output": result.text}
        for result in results
    ]


def empty_turn() -> list[Json]:
    return []


def request(model: Model, system: str, tools: Sequence[Tool], history: list[Json]) -> Json:
    body: Json = {"store": False, "include": ["reasoning.encrypted_content"], **model.body}
    body["input"] = history
    if system and model.table.cache == "shared" and model.has_cache_breakpoints:
        # The implicit breakpoint is at the last message, which no other trial has. `instructions`
        # cannot carry one.
        part = {
            "type": "input_text",
            "text": system,
            "prompt_cache_breakpoint": {"mode": "explicit"},
        }
        body["input"] = [{"type": "message", "role": "developer", "content": [part]}, *history]
    elif system:
        body["instructions"] = system
    if tools:
        # Strict mode, the default here alone, would make optional arguments required.
        body["tools"] = [{"type": "function", "strict": False, **vars(tool)} for tool in tools]
    return body


def compaction_request(body: Json) -> Json:
    return {**body, "input": [*body["input"], {"type": "compaction_trigger"}]}


def parse_request(body: Json) -> ParsedRequest:
    items = body.get("input") or []
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    # Codex offers its tools to current models in an item of the input.
    added = [
        tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]
    ]
    body = body | {"tools": [*(body.get("tools") or ()), *added]}
    return ParsedRequest.of(
        body, [chat_message("system", body.get("instructions")), *map(_request_message, items)]
    )


def _request_message(item: Json) -> RequestMessage:
    if item.get("type", "").endswith("_call_output"):
        return RequestMessage(
            "tool", content_text(item.get("output")), item.get("call_id") or item["id"]
        )
    return chat_message(item.get("role", "assistant"), item.get("content"))


def as_events(body: Json) -> list[Json]:
    return [
        {"type": "response.created", "response": body},
        *({"type": "response.output_item.added", "item": item} for item in body["output"]),
        {"type": f"response.{body.get('status') or 'completed'}", "response": body},
    ]


class _ResponsesReader:
    """Builds a reply from the events of a Responses stream."""

    def __init__(self) -> None:
        self.reply = Reply()
        self._items: list[Json] = []
        self._tags = ThinkTags(self.reply)
        self._streamed_text = False
        self._streamed_reasoning = False

    def feed(self, at_ns: int, event: Json) -> None:
        reply = self.reply
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta":
                self._text(at_ns, event["delta"])
            case "refusal.delta" if event["delta"]:
                reply.ending = Ending.REFUSED
                self._text(at_ns, event["delta"])
            case "function_call_arguments.delta" | "custom_tool_call_input.delta" if event["delta"]:
                reply.add_tool_output(at_ns, event["delta"])
            case "reasoning_text.delta" | "reasoning.delta":
                self._streamed_reasoning = True
                reply.add_thinking(at_ns, event["delta"])
            case "reasoning_summary_text.delta":
                reply.add_thinking(at_ns, event["delta"])
            case "output_item.added":
                item = event["item"]
                if item["type"] != "message":
                    self._tags.flush()
                if item["type"] in _CALLS:
                    reply.add_tool_output(at_ns, item.get("name") or "")
                elif item["type"] in ("reasoning", "compaction"):
                    reply.add_thinking(at_ns)
            case "output_item.done":
                self._items.append(event["item"])
            case "created":
                reply.id, reply.model = event["response"].get("id"), event["response"].get("model")
            case "completed" | "incomplete" | "failed" as status:
                self._end(at_ns, status, event["response"])

    def _text(self, at_ns: int, text: str) -> None:
        self._streamed_text = self._streamed_text or bool(text)
        self._tags.feed(at_ns, text)

    def _end(self, at_ns: int, status: str, response: Json) -> None:
        reply = self.reply
        if response.get("status") in ("incomplete", "failed", "cancelled"):
            status = response["status"]  # some servers end every stream with `completed`
        reply.closed, reply.complete = True, status != "failed"
        reply.model = response.get("model") or reply.model
        reply.service_tier = response.get("service_tier")
        reply.stop_reason = (response.get("incomplete_details") or {}).get("reason") or status
        if status == "failed":
            reply.error = reply.error or response.get("error") or {"message": "the response failed"}
        self._items = self._items or response.get("output") or []
        messages = [item for item in self._items if item["type"] == "message"]
        if not self._streamed_text:  # a gateway that sends whole items and no deltas
            for message in messages:
                self._tags.feed(at_ns, _text_of(message))
        if any(
            part.get("refusal") for message in messages for part in message.get("content") or ()
        ):
            reply.ending = Ending.REFUSED
        reply.web_searches = sum(map(_is_web_search, self._items))
        usage = response.get("usage") or {}
        reply.unknown_usage = unknown_keys(usage, RESPONSES_KEYS)
        if usage.get("input_tokens") and usage.get("output_tokens") is not None:
            inputs = usage.get("input_tokens_details") or {}
            reply.usage_is_final = True
            reply.usage = Usage(
                input_tokens=usage["input_tokens"],
                output_tokens=usage["output_tokens"],
                cache_read_tokens=inputs.get("cached_tokens"),
                cache_write_tokens=inputs.get("cache_write_tokens"),
                reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
            )

    def finish(self) -> None:
        reply = self.reply
        self._tags.flush()
        for item in self._items:
            if item["type"] == "function_call":
                call = ToolCall.of(item["call_id"], _function_name(item), item.get("arguments"))
                reply.tool_calls.append(call)
                item["arguments"] = call.sendable()
            elif item["type"] in _CALLS:
                name = item.get("name") or item["type"].removesuffix("_call")
                arguments = item.get("input") or item.get("action") or item.get("operation")
                reply.tool_calls.append(ToolCall.of(item["call_id"], name, arguments))
        has_thinking = any(event.kind == "thinking" for event in reply.events)
        reply.thinking_is_whole = self._streamed_reasoning or self._tags.found or not has_thinking
        # The service refuses a reasoning item without the item that followed it.
        while self._items and _has_no_answer(self._items[-1]):
            self._items.pop()
        reply.history = self._items
        if compacted := [item for item in self._items if item["type"] == "compaction"]:
            reply.compaction = Compaction("", tuple(compacted))


def _function_name(call: Json) -> str:
    """Codex offers an MCP server's tools in a namespace, which is a part of their names."""
    namespace = str(call.get("namespace") or "").removesuffix("__")
    return f"{namespace}__{call['name']}" if namespace.startswith("mcp__") else str(call["name"])


def _text_of(message: Json) -> str:
    parts = message.get("content") or ()
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _has_no_answer(item: Json) -> bool:
    return item["type"] == "reasoning" or (item["type"] == "message" and not _text_of(item).strip())


def _is_web_search(item: Json) -> bool:
    """Opening a page, or finding words in one, is not charged for."""
    if item["type"] != "web_search_call" or item.get("status") == "failed":
        return False
    return bool((item.get("action") or {}).get("type", "search") == "search")


reader = _ResponsesReader
