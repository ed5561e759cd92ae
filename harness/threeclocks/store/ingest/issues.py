"""What reading a trace left out, repaired or could not know: counted, and put into words."""

from collections.abc import Iterator, Mapping
from enum import StrEnum, auto

from threeclocks.text import count


class IngestIssue(StrEnum):
    """Something that ingesting met. The values are stored, and are keys of the JSON's `counts`."""

    DAMAGED = auto()
    MALFORMED = auto()
    NO_CALL = auto()
    STRAY = auto()
    SPLIT = auto()
    PARTIAL = auto()
    ORPHAN = auto()
    LOOSE = auto()
    CYCLE = auto()
    OUTSIDE = auto()
    OTHER = auto()
    DOUBLED = auto()
    INSIDE = auto()
    UNCOUNTED = auto()
    FIRST_TOKEN_ONLY = auto()
    FIRST_EVENT = auto()
    LIST_PRICE = auto()
    HARBOR_RESULT = auto()
    UNREADABLE_LOG = auto()
    TORN_ROW = auto()
    UNKNOWN_ROW = auto()
    MISSING_SUB_AGENT = auto()
    PLACEHOLDER = auto()
    ESTIMATED_WAIT = auto()
    PAUSE = auto()


# For each issue: what it counts, and its warning. {} takes the count, such as "3 spans".
_WARNINGS: dict[str, tuple[str, str]] = {
    IngestIssue.DAMAGED: (
        "record",
        "Left out {} that could not be read as OTLP spans. The file may be cut short or damaged.",
    ),
    IngestIssue.MALFORMED: ("span", "Left out {} without valid ids or times."),
    IngestIssue.NO_CALL: ("span", "Left out {} in traces with no call to a model."),
    IngestIssue.STRAY: ("span", "Left out {} that others added to a trial of threeclocks."),
    IngestIssue.SPLIT: (
        "span",
        "Left out {} in traces of which another part was read before. To read such a trace "
        "whole, ingest all its files at once.",
    ),
    IngestIssue.PARTIAL: (
        "span",
        "Left out {} that would end a trial or a run of which other spans are missing. It counts "
        "as unfinished until the whole export is ingested.",
    ),
    IngestIssue.ORPHAN: (
        "span",
        "The parent of {} is missing, so the trace may lack time and calls. What it has is kept.",
    ),
    IngestIssue.LOOSE: ("span", "The parent of {} is missing, so that time is in the wrong phase."),
    IngestIssue.CYCLE: ("cycle", "Broke {} of spans that were each other's parents."),
    IngestIssue.OUTSIDE: (
        "span",
        "Found {} outside the parent span's time. Only time inside the trial is counted, but "
        "the cost includes every call.",
    ),
    IngestIssue.OTHER: (
        "span",
        "Left out {} of no agent, call or tool. That time is counted for the parent span.",
    ),
    IngestIssue.DOUBLED: (
        "span",
        "Left out {} that only wrapped or repeated a call, which counts once.",
    ),
    IngestIssue.INSIDE: (
        "span",
        "Found {} of tools or other work inside a call's span. That time is counted as the call's.",
    ),
    IngestIssue.UNCOUNTED: (
        "span",
        "Found tokens on {} with no call in or under it, such as a remote agent's. The cost leaves "
        "them out, and so may be too low.",
    ),
    IngestIssue.FIRST_TOKEN_ONLY: (
        "call",
        "For {} the trace has the first token, but not the end of thinking. The times to first "
        "output and of generation are unknown there, and any thinking is counted as generation.",
    ),
    IngestIssue.FIRST_EVENT: (
        "call",
        "For {} the first token is Claude Code's ttft_ms, which ends at the stream's first event: "
        "part of the wait may be counted as generation.",
    ),
    IngestIssue.LIST_PRICE: ("call", "The cost of {} is an estimate, from tokens and list prices."),
    IngestIssue.HARBOR_RESULT: (
        "result",
        "Left out {} of Harbor that could not be read, or whose trial has not ended.",
    ),
    IngestIssue.UNREADABLE_LOG: ("log", "Left out {} that could not be opened."),
    IngestIssue.TORN_ROW: ("line", "Left out {} of the logs: torn, or still being written."),
    IngestIssue.UNKNOWN_ROW: (
        "row",
        "Left out {} of a kind or shape that threeclocks does not know. The agent may be newer.",
    ),
    IngestIssue.MISSING_SUB_AGENT: (
        "sub-agent",
        "The log of {} is missing. That time is counted, but the cost lacks those tokens.",
    ),
    IngestIssue.PLACEHOLDER: (
        "call",
        "The log has no final count of output for {}, so tokens and cost are lower bounds (≥).",
    ),
    IngestIssue.ESTIMATED_WAIT: (
        "call",
        "A log has no first token, so the split of {} into wait and generation is an estimate.",
    ),
    IngestIssue.PAUSE: (
        "pause",
        "Set apart {} as a wait for approval or a sleeping machine, judging by length alone. "
        "Shorter waits for approval still count as the tools' time.",
    ),
}


def sentences(counts: Mapping[str, int]) -> Iterator[str]:
    """A warning for each issue that was counted."""
    for issue, (noun, warning) in _WARNINGS.items():
        if number := counts.get(issue):
            yield warning.format(count(number, noun))
