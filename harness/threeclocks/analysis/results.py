"""What all results are built from. A feature's results lie beside the code that computes them.

The names of the fields of every `Result` are those of the JSON, and are public.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, Literal

from threeclocks.results.display import Displayed

Verdict = Literal["better", "worse", "same", "undecided"]
Scope = Literal["tasks like these", "these tasks only"]

SIMULATED = "simulated model"


@dataclass(frozen=True, slots=True)
class Result(Displayed):
    """The base of everything that a command or a public function hands back."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {field.name: plain(getattr(self, field.name)) for field in fields(self)}


def plain(value: object) -> Any:
    """`value` in JSON's own types. What is not a finite number is null."""
    match value:
        case None | bool() | int():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case Result():
            return value.to_dict()
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes():
            return value.hex()
    return str(value)


@dataclass(frozen=True, slots=True)
class Estimate(Result):
    """A value and its 95% interval. What the sample cannot support is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, slots=True)
class Difference(Estimate):
    """A ratio or a difference between two arms, with what its interval shows."""

    verdict: Verdict = "undecided"


@dataclass(frozen=True, slots=True)
class Distribution(Result):
    """The size, median, 95th percentile and maximum of a sample. A small one has no p95."""

    n: int = 0
    p50: float | None = None
    p95: float | None = None
    max: float | None = None


@dataclass(frozen=True, slots=True)
class Rows(Result):
    """The result of a query, in Python's own types."""

    columns: tuple[str, ...]
    rows: tuple[tuple[Any, ...], ...]
    warnings: tuple[str, ...]

    def records(self) -> list[dict[str, Any]]:
        """One dict for each row. A column's name that comes again gets a number."""
        keys: list[str] = []
        seen: Counter[str] = Counter()
        for column in self.columns:
            key = column
            # A numbered name must also differ from the name of any later column.
            while key in keys or (key != column and key in self.columns):
                seen[column] += 1
                key = f"{column}_{seen[column]}"
            keys.append(key)
        return [dict(zip(keys, row, strict=True)) for row in self.rows]
