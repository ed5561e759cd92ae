"""A run's trials with their spans, read in batches so that a large run needs little memory."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

import orjson
from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span
from threeclocks.store.queries import lookup, records
from threeclocks.store.queries.records import RunRecord, TrialRecord
from threeclocks.store.tables import STRING_LIST

Content = Literal["none", "replies", "all"]  # which of the prompts, outputs and diffs to read

_TRIALS_AT_ONCE = 100
_CONTENT_SQL: dict[Content, str] = {
    "none": "NULL",
    "replies": (
        f"json_merge_patch('{{}}', json_object('{names.OUTPUT_MESSAGES}', "
        f"content ->> '$.\"{names.OUTPUT_MESSAGES}\"'))"
    ),
    "all": "content",
}


@dataclass(frozen=True, slots=True)
class StoredTrial:
    """A trial that has ended, with its spans."""

    record: TrialRecord
    root: Span
    spans: list[Span]  # in the order in which they started; the root is among them


def source_run(connection: DuckDBPyConnection, typed: str | None) -> RunRecord:
    """The run whose id starts with `typed`, or else the latest that is no probe or replay."""
    return records.runs(connection, lookup.run_id(connection, typed))[0]


def trials(
    connection: DuckDBPyConnection, run_id: str, *, replies: bool = False
) -> Iterator[StoredTrial]:
    """The trials that count for their arm, in the order in which they started."""
    counted = [trial for trial in records.trials(connection, run_id) if trial.counts]
    return with_spans(connection, run_id, counted, content="replies" if replies else "none")


def with_spans(
    connection: DuckDBPyConnection,
    run_id: str,
    trial_records: Sequence[TrialRecord],
    *,
    content: Content,
) -> Iterator[StoredTrial]:
    """Each of `trial_records` with its spans."""
    ids = [trial.trial_id for trial in trial_records]
    all_spans = spans_of_trials(connection, run_id, ids, content=content)
    for trial, spans in zip(trial_records, all_spans, strict=True):
        root = next(span for span in spans if span.operation == Op.TRIAL)
        yield StoredTrial(trial, root, spans)


def spans_of_trials(
    connection: DuckDBPyConnection, run_id: str, trial_ids: Sequence[str], *, content: Content
) -> Iterator[list[Span]]:
    """The spans of each of these trials, ended or not, in the order in which the spans started."""
    if not trial_ids:
        return
    first_ns, last_ns = _start_times(connection, run_id)
    batches = [
        trial_ids[offset : offset + _TRIALS_AT_ONCE]
        for offset in range(0, len(trial_ids), _TRIALS_AT_ONCE)
    ]

    def fetch(ids: Sequence[str]) -> list[tuple[Any, ...]]:
        from_ns = min(first_ns[trial_id] for trial_id in ids)
        to_ns = max(last_ns[trial_id] for trial_id in ids)
        # The bounds on time let DuckDB skip nearly all of a large table.
        return cursor.execute(
            "SELECT attributes, trial_id, trace_id, span_id, parent_span_id, name, start_ns, "
            f"end_ns, {_CONTENT_SQL[content]} FROM _store.spans "
            "WHERE run_id = ? AND start_ns BETWEEN ? AND ? "
            f"AND trial_id IN {STRING_LIST} ORDER BY start_ns, end_ns DESC, rowid",
            [run_id, from_ns, to_ns, json.dumps(ids)],
        ).fetchall()

    # DuckDB reads the next batch, on another core, while the caller works on this one.
    with connection.cursor() as cursor, ThreadPoolExecutor(1) as reader:
        rows = reader.submit(fetch, batches[0])
        for ids, next_ids in zip_longest(batches, batches[1:]):
            spans_by_trial = _spans_by_trial(rows.result())
            if next_ids:
                rows = reader.submit(fetch, next_ids)
            for trial_id in ids:
                yield spans_by_trial.pop(trial_id)


def _start_times(
    connection: DuckDBPyConnection, run_id: str
) -> tuple[dict[str, int], dict[str, int]]:
    """For each trial's id, when its first span started, and when its last one did."""
    rows = connection.execute(
        "SELECT trial_id, min(start_ns), max(start_ns) FROM _store.spans "
        "WHERE run_id = ? GROUP BY trial_id",
        [run_id],
    ).fetchall()
    first_ns = {trial_id: first for trial_id, first, _ in rows}
    last_ns = {trial_id: last for trial_id, _, last in rows}
    return first_ns, last_ns


def _spans_by_trial(rows: Sequence[tuple[Any, ...]]) -> dict[str, list[Span]]:
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    # The parts of a trial's calls all have the same attributes, and a span's are never changed.
    parse_shared = functools.cache(orjson.loads)
    for stored, trial_id, trace_id, span_id, parent_id, name, start_ns, end_ns, content in rows:
        if content:
            attributes = orjson.loads(stored)
            attributes.update(orjson.loads(content))
        else:
            attributes = parse_shared(stored)
        span = Span(trace_id, span_id, parent_id, name, start_ns, end_ns, attributes)
        spans[trial_id].append(span)
    return spans
