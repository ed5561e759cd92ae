"""Adding what was read to the database, each span and each trace once."""

import json
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import EXPORTED_SPANS, Op
from threeclocks.spans.span import Span, Value, trial_id_of
from threeclocks.store import tables
from threeclocks.store.ingest.ids import derived_id
from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.otlp.conventions import figure
from threeclocks.store.ingest.otlp.parsing import RawSpan, with_known
from threeclocks.store.ingest.otlp.spool import TraceSpool
from threeclocks.store.ingest.otlp.trials import IngestedTrial, Price, trial_of
from threeclocks.store.ingest.runs import conditions_json, start_and_end
from threeclocks.store.queries import records

# Ids are printed in commands to be pasted.
_ID = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


@dataclass(slots=True)
class Merged:
    """What merging added to the database, and what was there already."""

    runs: list[str] = field(default_factory=list)  # that gained something
    known_runs: list[str] = field(default_factory=list)  # that had some of it
    spans: int = 0  # of those that were read
    known_spans: int = 0
    trials: int = 0
    issues: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class _StoredTrace:
    """What the database has of a trace."""

    run_id: str = ""
    span_ids: set[str] = field(default_factory=set)
    step_ids: set[str] = field(default_factory=set)  # of its calls and tools
    root: dict[str, Value] = field(default_factory=dict)  # its trial's attributes
    start_ns: int = 0  # of its trial
    end_ns: int = 0


def merge(
    connection: DuckDBPyConnection,
    spool: TraceSpool,
    issues: Counter[str],
    name: str,
    price: Price,
    say: Callable[[str], None],
) -> Merged:
    """Our own spans return to their runs. The other traces become the trials of a run `name`."""
    merger = _TraceMerger(connection, spool, issues, price)
    tables.add_trials(connection, merger.whole_trials(say))
    merger.finish(name)
    return merger.merged


class _TraceMerger:
    """Takes the traces one at a time. New trials are handed on, and the rest is stored last."""

    def __init__(
        self, connection: DuckDBPyConnection, spool: TraceSpool, issues: Counter[str], price: Price
    ) -> None:
        self.merged = Merged(issues=issues.copy())
        self._connection, self._spool, self._price = connection, spool, price
        self._stored = _stored_traces(connection, list(spool.traces))
        sizes = connection.execute("SELECT run_id, count(*) FROM _store.spans GROUP BY ALL")
        self._run_sizes = Counter(dict(sizes.fetchall()))  # with the spans of the files so far
        self._new_run = _NewRun(connection, spool, self._stored)
        self._other_spans: defaultdict[str, list[Span]] = defaultdict(list)
        self._grown: list[IngestedTrial] = []
        self._trial_issues: Counter[str] = Counter()

    def whole_trials(self, say: Callable[[str], None]) -> Iterator[list[Span]]:
        """The spans of each trial of which the database has nothing."""
        traces = self._spool.traces
        # A run's end comes last, when it is known whether all the run's spans are there.
        order = sorted(traces, key=lambda key: (traces[key].ends_a_run, traces[key].start_ns, key))
        for number, trace_id in enumerate(order, 1):
            before = self._stored.get(trace_id, _StoredTrace())
            known_until_now = self.merged.known_spans
            trace = self._spool.take(trace_id)
            read = self._ours if traces[trace_id].is_ours else self._foreign
            if spans := read(trace, before):
                self._note(str(spans[0].attributes[names.RUN_ID]), trials=1)
                yield spans
            was_known = self.merged.known_spans > known_until_now
            if was_known and before.run_id not in self.merged.known_runs:
                self.merged.known_runs.append(before.run_id)
            say(f"stored {number:,} of {len(order):,} traces")

    def _ours(self, trace: Sequence[RawSpan], before: _StoredTrace) -> list[Span] | None:
        """An exported trace, if it is one whole new trial. Any other is kept for `finish`."""
        new = (span for span in trace if span.span_id not in before.span_ids)
        self._run_sizes.update(str(span.attributes.get(names.RUN_ID)) for span in new)
        spans = list(_exported_spans(trace, before, self._run_sizes, self.merged))
        roots = sum(span.operation == Op.TRIAL for span in spans)
        run_ids = {span.attributes[names.RUN_ID] for span in spans}
        if not before.run_id and roots == len(run_ids) == 1:
            return spans
        for span in spans:
            self._other_spans[str(span.attributes[names.RUN_ID])].append(span)
        return None

    def _foreign(self, trace: Sequence[RawSpan], before: _StoredTrace) -> list[Span] | None:
        """Someone else's trace as a new trial. One that has grown is kept for `finish`."""
        if (trial := _foreign_trial(trace, before, self._price, self.merged)) is None:
            return None
        self._trial_issues.update(trial.issues)
        if not before.run_id:
            return self._new_run.add(trial)
        trial_id, repeat = before.root[names.TRIAL_ID], before.root.get(names.REPEAT, 1)
        self._other_spans[before.run_id] += _with_ids(trial, before.run_id, str(trial_id), repeat)
        self._grown.append(trial)
        return None

    def _note(self, run_id: str, trials: int) -> None:
        if run_id not in self.merged.runs:
            self.merged.runs.append(run_id)
        self.merged.trials += trials

    def finish(self, name: str) -> None:
        """Stores all that was not handed on. `name` is for the run of other people's traces."""
        if self._new_run.has_trials:
            run_spans = self._new_run.run_spans(name, self.merged.issues)
            self._other_spans[self._new_run.run_id] += run_spans
        self.merged.issues += self._trial_issues
        tables.remove_traces(self._connection, [trial.trace_id for trial in self._grown])
        for run_id, spans in self._other_spans.items():
            tables.add_many(self._connection, run_id, spans)
            self._note(run_id, trials=sum(span.operation == Op.TRIAL for span in spans))
        for run_id in {self._stored[trial.trace_id].run_id for trial in self._grown}:
            _update_conditions(self._connection, run_id, self._grown)


