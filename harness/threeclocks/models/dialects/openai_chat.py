"""The Chat Completions dialect, with the quirks of the many servers that speak it."""

import base64
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from threeclocks.models.dialects.endings import ending_of
from threeclocks.models.dialects.parsed_request import (
    ParsedRequest,
    RequestMessage,
    chat_message,
    content_text,
)
from threeclocks.models.dialects.server_times import amount, server_times
from threeclocks.models.dialects.think_tags import ThinkTags
from threeclocks.models.dialects.usage_keys import (
    CHAT_HOUR_WRITES,
    CHAT_KEYS,
    CHAT_PASSED_ON,
    CHAT_READS,
    CHAT_WRITES,
    first_count,
    unknown_keys,
)
from threeclocks.models.reply import Reply, Tool, ToolCall, ToolResult, Usage
from threeclocks.spans.names import Ending
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Json, merged

NO_REPLY = "[no reply]"
_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text")


def user_turn(text: str, png: bytes | None = None) -> list[Json]:
    if not png:
        return [{"role": "user", "content": text}]
    url = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    parts = [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}]
    return [{"role": "user", "content": parts}]


def result_turn(results: Sequence[ToolResult]) -> list[Json]:
    return [
        {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        for result in results
    ]


def empty_turn() -> list[Json]:
    # Some servers refuse an empty message, and some chat templates two user messages in a row.
    return [{"role": "assistant", "content": NO_REPLY}]


def request(model: Model, system: str, tools: Sequence[Tool], history: list[Json]) -> Json:
    body = merged({"stream_options": {"include_usage": True}}, model.body)
    content: str | list[Json] = system
    if "cache_control" in body and model.table.cache == "shared":
        # The top-level `cache_control` caches up to the last message, which no other trial has.
        content = [{"type": "text", "text": system, "cache_control": body["cache_control"]}]
    elif model.has_cache_breakpoints and model.table.cache == "shared":
        # OpenAI's implicit breakpoint is at the last message too.
        mark = {"mode": "explicit"}
        content = [{"type": "text", "text": system, "prompt_cache_breakpoint": mark}]
    body["messages"] = [{"role": "system", "content": content}, *history] if system else history
    if tools:
        body["tools"] = [{"type": "function", "function": vars(tool)} for tool in tools]
    return body


def compaction_request(body: Json) -> Json:
    raise NotImplementedError("Chat Completions has no compaction of its own")


def parse_request(body: Json) -> ParsedRequest:
    return ParsedRequest.of(body, map(_request_message, body["messages"]))


def _request_message(message: Json) -> RequestMessage:
    if message["role"] == "tool":
        return RequestMessage("tool", content_text(message.get("content")), message["tool_call_id"])
    return chat_message(message["role"], message.get("content"))


def as_events(body: Json) -> list[Json]:
    choices = [
        {"finish_reason": "stop", **choice, "delta": choice.get("message")}
        for choice in body["choices"]
    ]
    return [{**body, "choices": choices}]


@dataclass
class _PartialToolCall:
    id: str | None
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)  # such as Gemini's thought signature


