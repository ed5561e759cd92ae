"""A probe's prompts: new each time, and of a known size with no tokenizer at hand.

They are made of words so common that tokenizers give each one token. They are sentences, since
models refuse a mere heap of words.
"""

import functools
import random
import struct
import zlib
from dataclasses import dataclass

IMAGE_TOKENS = 1400  # for the estimate: a megapixel costs about this much, or less
_SIDE_PIXELS = 1000
_SQUARES = 10  # along each side of the image
_OVERHEAD_TOKENS = 85  # the system prompt, the request and a chat template


@dataclass(frozen=True)
class Workload:
    """The size of a probe's prompt, and the cap on its reply."""

    name: str
    input_tokens: int
    output_tokens: int
    image: bool = False


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("1k", 1000, 1000),
        Workload("10k", 10_000, 1500),
        Workload("100k", 100_000, 2000),
        Workload("vision", 1000, 1000, image=True),
    )
}

_WORDS = {
    "kind": "old new young small large quiet busy early late local poor rich good tall kind",
    "who": "teacher doctor farmer driver student writer owner worker artist judge child nurse cook",
    "did": "found sold bought moved painted lost fixed opened carried checked built left took made",
    "what": "book boat table letter map door clock box car lamp chair key bag machine picture wall",
    "where": "river market school bridge station farm church park road hill lake shop house field",
    "when": "morning evening winter summer spring night week storm meeting holiday harvest war",
}
_FORMS = (
    "The kind who did the what near the where",
    "In the when the who did a what for the kind who",
    "After the when no who did the what by the where",
    "One who from the where did the kind what before the when",
    "They say that the who did his what at the kind where",
)
_REQUESTS = (
    "an essay on daily life in this town",
    "a story about three of these people",
    "a guide for a visitor to this town",
    "a history of this town and its trade",
    "a report that compares the work of these people",
)


@functools.cache
def _sentences() -> list[str]:
    """A stock of sentences, made once, since prompts are built while streams are being timed."""
    rng = random.Random(0)
    words = {placeholder: choices.split() for placeholder, choices in _WORDS.items()}
    return [
        " ".join(rng.choice(words.get(word, [word])) for word in form.split()) + "."
        for form in _FORMS * 2000
    ]


@dataclass(frozen=True)
class ProbePrompt:
    """The content of one request."""

    system: str
    text: str
    png: bytes | None


def prompt(workload: Workload) -> ProbePrompt:
    """A new prompt of the workload's size. Its first words are random, so no cache holds it."""
    rng = random.Random()
    sentence_tokens = sum(len(form.split()) + 1 for form in _FORMS) / len(_FORMS)
    count = round((workload.input_tokens - _OVERHEAD_TOKENS) / sentence_tokens)
    notes = " ".join(rng.choices(_sentences(), k=count))
    picture = " Its flag is in the picture: begin by describing that." if workload.image else ""
    # A word is more than a token, so a model that does as it is told reaches the cap.
    request = (
        f"Those are notes on a town.{picture} Write {rng.choice(_REQUESTS)}, of at least "
        f"{workload.output_tokens} words. Use your own words, invent what you need, "
        "and do not stop early."
    )
    system = f"{rng.randrange(10**12):012d}. You write at length."
    return ProbePrompt(system, f"{notes}\n\n{request}", _png(rng) if workload.image else None)


def _png(rng: random.Random) -> bytes:
    """A megapixel of coloured squares. Servers cache images too, so each has its own colours."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    return b"".join(
        (
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", _SIDE_PIXELS, _SIDE_PIXELS, 8, 3, 0, 0, 0)),
            chunk(b"PLTE", rng.randbytes(3 * _SQUARES**2)),
            chunk(b"IDAT", _squares()),
            chunk(b"IEND", b""),
        )
    )


@functools.cache
def _squares() -> bytes:
    """The compressed pixels of the image, as indexes into its palette."""
    side = _SIDE_PIXELS // _SQUARES
    rows = (
        b"\0" + b"".join(bytes([row * _SQUARES + column]) * side for column in range(_SQUARES))
        for row in range(_SQUARES)
    )
    return zlib.compress(b"".join(row * side for row in rows))
