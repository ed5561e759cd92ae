"""From spans to rows: the spans themselves, and the ledger that follows from them."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import orjson
from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.ledger import Ledger, ledger
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span, trial_id_of

# The attributes that are also columns of `_store.spans`, since reports filter or sum by them.
_COLUMNS = {
    names.TRIAL_ID: "trial_id",
    names.ARM: "arm",
    names.AGENT: "agent",
    names.ATTEMPT: "attempt",
    names.SIMULATED: "simulated",
    names.ERROR_TYPE: "error_type",
    names.TASK: "task",
    names.REPEAT: "repeat",
    names.CONCURRENCY: "concurrency",
    names.OUTCOME: "outcome",
    names.REASON: "reason",
    names.ATTEMPTS: "attempts",
    names.LOOP_LAG_S: "loop_lag_s",
    names.HOST_BUSY_SHARE: "host_busy_share",
    names.HARDWARE_USD: "hardware_usd",
    names.SPLIT_BLOCK: "split_block",
    names.COPIED: "copied",
    names.EXTENSION: "extension",
    names.DRIFT_CHECK: "drift_check",
    names.JUDGED_LATER: "judged_later",
    names.UNTIMED: "untimed",
    names.FINGERPRINTS: "fingerprints",
    names.MODEL: "model",
    names.RESPONSE_MODEL: "response_model",
    names.OK: "ok",
    names.ENDING: "ending",
    names.UNKNOWN_USAGE: "unknown_usage",
    names.UNKNOWN_ERROR: "unknown_error",
    names.TTFT_S: "ttft_s",
    names.FIRST_OUTPUT_S: "first_output_s",
    names.GENERATION_S: "generation_s",
    names.OUTPUT_TOKENS_PER_S: "output_tokens_per_s",
    names.WAIT_HOLDS_DECODING: "wait_holds_decoding",
    names.BURST: "burst",
    names.CONNECT_S: "connect_s",
    names.SERVER_QUEUE_S: "server_queue_s",
    names.SERVER_PREFILL_S: "server_prefill_s",
    names.SERVER_DECODE_S: "server_decode_s",
    names.INPUT_TOKENS: "input_tokens",
    names.CACHE_READ_TOKENS: "cache_read_tokens",
    names.CACHE_WRITE_TOKENS: "cache_write_tokens",
    names.OUTPUT_TOKENS: "output_tokens",
    names.REASONING_TOKENS: "reasoning_tokens",
    names.COST_USD: "cost_usd",
    names.COST_IS_PARTIAL: "cost_is_partial",
    names.HOURLY: "hourly",
    names.TOOL: "tool",
    names.TOOL_KIND: "kind",
    names.TOOL_COMMAND: "command",
}
# A call with one of these has no parts, and yet is not counted as waiting.
_NOT_ALL_WAIT = frozenset({names.ESTIMATED_WAIT_S, names.UNSPLIT})
# Enough to keep the queries few, and few enough that their spans fit in a little memory.
_TRIALS_AT_ONCE = 100
_SPANS_AT_ONCE = 5000
_BYTES_AT_ONCE = 8 << 20
# A list of strings, from one parameter that holds them as a JSON array.
STRING_LIST = "(SELECT unnest(from_json(?, '[\"VARCHAR\"]')))"
_to_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode

SPAN_COLUMNS = "trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes"

Row = dict[str, Any]


class JsonLines:
    """Rows on their way into a table."""

    def __init__(self) -> None:
        self.text = bytearray()
        self.columns: set[str] = set()

    def extend(self, rows: Iterable[Row]) -> None:
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        rows = list(rows)
        self.text += b"".join([orjson.dumps(row, option=options) for row in rows])
        self.columns.update(*rows)


def add_spans(connection: DuckDBPyConnection, run_id: str, spans: Sequence[Span]) -> None:
    """Inserts the spans that are new, and writes the ledger of each of their trials that has ended.

    A call that has ended takes the place of the note that was made before it was sent.
    """
    if not spans:
        return
    # The bounds on time let DuckDB skip nearly all of a large table.
    first_ns = min(span.start_ns for span in spans)
    last_ns = max(span.start_ns for span in spans)
    finished = {
        (span.trace_id, span.span_id): span
        for span in spans
        if span.attributes.get(names.ERROR_TYPE) != names.UNFINISHED
    }
    newest = {(span.trace_id, span.span_id): span for span in spans} | finished
    if call_ids := [span.span_id for span in finished.values() if span.operation == Op.CHAT]:
        connection.execute(
            "DELETE FROM _store.spans WHERE start_ns BETWEEN ? AND ? "
            f"AND error_type = '{names.UNFINISHED}' AND span_id IN {STRING_LIST}",
            [first_ns, last_ns, _to_json(call_ids)],
        )
    insert(
        connection,
        "spans",
        [_span_row(span, run_id) for span in newest.values()],
        "ANTI JOIN (SELECT trace_id, span_id FROM _store.spans WHERE start_ns BETWEEN ? AND ?) "
        "USING (trace_id, span_id)",
        [first_ns, last_ns],
    )
    ended = connection.execute(
        "SELECT trace_id, trial_id, start_ns FROM _store.spans WHERE operation = 'trial' "
        f"AND end_ns >= ? AND trace_id IN {STRING_LIST} ORDER BY start_ns",
        [first_ns, _to_json(list({span.trace_id for span in spans}))],
    ).fetchall()
    if ended:
        # A span that outlived its trial arrives after the trial's ledger was written.
        for table in ("clocks", "ledger"):
            connection.execute(
                f"DELETE FROM _store.{table} WHERE trial_id IN {STRING_LIST}",
                [_to_json([trial_id for _, trial_id, _ in ended])],
            )
        _write_ledgers(connection, ended)


def add_many(connection: DuckDBPyConnection, run_id: str, spans: Iterable[Span]) -> None:
    """Like `add_spans`, for any number of spans."""
    rest = iter(spans)
    while batch := list(itertools.islice(rest, _SPANS_AT_ONCE)):
        add_spans(connection, run_id, batch)


def add_trials(connection: DuckDBPyConnection, trials: Iterable[Sequence[Span]]) -> None:
    """Inserts whole trials of which nothing is stored. Each root span must have its run's id.

    It is several times quicker than `add_many`, since it reads nothing back.
    `trials` must not use the connection.
    """

    def insert_all(rows: Mapping[str, JsonLines]) -> None:
        for table, lines in rows.items():
            _insert_lines(connection, table, lines)

    # DuckDB takes one batch, on another core, while the next is made.
    with ThreadPoolExecutor(1) as writer:
        written: Future[None] | None = None
        for rows in _batches(trials):
            if written:
                written.result()
            written = writer.submit(insert_all, rows)
        if written:
            written.result()


def _batches(trials: Iterable[Sequence[Span]]) -> Iterator[dict[str, JsonLines]]:
    """The rows of a few trials at a time, for each table."""
    rows: defaultdict[str, JsonLines] = defaultdict(JsonLines)
    for spans in trials:
        root = next(span for span in spans if span.operation == Op.TRIAL)
        run_id = str(root.attributes[names.RUN_ID])
        root_row, trial_ledger = _span_row(root, run_id), ledger(root, spans)
        trial_key = {column: root_row.get(column) for column in ("run_id", "trial_id", "arm")}
        rows["spans"].extend(_span_row(span, run_id) for span in spans)
        rows["clocks"].extend([trial_key | _clock_row(trial_ledger, spans)])
        rows["ledger"].extend(trial_key | row for row in _ledger_rows(trial_ledger))
        if len(rows["spans"].text) >= _BYTES_AT_ONCE:
            yield rows
            rows = defaultdict(JsonLines)
    yield rows


def move_trials(connection: DuckDBPyConnection, trial_ids: Sequence[str], run_id: str) -> None:
    """Makes the trials part of another run."""
    ids = _to_json(trial_ids)
    connection.execute(
        "UPDATE _store.spans SET run_id = ?, attributes = json_merge_patch(attributes, ?) "
        f"WHERE trial_id IN {STRING_LIST}",
        [run_id, _to_json({names.RUN_ID: run_id}), ids],
    )
    for table in ("clocks", "ledger"):
        connection.execute(
            f"UPDATE _store.{table} SET run_id = ? WHERE trial_id IN {STRING_LIST}", [run_id, ids]
        )


def remove_trials(connection: DuckDBPyConnection, trial_ids: Sequence[str]) -> None:
    """Removes trials with their ledgers."""
    for table in ("spans", "clocks", "ledger") if trial_ids else ():
        connection.execute(
            f"DELETE FROM _store.{table} WHERE trial_id IN {STRING_LIST}", [_to_json(trial_ids)]
        )


def remove_traces(connection: DuckDBPyConnection, trace_ids: Sequence[str]) -> None:
    """Removes traces to make room for fuller ones, whose ledgers are then written anew."""
    connection.execute(
        f"DELETE FROM _store.spans WHERE trace_id IN {STRING_LIST}", [_to_json(trace_ids)]
    )


def rebuild_ledger(connection: DuckDBPyConnection) -> None:
    """Computes every trial's ledger again, as a migration must."""
    connection.execute("DELETE FROM _store.clocks; DELETE FROM _store.ledger")
    ended = connection.execute(
        "SELECT trace_id, trial_id, start_ns FROM _store.spans "
        "WHERE operation = 'trial' ORDER BY start_ns"
    )
    _write_ledgers(connection, ended.fetchall())


