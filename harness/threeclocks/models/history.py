"""A conversation's history: in its dialect, to be sent, and as text, for another model to read."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from threeclocks.models.dialects.dialect import Dialect
from threeclocks.models.http.encoding import EncodedMessage
from threeclocks.models.reply import Compaction, Reply, ToolCall, ToolResult
from threeclocks.spec.providers import Json

CLEARED = "[This old result was cleared. Call the tool again if you need it.]"


@dataclass(frozen=True, slots=True)
class _UserMessage:
    text: str


@dataclass(frozen=True, slots=True)
class _ModelReply:
    text: str
    calls: Sequence[ToolCall]


@dataclass(slots=True)
class _Results:
    results: list[ToolResult]
    position: int  # of their first message
    cleared: int = 0  # how many have been cleared, from the first on


class MessageHistory:
    """The messages of one conversation, and the two ways in which they are shortened."""

    def __init__(self, dialect: Dialect) -> None:
        self.messages: list[Json] = []
        self.cleared_results = 0
        self._dialect = dialect
        self._entries: list[_UserMessage | _ModelReply | _Results | Compaction] = []
        self._uncleared: deque[_Results] = deque()
        self._uncleared_count = 0
        self._inherited: MessageHistory | None = None

    def add_message(self, text: str, png: bytes | None = None) -> None:
        self._entries.append(_UserMessage(text))
        self._append(self._dialect.user_turn(text, png))

    def add_reply(self, reply: Reply) -> None:
        if reply.history:
            self._entries.append(_ModelReply(reply.text, reply.tool_calls))
        self._append(reply.history)

    def add_results(self, results: Sequence[ToolResult]) -> None:
        entry = _Results(list(results), len(self.messages))
        self._entries.append(entry)
        self._uncleared.append(entry)
        self._uncleared_count += len(results)
        self._append(self._dialect.result_turn(results))

    def inherit(self, earlier: "MessageHistory") -> None:
        """Notes that a message quotes the transcript of `earlier`, which a compaction drops."""
        self._inherited = earlier

    def clear_results(self, keep: int, *, in_messages: bool = True) -> None:
        """Clears all tool results but the last `keep`, and those that the model has yet to see.

        With `in_messages` false they are cleared in the transcript alone, for a provider that
        clears them in the request itself.
        """
        while self._uncleared_count > keep and self._uncleared[0] is not self._entries[-1]:
            oldest = self._uncleared[0]
            oldest.results[oldest.cleared] = replace(oldest.results[oldest.cleared], text=CLEARED)
            oldest.cleared += 1
            self._uncleared_count -= 1
            if oldest.cleared == len(oldest.results):
                self._uncleared.popleft()
            if in_messages:
                self.cleared_results += 1
                turn = list(map(EncodedMessage, self._dialect.result_turn(oldest.results)))
                self.messages[oldest.position : oldest.position + len(turn)] = turn

    def compact(self, compaction: Compaction) -> None:
        """Starts again from the summary. What the user said is repeated word for word.

        No reply is kept, since thinking may be bound to the messages that came before it.
        """
        user_messages = list(map(_UserMessage, self._user_messages()))
        if compaction.text:  # an encrypted summary would leave the transcript with nothing
            self._entries = [*user_messages, compaction]
        parts = [entry.text for entry in user_messages]
        if not compaction.messages:
            parts.append(_as_text(compaction))
        parts.append("Your work so far has been summarised. Go on from where the summary ends.")
        self.messages, self.cleared_results = [], 0
        self._uncleared, self._uncleared_count = deque(), 0
        self._append([*compaction.messages, *self._dialect.user_turn("\n\n".join(parts))])

    def unseen_chars(self) -> int:
        """The length of what has been added since the model's last reply."""
        chars = 0
        for entry in reversed(self._entries):
            if isinstance(entry, _ModelReply):
                break
            results = entry.results if isinstance(entry, _Results) else [entry]
            chars += sum(len(result.text) for result in results)
        return chars

    def transcript(self) -> str:
        """The conversation without its thinking, in a form that a model of any provider takes."""
        return "\n".join(["<transcript>", *map(_as_text, self._entries), "</transcript>"])

    def _user_messages(self) -> list[str]:
        texts = [entry.text for entry in self._entries if isinstance(entry, _UserMessage)]
        if earlier := self._inherited:
            quoted, earlier_text = earlier.transcript(), "\n\n".join(earlier._user_messages())
            texts = [text.replace(quoted, earlier_text) for text in texts]
        return texts

    def _append(self, messages: Sequence[Json]) -> None:
        self.messages += map(EncodedMessage, messages)


def _as_text(entry: _UserMessage | _ModelReply | _Results | Compaction) -> str:
    match entry:
        case _UserMessage():
            return f"<user>\n{entry.text}\n</user>"
        case _ModelReply():
            calls = (f"<call tool={call.name}>{call.arguments}</call>" for call in entry.calls)
            return "\n".join(filter(None, ["<reply>", entry.text, *calls, "</reply>"]))
        case _Results():
            return "\n".join(f"<result>\n{result.text}\n</result>" for result in entry.results)
        case Compaction():
            return f"<summary>\n{entry.text}\n</summary>"
