"""What is sent to a model and what comes back, in the same form for every dialect."""

import json
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from threeclocks.spans.names import Ending
from threeclocks.spec.providers import Json

_MAX_TOKENS = 10**9


@dataclass(frozen=True)
class Tool:
    """A tool as it is offered to the model. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str  # as the model wrote them, which need not be JSON

    @classmethod
    def of(cls, id: str, name: str, arguments: object) -> "ToolCall":
        """A call whose arguments are text or, as some servers give them, an object."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        return cls(id, name, text)

    def parsed(self) -> Json | None:
        """The arguments, if they are a JSON object that can be sent back."""
        try:
            value = json.loads(self.arguments.strip() or "{}")
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def sendable(self) -> str:
        """The arguments for the history. A server refuses a request if it cannot parse them."""
        return self.arguments if self.arguments.strip() and self.parsed() is not None else "{}"


@dataclass(frozen=True)
class ToolResult:
    """The answer to one tool call."""

    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Usage:
    """The token counts of a call. None is a count that the provider did not give."""

    input_tokens: int  # cache reads and writes included
    output_tokens: int  # reasoning included
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int = 0  # of the cache writes
    reasoning_tokens: int | None = None

    def validated(self, *, has_output: bool) -> "Usage | None":
        """The counts as whole numbers. None if they are placeholders or cannot be true."""
        counts = {name: count for name, count in vars(self).items() if count is not None}
        if not all(
            isinstance(count, int | float) and 0 <= count <= _MAX_TOKENS
            for count in counts.values()
        ):
            return None
        cached = (self.cache_read_tokens or 0) + (self.cache_write_tokens or 0)
        if self.input_tokens < max(cached, 1) or (has_output and not self.output_tokens):
            return None
        return Usage(**{name: round(count) for name, count in counts.items()})


@dataclass(frozen=True)
class UsagePart:
    """The usage of one of several model runs in a call, such as an advisor's or a compaction."""

    usage: Usage
    model: str | None = None  # None: the call's own
    billed: bool = True  # by Anthropic, which charges nothing for most refusals before any output


class Event(NamedTuple):
    """A piece of output, and when its bytes arrived. A ping or a role frame is not an event."""

    at_ns: int
    kind: Literal["thinking", "blank", "text", "tool"]  # blank: white space ahead of any answer
    chars: int


@dataclass(frozen=True)
class ServerTimes:
    """The timings that a server reports for one call."""

    queue_s: float | None = None
    prefill_s: float | None = None
    decode_s: float | None = None
    ttft_s: float | None = None  # from servers that give queue and prefill as one


@dataclass(frozen=True)
class Compaction:
    """What stands for a conversation once it has been compacted."""

    text: str
    messages: tuple[Json, ...] = ()  # the provider's own form, which goes back in place of the text


@dataclass
class Reply:
    """One streamed reply, which a dialect's reader fills in as it arrives."""

    events: list[Event] = field(default_factory=list)
    text_parts: list[str] = field(default_factory=list)
    thinking_parts: list[str] = field(default_factory=list)
    thinking_is_whole: bool = True  # False: hidden or summarised, so its tokens were not streamed
    tool_calls: list[ToolCall] = field(default_factory=list)
    history: list[Json] = field(default_factory=list)  # what goes back in the next request
    usage: Usage | None = None
    usage_is_final: bool = False
    parts: tuple[UsagePart, ...] = ()  # of `usage`, where each has a price of its own
    web_searches: int = 0  # by the provider, which charges for each
    unknown_usage: tuple[str, ...] = ()  # keys that held a count, and were not read
    reported_usd: float | None = None
    model: str | None = None
    id: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    stop_reason: str | None = None  # in the provider's words
    ending: Ending | None = None  # None: the call failed, or was cut off
    seems_partial: bool = False  # whatever its ending says, some of it seems not to have arrived
    cleared_results: int = 0  # old tool results of the request that the model was not shown
    compaction: Compaction | None = None  # the provider's own; it has no text if it is encrypted
    server: ServerTimes = ServerTimes()
    error: Json | None = None  # that the stream held
    complete: bool = False  # the model has finished
    closed: bool = False  # nothing can follow
    _answering: bool = False

    @property
    def text(self) -> str:
        return "".join(self.text_parts)

    @property
    def thinking(self) -> str:
        return "".join(self.thinking_parts)

    def add_text(self, at_ns: int, text: str) -> None:
        if text:
            self._answering = self._answering or not text.isspace()
            self.text_parts.append(text)
            self.events.append(Event(at_ns, "text" if self._answering else "blank", len(text)))

    def add_thinking(self, at_ns: int, text: str = "") -> None:
        """Adds thinking, or with no text a sign of it, such as the start of a hidden block."""
        self.thinking_parts.append(text)
        self.events.append(Event(at_ns, "thinking", len(text)))

    def take_text_as_thinking(self) -> None:
        """Reclassifies all the text so far as thinking."""
        self.thinking_parts += self.text_parts
        self.text_parts.clear()
        self.events[:] = [event._replace(kind="thinking") for event in self.events]
        self._answering = False

    def add_tool_output(self, at_ns: int, text: str) -> None:
        self._answering = True
        self.events.append(Event(at_ns, "tool", len(text)))
