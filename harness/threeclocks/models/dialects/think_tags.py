"""Thinking that a server leaves in the text, as `<think>…</think>` at its start.

Where the chat template has opened `<think>` itself, only the closing tag is streamed.
"""

import re

from threeclocks.models.reply import Reply

_OPEN, _CLOSE = "<think>", "</think>"
_QUOTED = re.compile(r"""[\s(\[=][`'"]$""")


class ThinkTags:
    """Adds content to a reply as thinking or text, wherever the chunks split a tag."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._undecided: list[tuple[int, str]] | None = []  # text that may yet be an opening tag
        self._inside = False
        self._awaiting_close = True
        self._tail = ""
        self.found = False  # whether the text held thinking

    def feed(self, at_ns: int, text: str) -> None:
        if self._undecided is not None:
            self._undecided.append((at_ns, text))
            start = "".join(piece for _, piece in self._undecided).lstrip()
            may_become_the_tag = _OPEN.startswith(start) and start != _OPEN
            if not may_become_the_tag:
                self.found = self._inside = start.startswith(_OPEN)
                self.flush()
        elif not self._awaiting_close:
            self._reply.add_text(at_ns, text)
        elif (close_at := (self._tail + text).find(_CLOSE)) < 0:
            self._tail = (self._tail + text)[-len(_CLOSE) :]
            add = self._reply.add_thinking if self._inside else self._reply.add_text
            add(at_ns, text)
        else:
            self._close(at_ns, text, end=close_at + len(_CLOSE) - len(self._tail))

    def flush(self) -> None:
        """Stops waiting for an opening tag. The buffered text keeps its arrival times."""
        held, self._undecided = self._undecided or [], None
        for at_ns, text in held:
            self.feed(at_ns, text)

    def _close(self, at_ns: int, text: str, end: int) -> None:
        self._awaiting_close = False
        if not self._inside:
            if not self._ends_thinking((self._reply.text + text[:end]).removesuffix(_CLOSE)):
                self._reply.add_text(at_ns, text)
                return
            self.found = True
            self._reply.take_text_as_thinking()
        self._reply.add_thinking(at_ns, text[:end])
        self._reply.add_text(at_ns, text[end:])

    def _ends_thinking(self, before: str) -> bool:
        """Whether a closing tag after this text is the template's, and not part of an answer."""
        # A server that streams thinking apart has left none in the text.
        if any(event.kind in ("thinking", "tool") for event in self._reply.events):
            return False
        return _OPEN not in before and not _QUOTED.search(before[-2:].rjust(2))
