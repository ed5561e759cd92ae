"""What a report says of tricks. The names of the fields are the JSON's, and are public."""

from collections.abc import Mapping
from dataclasses import dataclass

from threeclocks.analysis.compare.pairs import Comparison
from threeclocks.analysis.results import Result
from threeclocks.store.queries.run.tricks import CallKind


@dataclass(frozen=True, slots=True)
class Moved(Result):
    """An arm's mean trial less its twin's."""

    phase: str  # the one that changed most
    phase_s: float
    input_tokens: float | None  # of all its agents
    uncached_input_tokens: float | None  # the part of that which was not read from the cache
    output_tokens: float | None


@dataclass(frozen=True, slots=True)
class TrickUse(Result):
    """One trick of one arm: whether it was used, what it moved, and whether it paid."""

    arm: str
    concurrency: int
    trick: str  # its key in the arm
    used_share: float | None  # of the trials; None where its use cannot be seen
    against: str | None  # its twin
    comparison: Comparison | None  # None with no twin, or if it was hardly used
    moved: Moved | None
    figures: Mapping[str, float | None]  # of its own: the manual lists them
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class NamedCalls(Result):
    """An arm's calls of one MCP tool, skill or sub-agent."""

    arm: str
    concurrency: int
    kind: CallKind
    name: str
    used_share: float
    calls: int
    errors: int
    unanswered: int  # of the errors: the server hung, or had died
    mean_s: float  # for a call
