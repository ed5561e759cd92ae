"""A finished span: what the side that runs hands to the side that reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

Value = str | bool | int | float


@dataclass(slots=True)
class Span:
    """Treat it as frozen. A frozen class is several times slower to make, and there are many."""

    trace_id: str
    span_id: str
    parent_span_id: str | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Mapping[str, Value]
    # The first word of the name: one of `names.Op`.
    operation: str = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self.operation = self.name.partition(" ")[0]


def trial_id_of(trace_id: str) -> str:
    """A trial's id, which is the start of its trace's."""
    return trace_id[:16]


class SpanLog(Protocol):
    """Where the side that runs puts its spans: a journal, which it may not import."""

    def add(self, span: Span) -> None: ...

    def flush(self) -> None: ...

    def sync(self) -> None: ...
