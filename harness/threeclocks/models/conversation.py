"""A conversation with one model: its history, its retries, and a span for every call."""

import asyncio
import os
import random
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from threeclocks.models.chat_span import end_chat, note_chat, start_chat
from threeclocks.models.endpoint import Call, Endpoint
from threeclocks.models.failures import Failure
from threeclocks.models.history import MessageHistory
from threeclocks.models.http.encoding import size
from threeclocks.models.http.timestamped_reader import read_ahead
from threeclocks.models.reply import Compaction, Reply, Tool, ToolResult
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import Ending
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.providers import Json

_CHARS_PER_TOKEN = 4
_RETRIES_BEFORE_ANY_ANSWER = 2  # the address is most likely wrong, which waiting will not fix
_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 30
_LONGEST_RETRY_AFTER_S = 300


class GaveUp(Exception):
    """A request failed, and will not be tried again."""

    def __init__(self, endpoint: Endpoint, failure: Failure) -> None:
        super().__init__(str(failure))
        self.endpoint, self.failure = endpoint, failure


class CallHooks(Protocol):
    """What a conversation asks of its trial, and reports to it, around each call."""

    retries: int

    async def next_call(self) -> int:
        """Returns the next call's number. Raises if no more calls may be paid for."""

    def called(self, endpoint: Endpoint, call: Call, cost_usd: float | None) -> None:
        """Reports a call that has ended, however it ended."""

    def outside_the_clocks(self) -> AbstractContextManager[None]:
        """A block whose time does not count against the trial's time limit."""


class CallSender(Protocol):
    """What makes and sends a conversation's calls: its endpoint, or a replay's recording."""

    def new_call(self) -> Call: ...

    async def send(self, body: Json, call: Call) -> None: ...


class Conversation:
    """The message history with one model, and the calls that extend it."""

    def __init__(
        self,
        endpoint: Endpoint,
        hooks: CallHooks,
        system: str,
        tools: Sequence[Tool],
        marker: str = "",
        sender: CallSender | None = None,
    ) -> None:
        """`marker` is the prompt's first line when the cache is cold.

        Conversations with the same marker can share their cache, as those of one trial do.
        """
        self.endpoint = endpoint
        self.model = endpoint.model
        self._dialect = endpoint.dialect
        self._sender = sender or endpoint
        self._hooks = hooks
        self._tools = tools
        self.history = MessageHistory(self._dialect)
        self.last_tokens = 0  # of the last request and its reply
        self._marker = ""
        if self.model.table.cache == "cold":
            self._marker = marker or new_marker()
        self.system = "\n\n".join(text for text in (system, self.model.table.instructions) if text)

    def tell(self, text: str, png: bytes | None = None) -> None:
        """Adds a user message to the history."""
        self.history.add_message(text, png)

    def give(self, results: Sequence[ToolResult]) -> None:
        """Adds the results of the last reply's tool calls to the history."""
        self.history.add_results(results)

    async def ask(self, parent: ActiveSpan) -> Reply:
        """The model's next reply, after any retries. Raises GaveUp."""
        call = await self._answered_call(parent, self._request)
        reply = call.stream.reply
        self.history.add_reply(reply)
        if reply.usage:
            self.last_tokens = reply.usage.input_tokens + reply.usage.output_tokens
        else:
            self.last_tokens = call.request_bytes // _CHARS_PER_TOKEN
        return reply

    @property
    def next_tokens(self) -> int:
        """About how many tokens the next request will hold."""
        return self.last_tokens + self.history.unseen_chars() // _CHARS_PER_TOKEN

    async def summarise(self, instruction: str, parent: ActiveSpan) -> Compaction | None:
        """The model's summary of the history, if it gives one. The history stays as it is.

        The request begins as the last one did, so that it is read from the cache. A provider that
        compacts in its own way has its own `instruction`. Raises GaveUp.
        """

        def request() -> Json:
            if self.model.compacts:
                return self._dialect.compaction_request(self._request())
            return self._request(self._dialect.user_turn(instruction))

        reply = (await self._answered_call(parent, request)).stream.reply
        if self.model.compacts:
            return reply.compaction
        is_whole = reply.ending is Ending.COMPLETE and not reply.tool_calls
        return Compaction(reply.text.strip()) if is_whole and reply.text.strip() else None

    def _request(self, extra_messages: Sequence[Json] = ()) -> Json:
        # Where the cache cannot be turned off, a new first line each time keeps it from hitting.
        if self.model.needs_new_marker_each_call:
            self._marker = new_marker()
        messages = [*self.history.messages, *extra_messages]
        return self._dialect.request(self.model, self._marker + self.system, self._tools, messages)

    async def _answered_call(self, parent: ActiveSpan, request: Callable[[], Json]) -> Call:
        endpoint, retry = self.endpoint, 0
        while True:
            await wait_until_allowed(endpoint, self._hooks, parent)
            key = endpoint.credentials.key
            call = await self._call(parent, request())
            if (failure := call.failure) is None:
                return call
            renewable = endpoint.has_answered and endpoint.model.table.api_key_command
            if failure.kind == "key" and renewable and retry == 0:
                endpoint.credentials.expire(key)
            elif (backoff_s := self._backoff_s(failure, retry)) is None:
                raise GaveUp(endpoint, failure)
            else:
                with parent.child(names.Op.BACKOFF, {names.REASON: failure.kind}):
                    await asyncio.sleep(backoff_s)
            retry += 1

    async def _call(self, parent: ActiveSpan, body: Json) -> Call:
        endpoint, model = self.endpoint, self.endpoint.model
        call = self._sender.new_call()
        call.stream.reply.cleared_results = self.history.cleared_results
        call.request_bytes = size(body)
        seq = await self._hooks.next_call()
        start_ns = now_ns()
        await note_chat(parent, model, seq, start_ns, call)
        chat = start_chat(parent, model, seq, start_ns, call.span_id)
        read_ahead()
        try:
            await self._sender.send(body, call)
        finally:
            read_ahead()
            self._hooks.called(endpoint, call, end_chat(chat, model, call))
            read_ahead()
        return call

    def _backoff_s(self, failure: Failure, retry: int) -> float | None:
        """How long to wait before trying again, or None if the call is not to be retried."""
        retries = self._hooks.retries
        if failure.kind in ("connect", "not_a_stream") and not self.endpoint.has_answered:
            retries = min(retries, _RETRIES_BEFORE_ANY_ANSWER)
        if not failure.retryable or retry >= retries:
            return None
        if failure.retry_after_s is not None:
            if failure.retry_after_s > _LONGEST_RETRY_AFTER_S:
                return None
            return failure.retry_after_s
        return min(_FIRST_BACKOFF_S * 2.0**retry, _LONGEST_BACKOFF_S) * random.uniform(0.75, 1)


async def wait_until_allowed(
    endpoint: Endpoint, hooks: CallHooks, parent: ActiveSpan, *, background: bool = False
) -> bool:
    """Waits for the user's own rate limit, and for a new key. Returns whether it had to wait."""
    held_s, credentials = endpoint.reserve_call(), endpoint.credentials
    if not (held_s or credentials.stale):
        return False
    reason = "requests_per_minute" if held_s else "api_key_command"
    attributes = {names.REASON: reason, names.BACKGROUND: True if background else None}
    with parent.child(names.Op.HELD, attributes), hooks.outside_the_clocks():
        await asyncio.sleep(held_s)
        await credentials.renew()
    return True


def new_marker() -> str:
    """A first line that no other prompt has. It is digits, so that its token count is constant."""
    return f"Session {int.from_bytes(os.urandom(8)) % 10**12:012d}.\n"