class _ChatReader:
    """Builds a reply from the chunks of a Chat Completions stream."""

    def __init__(self) -> None:
        self.reply = Reply()
        self._tags = ThinkTags(self.reply)
        self._content: list[str] = []
        self._reasoning: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[Json] = []
        self._calls: list[_PartialToolCall] = []
        self._extra: Json = {}

    def feed(self, at_ns: int, event: Json) -> None:
        reply = self.reply
        reply.id = reply.id or event.get("id")
        reply.model = event.get("model") or reply.model
        reply.service_tier = event.get("service_tier") or reply.service_tier
        for choice in (event.get("choices") or ())[:1]:
            self._delta(at_ns, choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                reply.stop_reason, reply.complete = self._finish_reason(choice), True
            if choice.get("error") or reason == "error":
                reply.error = choice.get("error") or {"message": "the reply ended in an error"}
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self._read_usage(usage)
        if usage or not event.get("choices") or reply.complete:
            reply.server = server_times(event, usage or {}) or reply.server

    def _finish_reason(self, choice: Json) -> str:
        """The choice's finish reason, unless a more specific one is known.

        A router may say `stop` whatever its provider said, and a last chunk may say it again.
        """
        reason = str(choice["finish_reason"])
        if ending_of(reason) is Ending.COMPLETE:
            for other in (choice.get("native_finish_reason"), self.reply.stop_reason):
                if ending_of(other) not in (Ending.COMPLETE, Ending.UNKNOWN):
                    return str(other)
        return reason

    def _delta(self, at_ns: int, delta: Json) -> None:
        # Some servers send the same words under two keys.
        thoughts = {key: delta[key] for key in _REASONING_KEYS if isinstance(delta.get(key), str)}
        for key, text in thoughts.items():
            self._reasoning[key].append(text)
        details = delta.get("reasoning_details") or ()
        for detail in details:
            self._reasoning_detail(detail)
        texts = [
            *thoughts.values(),
            *(detail.get("text") or detail.get("summary") for detail in details),
        ]
        if thought := next(filter(None, texts), None):
            self.reply.add_thinking(at_ns, thought)
        if delta.get("refusal"):
            self.reply.ending = Ending.REFUSED
        if content := delta.get("content") or delta.get("refusal"):
            self._text(at_ns, content)
        for call in delta.get("tool_calls") or ():
            self._tool_call_delta(at_ns, call)
        if extra := delta.get("extra_content"):
            self._extra["extra_content"] = extra

    def _text(self, at_ns: int, content: str | list[Json]) -> None:
        if isinstance(content, str):
            self._content.append(content)
            self._tags.feed(at_ns, content)
            return
        for part in content:
            if thought := part.get("thinking"):
                text = (
                    thought
                    if isinstance(thought, str)
                    else "".join(piece["text"] for piece in thought)
                )
                self.reply.add_thinking(at_ns, text)
            elif part.get("text"):
                self._text(at_ns, part["text"])

    def _reasoning_detail(self, detail: Json) -> None:
        """Joins a reasoning block, which OpenRouter streams in pieces and wants back whole."""
        if detail.get("signature") or detail.get("type") != "reasoning.text":
            self.reply.thinking_is_whole = False
        last = self._details[-1] if self._details else {}
        same = last and all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not same or "data" in detail:
            self._details.append(dict(detail))
            return
        for key, value in detail.items():
            if not value:
                continue
            if key in ("text", "summary"):
                last[key] = (last.get(key) or "") + value
            else:
                last[key] = value

    def _tool_call_delta(self, at_ns: int, delta: Json) -> None:
        self._tags.flush()
        function = delta.get("function") or {}
        given_id, index, name = delta.get("id"), delta.get("index"), function.get("name") or ""
        matching = (
            call
            for call in reversed(self._calls)
            if (not given_id or call.id == given_id) and (index is None or call.index == index)
        )
        call = next(matching, None)
        # With no id, a second name after a whole set of arguments is the only sign of a new call.
        if call is None or (name and not given_id and call.name and _has_complete_arguments(call)):
            call = _PartialToolCall(given_id, index)
            self._calls.append(call)
        if name == call.name:  # some servers repeat it in every chunk
            name = ""
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        call.name += name
        call.arguments.append(arguments)
        if extra := delta.get("extra_content"):
            call.extra["extra_content"] = extra
        if name or arguments:
            self.reply.add_tool_output(at_ns, name + arguments)

    def _read_usage(self, usage: Json) -> None:
        reply, previous = self.reply, self.reply.usage
        # A request has tokens, so a zero is a gateway's placeholder.
        prompt = usage.get("prompt_tokens")
        completion = usage.get("completion_tokens")
        if completion is None or not (completion or prompt):
            return
        if not prompt:
            if previous is None:
                return
            prompt = previous.input_tokens
        output = max(completion, (usage.get("total_tokens") or 0) - prompt)
        read, written = first_count(usage, CHAT_READS), first_count(usage, CHAT_WRITES)
        known_keys = CHAT_KEYS
        # A gateway may pass on Anthropic's counts as well, inside the prompt's or beside it.
        passed_read, passed_written = (usage.get(key) or 0 for key in CHAT_PASSED_ON)
        if (read or passed_read) + (written or passed_written) <= prompt:
            read = _first_nonzero(read, passed_read)
            written = _first_nonzero(written, passed_written)
            known_keys |= {*CHAT_PASSED_ON}
        if previous:
            read = _first_nonzero(read, previous.cache_read_tokens)
            written = _first_nonzero(written, previous.cache_write_tokens)
        reply.usage = Usage(
            input_tokens=prompt,
            output_tokens=output,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=min(first_count(usage, CHAT_HOUR_WRITES) or 0, written or 0),
            reasoning_tokens=_first_nonzero(
                (usage.get("completion_tokens_details") or {}).get("reasoning_tokens"),
                usage.get("reasoning_tokens"),
                output - completion,  # some servers count reasoning in the total alone
            ),
        )
        reply.unknown_usage = unknown_keys(usage, known_keys)
        reply.usage_is_final = reply.complete
        if (cost := amount(usage.get("cost"))) is not None:
            upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
            # With the user's own key at the upstream provider, `cost` is the router's fee alone.
            if upstream and usage.get("is_byok"):
                cost += upstream
            reply.reported_usd = cost

    def finish(self) -> None:
        self._tags.flush()
        reply = self.reply
        reply.complete = reply.complete or (reply.closed and bool(reply.events))
        reply.usage_is_final = reply.usage_is_final or (reply.complete and not reply.error)
        message: Json = {"role": "assistant", "content": "".join(self._content), **self._extra}
        message.update((key, "".join(pieces)) for key, pieces in self._reasoning.items())
        if self._details:
            message["reasoning_details"] = self._details
        if ending_of(reply.stop_reason) is Ending.OUTPUT_CAP:
            # The cap may have cut the last call before its name.
            self._calls = [partial for partial in self._calls if partial.name]
        for partial in self._calls:
            call_id = partial.id or f"call_{os.urandom(6).hex()}"
            call = ToolCall(call_id, partial.name, "".join(partial.arguments))
            reply.tool_calls.append(call)
            function = {"name": call.name, "arguments": call.sendable()}
            message.setdefault("tool_calls", []).append(
                {"id": call.id, "type": "function", "function": function, **partial.extra}
            )
        if self._calls:
            message["content"] = message["content"] or None
        reply.history = [message] if self._calls or reply.text.strip() else empty_turn()


def _first_nonzero(count: int | None, *alternatives: int | None) -> int | None:
    """The first count above 0. With none it is `count`, so that 0 and unknown stay apart."""
    return next(filter(None, (count, *alternatives)), count)


def _has_complete_arguments(call: _PartialToolCall) -> bool:
    text = "".join(call.arguments)
    return bool(text) and ToolCall("", "", text).parsed() is not None


reader = _ChatReader
