"""What each wire dialect provides. Provider JSON is known to these modules alone."""

from collections.abc import Sequence
from typing import Protocol

from threeclocks.models.dialects import anthropic_messages, openai_chat, openai_responses
from threeclocks.models.dialects.parsed_request import ParsedRequest
from threeclocks.models.reply import Reply, Tool, ToolResult
from threeclocks.spec.model import Model
from threeclocks.spec.providers import Api, Json


class Reader(Protocol):
    """Builds one reply from the events of its stream."""

    reply: Reply

    def feed(self, at_ns: int, event: Json) -> None: ...

    def finish(self) -> None:
        """Fills in the reply's tool calls and history, however the stream ended."""


class Dialect(Protocol):
    """One provider API's way of writing requests and reading replies. Each is a module."""

    def user_turn(self, text: str, png: bytes | None = None) -> list[Json]: ...

    def result_turn(self, results: Sequence[ToolResult]) -> list[Json]: ...

    def empty_turn(self) -> list[Json]:
        """The history's placeholder for a reply of which nothing may be sent back."""

    def request(
        self, model: Model, system: str, tools: Sequence[Tool], history: list[Json]
    ) -> Json: ...

    def compaction_request(self, body: Json) -> Json:
        """A request, changed to ask for the provider's own compaction. See `Model.compacts`."""

    def reader(self) -> Reader: ...

    def as_events(self, body: Json) -> list[Json]:
        """A reply that was not streamed, as the events that the reader expects."""

    def parse_request(self, body: Json) -> ParsedRequest:
        """Parses a request that an external agent wrote."""


DIALECTS: dict[Api, Dialect] = {
    "anthropic": anthropic_messages,
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
}
