"""Arguments of the public functions that may be one string or several."""

from collections.abc import Iterable


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)