def _span_row(span: Span, run_id: str) -> Row:
    attributes = dict(span.attributes)
    row: Row = {
        "run_id": run_id,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_span_id": span.parent_span_id,
        "name": span.name,
        "operation": span.operation,
        "start_ns": span.start_ns,
        "end_ns": span.end_ns,
        "attributes": attributes,
    }
    if not names.CONTENT.isdisjoint(attributes):
        content_keys = [key for key in attributes if key in names.CONTENT]
        row["content"] = {key: attributes.pop(key) for key in content_keys}
    for key, value in attributes.items():
        if key in _COLUMNS:
            row[_COLUMNS[key]] = value
    if row["operation"] == Op.TRIAL:
        row.setdefault("trial_id", trial_id_of(span.trace_id))
    return row


def _write_ledgers(connection: DuckDBPyConnection, ended: Sequence[tuple[str, str, int]]) -> None:
    """Fills `clocks` and `ledger`. `ended` has each trial's trace id, id and start, in order."""
    for offset in range(0, len(ended), _TRIALS_AT_ONCE):
        batch = ended[offset : offset + _TRIALS_AT_ONCE]
        _, _, first_ns = batch[0]
        rows = connection.execute(
            f"SELECT {SPAN_COLUMNS}, run_id, trial_id, arm FROM _store.spans "
            f"WHERE (end_ns >= ? OR start_ns >= ?) AND trace_id IN {STRING_LIST}",
            [first_ns, first_ns, _to_json([trace_id for trace_id, _, _ in batch])],
        ).fetchall()
        traces: defaultdict[str, list[Span]] = defaultdict(list)
        roots: list[tuple[Span, Row]] = []
        for row in rows:
            span = span_of(row)
            traces[span.trace_id].append(span)
            if span.operation == Op.TRIAL:
                *_, run_id, trial_id, arm = row
                roots.append((span, {"run_id": run_id, "trial_id": trial_id, "arm": arm}))

        clock_rows: list[Row] = []
        ledger_rows: list[Row] = []
        for root, trial_key in roots:
            spans = traces[root.trace_id]
            trial_ledger = ledger(root, spans)
            clock_rows.append(trial_key | _clock_row(trial_ledger, spans))
            ledger_rows.extend(trial_key | row for row in _ledger_rows(trial_ledger))
        insert(connection, "clocks", clock_rows)
        insert(connection, "ledger", ledger_rows)


