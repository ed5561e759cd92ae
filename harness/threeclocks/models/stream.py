"""From the bytes of a streamed response to a reply, or to the reason why there is none."""

import json

from threeclocks.models.dialects.dialect import Dialect
from threeclocks.models.dialects.endings import ending_of, seems_partial
from threeclocks.models.failures import Failure, error_in_stream, error_message
from threeclocks.models.http.sse import EventSplitter
from threeclocks.spans.names import Ending
from threeclocks.spec.providers import Json
from threeclocks.text import well_formed

MAX_REPLY_BYTES = 128 * 2**20  # on the wire; 128,000 tokens take about a third of it
_SHOWN_BYTES = 4096
_BLANK = b" \t\r\n\xef\xbb\xbf"  # with a byte-order mark
# What reading JSON of an unexpected shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ReplyStream:
    """Parses a response as its chunks arrive. With `may_be_whole` it may be plain JSON instead."""

    def __init__(self, dialect: Dialect, *, may_be_whole: bool = False) -> None:
        self.dialect, self._reader = dialect, dialect.reader()
        self._pieces: list[bytes] = []
        self.in_one_piece = False  # not streamed, so it has no first token to time
        self._may_be_whole = may_be_whole
        self._splitter = EventSplitter()
        self._head = b""
        self._size = 0
        self._events = 0
        self._failure: Failure | None = None
        self.reply = self._reader.reply
        self.last_ns: int | None = None  # when the last event came

    @property
    def over(self) -> bool:
        """Whether there is no point in reading more."""
        return self.reply.closed or self._failure is not None

    def feed(self, at_ns: int, chunk: bytes) -> None:
        if not self._events:
            self._head += chunk[: max(_SHOWN_BYTES - len(self._head), 0)]
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            summary = f"the reply is longer than {MAX_REPLY_BYTES >> 20} MiB"
            self._failure = Failure("request", summary, retryable=False)
            return
        # Plain JSON is told by its first byte, since gateways get the content type wrong.
        if self._may_be_whole and (start := chunk.lstrip(_BLANK)):
            self._may_be_whole, self.in_one_piece = False, start.startswith(b"{")
        if self.in_one_piece:
            self._pieces.append(chunk)
            return
        for name, data in self._splitter.feed(chunk):
            if not self._read_event(at_ns, name, data):
                self._failure = Failure("not_a_stream", "the stream holds a malformed event")

    def _read_event(self, at_ns: int, name: bytes, data: bytes) -> bool:
        """Reads one server-sent event. Returns False if it is malformed."""
        self._events += 1
        if name in (b"ping", b"keepalive") or not data.strip():
            return True
        self.last_ns = at_ns
        if data.strip() == b"[DONE]":
            self.reply.closed = True
            return True
        text = data.decode(errors="replace")
        try:
            event = json.loads(text)
            if "\\ud" in text or "\\uD" in text:  # half a surrogate pair could not be sent back
                event = json.loads(well_formed(json.dumps(event, ensure_ascii=False)))
            self._reader.feed(at_ns, event)
            if event.get("error") or event.get("type") == "error" or name == b"error":
                self.reply.error = event.get("error") or event
        except MALFORMED:
            if name != b"error":
                return False
            self.reply.error = {"message": text}
        return True

    def _read_unstreamed(self, at_ns: int, body: Json) -> None:
        self.reply.error = body.get("error")
        if not self.reply.error:
            for event in self.dialect.as_events(body):
                self._reader.feed(at_ns, event)
        self.reply.closed = True

    def finish(self, at_ns: int, broken: Failure | None = None) -> Failure | None:
        """Ends the reply, and returns why it failed, if it did. `broken` is a network failure."""
        for name, data in self._splitter.finish():
            self._read_event(at_ns, name, data)
        try:
            if self._pieces and not broken:
                self._read_unstreamed(at_ns, json.loads(b"".join(self._pieces)))
            self._reader.finish()
        except MALFORMED:
            summary = (
                "the reply is malformed" if self._pieces else "the stream holds a malformed event"
            )
            self._failure = Failure("not_a_stream", summary)
        if usage := self.reply.usage:
            has_output = self.reply.usage_is_final and any(
                event.chars for event in self.reply.events
            )
            self.reply.usage = usage.validated(has_output=has_output)
        failure = self._why_failed(broken)
        if failure is None:
            return self._read_finish_reason()
        self.reply.ending = None
        return failure

    def end_as(self, ending: Ending) -> None:
        """Sets the reply's ending. No part of a refused reply goes back to the model."""
        self.reply.ending = ending
        self.reply.seems_partial = seems_partial(self.reply)
        if ending is Ending.REFUSED:
            self.reply.history = self.dialect.empty_turn()

    def _read_finish_reason(self) -> Failure | None:
        """Sets the ending of a complete stream, or returns the failure that its reason means."""
        reply = self.reply
        ending = reply.ending or ending_of(reply.stop_reason)
        if ending is None:
            return Failure(
                "server", f"the reply ended with {error_message(str(reply.stop_reason))}"
            )
        self.end_as(ending)
        if ending is Ending.UNKNOWN and not reply.events:
            return Failure(
                "server", f"an empty reply ended with {error_message(str(reply.stop_reason))}"
            )
        return None

    def _why_failed(self, broken: Failure | None) -> Failure | None:
        if self.reply.error:
            return error_in_stream(self.reply.error)
        if self._failure:
            return self._failure
        if broken and not self.reply.closed:
            return broken
        if self.reply.complete:
            return None
        if self._events or not self._head.strip() or self._head.startswith(b":"):
            return Failure("cut", "the stream ended before the reply did")
        shown = error_message(self._head.decode(errors="replace"))
        return Failure("not_a_stream", "the response is not an event stream", shown)