def _stored_traces(connection: DuckDBPyConnection, trace_ids: list[str]) -> dict[str, _StoredTrace]:
    rows = connection.execute(
        "SELECT trace_id, any_value(run_id), list(span_id), "
        "list(span_id) FILTER (operation IN ('chat', 'execute_tool')), "
        "any_value(attributes) FILTER (operation = 'trial'), "
        "coalesce(min(start_ns) FILTER (operation = 'trial'), 0), "
        "coalesce(max(end_ns) FILTER (operation = 'trial'), 0) "
        f"FROM _store.spans WHERE trace_id IN {tables.STRING_LIST} GROUP BY trace_id",
        [json.dumps(trace_ids)],
    ).fetchall()
    return {
        trace_id: _StoredTrace(
            run_id, set(ids), set(steps or ()), json.loads(root or "{}"), start_ns, end_ns
        )
        for trace_id, run_id, ids, steps, root, start_ns, end_ns in rows
    }


def _exported_spans(
    trace: Sequence[RawSpan], before: _StoredTrace, run_sizes: Counter[str], merged: Merged
) -> Iterable[Span]:
    """The new spans of a trace that threeclocks itself exported.

    A trial that lost a call would pass for a cheap one, so it ends only when it is whole.
    """
    ids = before.span_ids | {span.span_id for span in trace if names.RUN_ID in span.attributes}
    has_ended = any(span.name == Op.TRIAL and not _lacks_spans(span, len(ids)) for span in trace)
    for raw in trace:
        run_id = raw.attributes.get(names.RUN_ID)
        trial_id = raw.attributes.get(names.TRIAL_ID, "none")
        if run_id is None:
            merged.issues[IngestIssue.STRAY] += 1
        elif not (_is_id(run_id) and _is_id(trial_id)):
            merged.issues[IngestIssue.MALFORMED] += 1
        elif raw.span_id in before.span_ids or before.run_id not in ("", run_id):
            merged.known_spans += 1
        elif _lacks_spans(raw, len(ids) if raw.name == Op.TRIAL else run_sizes[run_id]):
            merged.issues[IngestIssue.PARTIAL] += 1
        else:
            merged.spans += 1
            loose = raw.parent_span_id is not None and raw.parent_span_id not in ids
            if has_ended and loose:
                merged.issues[IngestIssue.LOOSE] += 1
            attributes = {
                key: value for key, value in raw.attributes.items() if isinstance(value, Value)
            }
            attributes.pop(EXPORTED_SPANS, None)
            if raw.name.partition(" ")[0] == Op.RUN:
                attributes[names.FROM_FILE] = True
            yield Span(
                raw.trace_id,
                raw.span_id,
                raw.parent_span_id,
                raw.name,
                raw.start_ns,
                raw.end_ns,
                attributes,
            )


def _is_id(value: object) -> bool:
    return isinstance(value, str) and _ID.fullmatch(value) is not None


def _lacks_spans(end: RawSpan, spans: int) -> bool:
    """Whether the span that ends a trial or a run was exported with more spans than `spans`."""
    return spans < (figure(end, EXPORTED_SPANS) or 0)