def _ledger_rows(trial_ledger: Ledger) -> list[Row]:
    return [
        {
            "agent": account.agent,
            "attempt": account.attempt,
            "phase": account.phase,
            "kind": account.kind,
            "duration_ns": duration_ns,
        }
        for account, duration_ns in trial_ledger.rows.items()
    ]


def _clock_row(trial_ledger: Ledger, spans: Sequence[Span]) -> Row:
    parent_ids = {span.parent_span_id for span in spans}
    succeeded = [span for span in spans if span.attributes.get(names.OK)]
    unstreamed = [
        span
        for span in succeeded
        if span.span_id not in parent_ids
        and _NOT_ALL_WAIT.isdisjoint(span.attributes)
        and span.operation == Op.CHAT
    ]
    inferred_tools = [
        span for span in spans if span.attributes.get(names.INFERRED) and span.operation == Op.TOOL
    ]
    submit_to_output_ns = trial_ledger.submit_to_output_ns
    if _first_output_is_unknown(spans, succeeded):  # a later call's output would pass for it
        submit_to_output_ns = None
    return {
        "task_ns": trial_ledger.task_ns,
        "agent_ns": trial_ledger.agent_ns,
        "held_ns": trial_ledger.held_ns,
        "person_ns": trial_ledger.person_ns,
        "submit_to_output_ns": submit_to_output_ns,
        "unstreamed_calls": len(unstreamed),
        "inferred_tools": len(inferred_tools),
    }


def _first_output_is_unknown(spans: Sequence[Span], succeeded: Sequence[Span]) -> bool:
    """Whether the trial is an external agent's, and its first call has no time of first output."""
    calls = [span for span in succeeded if span.attributes.get(names.AGENT) == names.MAIN_AGENT]
    if not calls or not any(span.attributes.get(names.EXTERNAL) for span in spans):
        return False
    first_call = min(calls, key=lambda span: span.start_ns)
    return names.FIRST_OUTPUT_S not in first_call.attributes


def span_of(row: Sequence[Any]) -> Span:
    """The span in a row that starts with SPAN_COLUMNS."""
    trace_id, span_id, parent_span_id, name, start_ns, end_ns, attributes = row[:7]
    return Span(trace_id, span_id, parent_span_id, name, start_ns, end_ns, json.loads(attributes))


def insert(
    connection: DuckDBPyConnection,
    table: str,
    rows: list[Row],
    condition: str = "",
    parameters: Sequence[object] = (),
) -> None:
    """Inserts rows into a table of `_store`. `condition` is SQL that filters them first."""
    lines = JsonLines()
    lines.extend(rows)
    _insert_lines(connection, table, lines, condition, parameters)


def _insert_lines(
    connection: DuckDBPyConnection,
    table: str,
    lines: JsonLines,
    condition: str = "",
    parameters: Sequence[object] = (),
) -> None:
    """Inserts rows through one parameter of JSON lines.

    `executemany` is far slower, and one JSON array takes far more memory.
    """
    if not lines.text:
        return
    described = connection.execute(f"DESCRIBE _store.{table}").fetchall()
    shape = _to_json({column: kind for column, kind, *_ in described if column in lines.columns})
    connection.execute(
        f"INSERT INTO _store.{table} BY NAME "
        f"SELECT * FROM (SELECT unnest(from_json(line, '{shape}')) "
        f"FROM (SELECT unnest(string_split(?, chr(10))) AS line)) {condition}",
        [lines.text[:-1].decode(), *parameters],
    )
