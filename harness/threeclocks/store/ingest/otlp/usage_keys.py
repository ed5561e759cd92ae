"""Reading a call's token counts, whose keys every instrumentation library spells in its own way.

A key is known by its words, so `cache_read.input_tokens`, `input_tokens.cache_read` and
`cacheReadTokens` are one key.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from threeclocks.spans import names

PREFIX = "gen_ai.usage."
# Vercel's AI SDK, OpenLLMetry and OpenInference keep some counts under names of their own.
_ANY_PREFIX = re.compile(r"(?:gen_ai|ai|llm)\.usage\.|llm\.token_count\.")
_NOT_NEEDED = "not needed"  # the key only repeats or subdivides a count that is read

_FILLER = {"tokens", "token", "count", "details"}
_SYNONYMS = {
    "prompt": "input",
    "completion": "output",
    "cached": "cache",
    "hit": "read",
    "creation": "write",
    "thinking": "reasoning",
    "thoughts": "reasoning",
}
_MEANINGS = {
    frozenset(words.split()): meaning
    for meaning, spellings in {
        names.INPUT_TOKENS: ["input"],
        names.OUTPUT_TOKENS: ["output"],
        names.CACHE_READ_TOKENS: ["cache read", "cache", "cache content"],
        names.CACHE_WRITE_TOKENS: ["cache write"],
        names.CACHE_WRITE_1H_TOKENS: ["cache write 1h", "cache write ephemeral 1h"],
        names.REASONING_TOKENS: ["reasoning"],
        _NOT_NEEDED: [
            *("total", "text", "text input", "text output", "uncached", "cache miss", "no cache"),
            *("cache write 5m", "cache write ephemeral 5m"),
        ],
    }.items()
    for words in spellings
}


def keys_by_meaning(attributes: Iterable[str]) -> Mapping[str | None, Sequence[str]]:
    """The usage keys under our own attribute's name for each, and the unknown ones under None.

    A library's own keys are read only beside the conventions'. Alone they may be a wrapper's sum.
    """
    return _keys_by_meaning(tuple(attributes))


@lru_cache(maxsize=1024)  # one library's spans have the same keys
def _keys_by_meaning(attributes: tuple[str, ...]) -> dict[str | None, list[str]]:
    usage_keys = [key for key in attributes if _ANY_PREFIX.match(key)]
    if not any(key.startswith(PREFIX) for key in usage_keys):
        return {}
    keys: dict[str | None, list[str]] = {}
    for key in sorted(usage_keys, key=_precedence):
        keys.setdefault(_meaning(key), []).append(key)
    keys.pop(_NOT_NEEDED, None)
    return keys


def _precedence(key: str) -> tuple[bool, bool, int]:
    """The conventions' own spelling comes first, then their prefix, then the fewest parts."""
    return key != _meaning(key), not key.startswith(PREFIX), key.count(".")


@lru_cache(maxsize=1024)
def _meaning(key: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[._-]", " ", _ANY_PREFIX.sub("", key, count=1))
    words = {_SYNONYMS.get(word, word) for word in spaced.lower().split()} - _FILLER
    if words & {"cost", "usd", "ms"}:  # no count of anything that is paid for
        return _NOT_NEEDED
    if words & {"cache", "uncached"}:
        words.discard("input")
    if "reasoning" in words:
        words.discard("output")
    return _MEANINGS.get(frozenset(words))