def _foreign_trial(
    trace: Sequence[RawSpan], before: _StoredTrace, price: Price, merged: Merged
) -> IngestedTrial | None:
    """Someone else's trace as a trial. None if it adds nothing.

    A trace that has grown since it was read, as in a collector's file, is read anew.
    """
    trial = trial_of(trace, price)
    if before.run_id:
        ids = {span.span_id for span in trace}
        old_size = before.root.get(names.SOURCE_SPANS)
        has_grown = isinstance(old_size, int) and before.step_ids <= ids and len(trace) > old_size
        if not has_grown:
            if _is_part_of(trial, before):
                merged.known_spans += len(trace)
            else:
                merged.issues[IngestIssue.SPLIT] += len(trace)
            return None
    if not any(span.operation == Op.CHAT for span in trial.spans):  # its cost would pass for 0
        merged.issues[IngestIssue.NO_CALL] += len(trace)
        return None
    merged.spans += len(trace)
    return trial


def _is_part_of(trial: IngestedTrial, before: _StoredTrace) -> bool:
    root = trial.spans[0]
    steps = {span.span_id for span in trial.spans if span.operation in (Op.CHAT, Op.TOOL)}
    is_within = before.start_ns <= root.start_ns and root.end_ns <= before.end_ns
    return is_within and steps <= before.step_ids


class _NewRun:
    """The run that other people's new traces become the trials of. They come in order of time."""

    def __init__(
        self, connection: DuckDBPyConnection, spool: TraceSpool, stored: Container[str]
    ) -> None:
        starts = sorted(
            (trace.start_ns, trace_id)
            for trace_id, trace in spool.traces.items()
            if not trace.is_ours and trace_id not in stored
        )
        self._digest = derived_id("".join(trace_id for _, trace_id in starts), Op.RUN)
        began = time.gmtime(starts[0][0] // 10**9 if starts else 0)
        self.run_id = f"{time.strftime('%Y%m%d-%H%M%S', began)}-{self._digest[:6]}"
        taken = connection.execute("SELECT trial_id FROM _store.clocks").fetchall()
        self._taken_ids = {trial_id for (trial_id,) in taken}
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._models: dict[str, str | None] = {}

    @property
    def has_trials(self) -> bool:
        return bool(self._repeats)

    def add(self, trial: IngestedTrial) -> list[Span]:
        """The trial's spans as part of the run."""
        trial_id = trial_id_of(trial.trace_id)
        if trial_id in self._taken_ids or not int(trial_id, 16):  # some tracers' ids are not random
            trial_id = derived_id(trial.trace_id, "id")
        self._taken_ids.add(trial_id)
        self._repeats[trial.arm, trial.task] += 1
        self._models[trial.arm] = trial.model
        return _with_ids(trial, self.run_id, trial_id, self._repeats[trial.arm, trial.task])

    def run_spans(self, name: str, left_out: Counter[str]) -> list[Span]:
        """The run's first and last span. They are dated now, so that it is the latest run."""
        start: dict[str, Value] = {
            names.RUN_ID: self.run_id,
            names.RUN_NAME: name,
            names.RUN_KIND: names.INGEST,
            names.CONDITIONS: _conditions(list(self._repeats), self._models),
            names.INGEST_ISSUES: json.dumps(+left_out),
        }
        return start_and_end(self._digest, start, now_ns())


def _conditions(trials: Sequence[tuple[str, str]], models: Mapping[str, str | None]) -> str:
    """The JSON of an ingested run's conditions, from the arm and the task of each trial."""
    models_by_arm = {arm: models.get(arm) for arm, _ in trials}
    return conditions_json(models_by_arm, [task for _, task in trials])


def _update_conditions(
    connection: DuckDBPyConnection, run_id: str, grown: Sequence[IngestedTrial]
) -> None:
    """Writes a run's conditions again: a trace's last spans may name its task and main model."""
    (run,) = records.runs(connection, run_id)
    models = {arm.name: arm.model.name for arm in run.conditions.arms}
    models |= {trial.arm: trial.model for trial in grown}
    trials = [(trial.arm, trial.task) for trial in records.trials(connection, run_id)]
    connection.execute(
        "UPDATE _store.spans SET attributes = json_merge_patch(attributes, ?) "
        "WHERE run_id = ? AND operation = 'run'",
        [json.dumps({names.CONDITIONS: _conditions(trials, models)}), run_id],
    )


def _with_ids(trial: IngestedTrial, run_id: str, trial_id: str, repeat: Value) -> list[Span]:
    """The trial's spans with their run, id, arm and repeat. The root comes last."""
    ids: dict[str, Value] = {names.RUN_ID: run_id, names.TRIAL_ID: trial_id, names.ARM: trial.arm}
    for span in trial.spans:  # nobody else has them yet
        span.attributes = {**span.attributes, **ids}
    root, *rest = trial.spans
    return [*rest, with_known(root, {names.REPEAT: repeat})]
