"""The rows of a log, and the values in them, which may be anything at all."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.text import well_formed

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Row = dict[str, Any]

# What reading a row of an unexpected shape raises.
ODD_ROW_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
_MOST = 10**9  # tokens or milliseconds
_NAME_CHARS = 200
_READ_BYTES = 1 << 17  # many rows are longer than the default buffer
_FIRST_YEAR, _LAST_YEAR = 2000, 2100


def rows_of(path: Path, issues: Counter[str]) -> Iterator[Row]:
    """Each row that is a JSON object. A file that ends in .json is one row. Raises OSError."""
    with open(path, "rb", buffering=_READ_BYTES) as file:
        lines: Iterable[bytes] = file
        if path.suffix == ".zst":
            lines = zstd.ZstdFile(file)
        elif path.suffix == ".json":
            lines = [file.read()]
        try:
            for line in lines:
                try:
                    row = orjson.loads(line)
                except ValueError:
                    row = _loosely_loaded(line)
                if type(row) is dict:
                    yield row
                elif line.strip():
                    issues[IngestIssue.TORN_ROW] += 1
        except (zstd.ZstdError, EOFError):  # the archive is damaged, or cut short
            issues[IngestIssue.TORN_ROW] += 1


def _loosely_loaded(line: bytes) -> Any:
    """orjson refuses half of an emoji, which is what is left where an agent cut an output short."""
    try:
        return json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def read_each(rows: Iterable[Row], read: Callable[[Row], None], issues: Counter[str]) -> None:
    """Calls `read` for each row, and counts the rows that it cannot make sense of."""
    for row in rows:
        try:
            read(row)
        except ODD_ROW_ERRORS:
            issues[IngestIssue.UNKNOWN_ROW] += 1


def stamp_ns(text: str) -> int:
    """An ISO time as nanoseconds. Raises ValueError for one that no log can hold."""
    at = datetime.fromisoformat(text)
    if not _FIRST_YEAR <= at.year <= _LAST_YEAR:
        raise ValueError(text)
    if at.tzinfo is None:
        at = at.replace(tzinfo=UTC)
    return round(at.timestamp() * 1e6) * 1000


def whole(value: object) -> int | None:
    """A count of tokens or milliseconds, if `value` is a plausible one."""
    if type(value) is int and 0 <= value <= _MOST:
        return value
    return round(value) if type(value) is float and 0 <= value <= _MOST else None


def name(value: object) -> str | None:
    """`value` if it is text, cut to the length of a name."""
    return well_formed(value[:_NAME_CHARS]) if value and isinstance(value, str) else None


def text_of(content: object) -> str:
    """The text of a message's content, which is text or a list of parts."""
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        return "\n".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""
