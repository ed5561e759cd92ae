"""The types and helpers that the simulated server shares with each of its dialects."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from threeclocks.spec.providers import Json

CHARS_PER_TOKEN = 4
FAULT_MARK = "(a simulated fault)"  # in a reply that took no step of the script
_AFTER_THINKING = "t"

Finish = Literal["done", "cap", "refusal", "unknown", "network_error"]


class RequestRefused(Exception):
    """A request that the real service would answer with a 400."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Prompt:
    """What the simulated model needs to know of a request, in the same form for every dialect."""

    parts: list[object]  # in the order in which a cache sees them
    opening: str  # the user's words before the first reply
    turn: int  # replies so far, less those that were faults
    max_tokens: int | None
    cache: Literal["unasked", "off", "5m", "1h"] = "unasked"
    tools: Mapping[str, Json] = field(default_factory=dict)  # the schema of each
    last_call_id: str = ""  # of the last tool call that the script made
    breakpoints: Collection[int] = ()  # the parts after which a cache is written, besides the last
    binding: str = ""  # what the reply's thinking is bound to
    told: str = ""  # the user's words after the last reply
    wants_compaction: bool = False  # in the provider's own form
    cleared_results: int = 0  # by the provider's own edit


@dataclass(frozen=True)
class Block:
    """One part of an answer, split into tokens."""

    kind: Literal["thinking", "text", "tool"]
    tokens: list[str]  # a tool's first token stands for its name, and is empty
    tool: str = ""
    id: str = ""
    free_text: bool = False  # a custom tool's input, where others have JSON

    @property
    def text(self) -> str:
        return "".join(self.tokens)


@dataclass(frozen=True)
class SimulatedAnswer:
    """The simulated model's reply, before a dialect turns it into events."""

    id: str
    model: str
    blocks: list[Block]
    finish: Finish
    input_tokens: int = 0  # cached ones included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def output_tokens(self) -> int:
        return sum(len(block.tokens) for block in self.blocks)

    @property
    def last_token(self) -> int:
        """The number of the token with which the reply ends."""
        return max(self.output_tokens - 1, 0)

    @property
    def reasoning_tokens(self) -> int:
        return sum(len(block.tokens) for block in self.blocks if block.kind == "thinking")

    @property
    def calls_tools(self) -> bool:
        return any(block.kind == "tool" for block in self.blocks)


# The number of the token with which an event is due (None is before the first), and the event.
# An event that is bytes is sent as it is.
DueEvent = tuple[int | None, Json | str | bytes]
# The seconds after the request at which an event is due, and the event.
TimedEvent = tuple[float, Json | str | bytes]


class ServerDialect(Protocol):
    """The server's side of one provider API. Each is a module."""

    def parse_prompt(self, body: Json) -> Prompt:
        """Reads a request. Raises RequestRefused where the real service would refuse it."""

    def events(self, body: Json, prompt: Prompt, answer: SimulatedAnswer) -> Iterator[DueEvent]:
        """The answer as the events of a stream."""

    def unstreamed(self, events: list[Json], prompt: Prompt, answer: SimulatedAnswer) -> Json:
        """The answer as one JSON body."""

    def error(self, status: int, message: str, code: str | None = None) -> Json:
        """The body of an error response."""


def numbered(answer: SimulatedAnswer) -> Iterator[tuple[int, Block, list[tuple[int, str]]]]:
    """Each block with its place, and its tokens with their numbers in the whole reply."""
    first = 0
    for index, block in enumerate(answer.blocks):
        yield index, block, list(enumerate(block.tokens, first))
        first += len(block.tokens)


def call_id(answer_id: str, index: int, after_thinking: bool) -> str:
    """A tool call's id. It says whether thinking came first, so the server needs no state."""
    suffix = _AFTER_THINKING if after_thinking else ""
    return f"call_sim{answer_id}_{index}{suffix}"


def came_after_thinking(tool_call_id: str) -> bool:
    return tool_call_id.startswith("call_sim") and tool_call_id.endswith(_AFTER_THINKING)


def signature(thinking: str, binding: str = "") -> str:
    return hashlib.sha256(f"{binding}{thinking}".encode(errors="replace")).hexdigest()


def bindings(texts: Iterable[str]) -> list[str]:
    """For each of a conversation's `texts`, a digest of it and of all those before it."""
    digest, digests = hashlib.sha256(), []
    for text in texts:
        digest.update(text.encode(errors="replace"))
        digests.append(digest.hexdigest())
    return digests


def tokens_of(text: str) -> list[str]:
    return [text[start : start + CHARS_PER_TOKEN] for start in range(0, len(text), CHARS_PER_TOKEN)]


def is_scripted(reply: object) -> bool:
    """Whether a reply that has come back was a step of the script, and not a fault."""
    return FAULT_MARK not in str(reply)


def has_breakpoint(item: Json) -> bool:
    content = item.get("content") or item.get("output")
    return isinstance(content, list) and any("prompt_cache_breakpoint" in part for part in content)


def openai_cache(body: Json) -> Literal["unasked", "off"]:
    """Whether the whole prompt is cached. In explicit mode only its breakpoints are."""
    mode = (body.get("prompt_cache_options") or {}).get("mode")
    return "off" if mode == "explicit" else "unasked"


def content_text(content: object) -> str:
    """The text of a message's content, which is a string or a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content if isinstance(content, str) else ""


def tools_of(body: Json) -> dict[str, Json]:
    """The schema of each tool that a request offers. One in an MCP namespace is NAMESPACE.TOOL."""
    schemas = {}
    for entry in body.get("tools") or ():
        namespace = str(entry.get("name")) if "tools" in entry else ""
        prefix = f"{namespace}." if namespace.startswith("mcp__") else ""
        for offered in entry.get("tools", [entry]):
            tool = offered.get("function") or offered
            if "name" in tool:
                schema = tool.get("parameters") or tool.get("input_schema") or {}
                schemas[prefix + tool["name"]] = schema
    return schemas


def check_keys(body: Json, known: Collection[str]) -> None:
    if unknown := [key for key in body if key not in known]:
        raise RequestRefused(f"Unknown parameter: '{unknown[0]}'.")


def check_results(calls: Collection[str], results: Collection[str]) -> None:
    """Raises RequestRefused unless the ids of the tool calls and of their results match."""
    if unmatched := set(results) - set(calls):
        raise RequestRefused(f"No tool call found for the tool result {min(unmatched)}.")
    if unanswered := set(calls) - set(results):
        raise RequestRefused(f"No tool result found for the tool call {min(unanswered)}.")


def check_arguments(arguments: str) -> None:
    try:
        json.loads(arguments)
    except ValueError:
        raise RequestRefused("A tool call's arguments are not JSON.") from None


def openai_error(status: int, message: str, code: str | None = None) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "code": code}}
