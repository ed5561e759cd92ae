"""The calls that did not end in the usual way, counted for each arm."""

from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.analysis.results import Result
from threeclocks.store.queries.run.calls import CallCounts


@dataclass(frozen=True, slots=True)
class UnusualCalls(Result):
    """Counts over all of an arm's calls, those of trials that were set aside too."""

    arm: str
    cut_at_cap: int
    refused: int
    unknown_ending: int
    unknown_error: int
    unknown_usage: int
    unfinished: int
    unknown_usage_keys: tuple[str, ...]


def unusual_calls(arm: str, call_counts: Sequence[CallCounts]) -> UnusualCalls:
    rows = [row for row in call_counts if row.arm == arm]
    return UnusualCalls(
        arm=arm,
        cut_at_cap=sum(row.cut_at_cap for row in rows),
        refused=sum(row.refused for row in rows),
        unknown_ending=sum(row.unknown_ending for row in rows),
        unknown_error=sum(row.unknown_error for row in rows),
        unknown_usage=sum(row.unknown_usage for row in rows),
        unfinished=sum(row.unfinished for row in rows),
        unknown_usage_keys=tuple(sorted({key for row in rows for key in row.unknown_usage_keys})),
    )
