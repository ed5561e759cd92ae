"""How every result shows itself: as a short `repr`, and in a notebook as its tables and charts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, TypeVar

from threeclocks.text import count

Item = TypeVar("Item")

_LONGEST_REPR = 160  # of the fields, before the marks
_LONGEST_TEXT = 60
_MOST_ITEMS = 10
# These say that figures are simulated or only lower bounds, so no `repr` leaves them out.
_MARKS = ("simulated", "unpriced_calls", "untimed_trials")


class InNotebook:
    """Something that Jupyter and its like show as HTML."""

    __slots__ = ()

    # Layout is a higher layer than results, so the package's `__init__` supplies this.
    html_of: ClassVar[Callable[[Any], str | None]]

    def _repr_html_(self) -> str | None:
        return InNotebook.html_of(self)


class Displayed(InNotebook):
    """The base of a dataclass that a public function hands back."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        # `dataclass` writes a `__repr__` with every field for a class that has none of its own.
        cls.__repr__ = _repr_of_fields  # type: ignore[method-assign]


class ResultList(InNotebook, list[Item]):
    """A list of results, which a notebook shows as one table."""

    def __repr__(self) -> str:
        return f"[{_repr_of_items(self)}]"


class ResultTuple(InNotebook, tuple[Item, ...]):
    """A tuple of results, which a notebook shows as one table."""

    def __repr__(self) -> str:
        return f"({_repr_of_items(self)})"


def _repr_of_fields(result: Any) -> str:
    """The first fields, as many as fit, and any marks."""
    values = {field.name: getattr(result, field.name) for field in fields(result)}
    parts, length = [], 0
    for name, value in values.items():
        part = f"{name}={_abridged(value)}"
        length += len(part) + len(", ")
        if length <= _LONGEST_REPR or (name in _MARKS and value):
            parts.append(part)
    if len(parts) < len(values):
        parts.append("…")
    return f"{type(result).__name__}({', '.join(parts)})"


def _abridged(value: Any) -> str:
    if isinstance(value, str):
        return repr(value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}…")
    if isinstance(value, Displayed):
        first = fields(value)[0].name  # type: ignore[arg-type]
        return f"{type(value).__name__}({first}={_abridged(getattr(value, first))}, …)"
    if isinstance(value, Sequence | Mapping):
        is_short = len(value) <= _MOST_ITEMS and len(repr(value)) <= _LONGEST_TEXT
        return repr(value) if is_short else f"<{count(len(value), 'item')}>"
    return repr(value)


def _repr_of_items(items: Sequence[object]) -> str:
    lines = [repr(item) for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"… and {len(items) - _MOST_ITEMS:,} more")
    return ",\n ".join(lines)
