"""Reading the judge's reply, and checking that its evidence is really in the work."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel, ConfigDict, StrictBool, ValidationError

from threeclocks.accept.document.markdown import plain
from threeclocks.spec.task import RubricItem
from threeclocks.text import listed

_SHORTEST_QUOTE = 3  # characters


class UnreadableReply(Exception):
    """The reply is no verdict. The message is for the judge, who is asked again."""


class ItemVerdict(BaseModel):
    """What the judge made of one item."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    met: StrictBool
    quotes: tuple[str, ...] = ()
    reason: str = ""


class _Reply(BaseModel):
    model_config = ConfigDict(defer_build=True)

    items: list[ItemVerdict]


def read_reply(text: str, rubric: Sequence[RubricItem], work: str) -> list[ItemVerdict]:
    """A verdict for each item, in the rubric's order. Raises UnreadableReply."""
    items = _last_object(text).items
    names = [item.name for item in rubric]
    if sorted(item.name for item in items) != sorted(names):
        raise UnreadableReply(f"It must have exactly one entry for each of: {listed(names, 50)}.")
    forms = [_comparable(work), _comparable(re.sub(r"(?m)^[-+]", "", work))]  # as a diff, or not
    for item in items:
        quotes = [quote for quote in map(_comparable, item.quotes) if quote]
        if item.met and not any(len(quote) >= _SHORTEST_QUOTE for quote in quotes):
            raise UnreadableReply(f"The item {item.name} is met, but has no quote.")
        if not all(any(quote in form for form in forms) for quote in quotes):
            raise UnreadableReply(f"A quote for the item {item.name} is not in the work.")
    return sorted(items, key=lambda item: names.index(item.name))


def _last_object(text: str) -> _Reply:
    """Models wrap JSON in prose and fences. An earlier object may only be quoted from the work."""
    decoder, replies, position = json.JSONDecoder(strict=False), [], 0
    while (start := text.find("{", position)) >= 0:
        position = start + 1
        with suppress(ValueError, RecursionError):
            value, position = decoder.raw_decode(text, start)
            replies.append(value)
    try:
        return _Reply.model_validate(replies[-1] if replies else None)
    except ValidationError:
        raise UnreadableReply("It is not one JSON object of the form that was given.") from None


def _comparable(text: str) -> str:
    """Without the line breaks, emphasis and typography that a faithful quote may lose."""
    return " ".join(re.sub(r"[*`]", "", plain(text)).split())
