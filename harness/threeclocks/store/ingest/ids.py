"""Ids for what is ingested, which are the same each time that it is read."""

import hashlib


def digest(text: str) -> str:
    """Sixteen digits that stand for a text, such as a path that is not to be stored."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def derived_id(source_id: str, what: str) -> str:
    """The id of something that we add to a trace or a run."""
    return digest(f"{source_id} {what}")
