"""Other people's text, made safe to show and to store."""

import re
import textwrap
from collections.abc import Sequence

WIDTH = 100  # of what is written for a terminal

# C0 and C1 controls but tab and newline, marks that reorder text, and lone surrogates.
_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_ENDS_IN_A_COMMAND = re.compile(r"(?P<prose>.*?:) (?P<command>threeclocks (?:run|view|export)\b.*)")
_INERT_ASCII = bytes(code for code in range(128) if not _ACTIVE.match(chr(code)))


def printable(text: str) -> str:
    """`text` with everything that a terminal would act on written out, as `\\x1b`."""
    # Most text has nothing to change, and this finds that out ten times quicker than the pattern.
    if text.isascii() and not text.encode().translate(None, _INERT_ASCII):
        return text
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def without_colours(output: str) -> str:
    """A program's output without the codes that colour it in a terminal."""
    return _COLOUR_CODE.sub("", output)


def wrapped(message: str) -> str:
    """A line of progress or a note, wrapped at WIDTH.

    A command that ends it after a colon gets a line of its own, however long, to be pasted.
    """
    if len(message) <= WIDTH:
        return message
    if ending := _ENDS_IN_A_COMMAND.fullmatch(message):
        return f"{wrapped(ending['prose'])}\n  {ending['command']}"
    return textwrap.fill(
        message, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def well_formed(text: str) -> str:
    """`text` without the lone surrogates that JSON and file names allow and UTF-8 does not."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 task" or "1,200 tasks"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(items: Sequence[str], most: int = 10, between: str = ", ") -> str:
    """The first few of `items` on one line, however many and however long they are."""
    shown = [printable(item[:240]).replace("\n", "\\n") for item in items[:most]]
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return between.join(shown) + more
