"""Adding requests to the database, so that each call counts once however often it was copied."""

from collections import Counter
from collections.abc import Set

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.span import Span, Value, trial_id_of
from threeclocks.store import tables
from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.logs import stored
from threeclocks.store.ingest.logs.conversations import RequestWork
from threeclocks.store.ingest.logs.pace import CallHistory, FitPace
from threeclocks.store.ingest.logs.pauses import ToolTimes, set_pauses_apart
from threeclocks.store.ingest.logs.selection import Selection, folder_digests, project_name
from threeclocks.store.ingest.logs.steps import LoggedCall, LoggedTool, pace_key
from threeclocks.store.ingest.logs.stored import StoredRequest
from threeclocks.store.ingest.logs.trials import SpanSettings, main_model, trial_spans
from threeclocks.store.ingest.otlp.trials import Price


class RequestMerger:
    """Takes requests one by one, and writes those that say something new in batches."""

    def __init__(
        self,
        connection: DuckDBPyConnection,
        requests: dict[str, StoredRequest],
        selection: Selection,
        fit: FitPace,
        price: Price,
        content: bool,
    ) -> None:
        self._connection, self._requests, self._selection = connection, requests, selection
        self._price, self._content = price, content
        self._trace_of_call = stored.traces_of_calls(connection)
        self._call_counts = Counter(self._trace_of_call.values())
        self._tool_times = ToolTimes(stored.tool_seconds(connection))
        self._history = CallHistory(fit)
        for model, speed, tier, tokens, seconds in stored.call_times(connection):
            self._history.extend(pace_key(model, speed, tier), tokens, seconds)
        self._repeats: Counter[tuple[str, str]] = Counter()
        for request in requests.values():
            group = request.arm, request.task
            self._repeats[group] = max(self._repeats[group], request.repeat)
        self._written = set(requests)
        self._pending: dict[str, RequestWork] = {}
        self.pending_calls = 0

    def add(self, work: RequestWork) -> None:
        """Keeps what is new of a request.

        A fuller copy of a request takes the place of the stored one. A copy that has gone another
        way, as a fork may, adds its own calls as a further request.
        """
        all_calls = work.calls()
        calls: dict[str, LoggedCall] = {}
        for call in all_calls:
            calls.setdefault(digest(call.key), call)
        trace_id = _trace_id(work.request.key)
        while True:
            others = {
                call_id: call
                for call_id, call in calls.items()
                if self._trace_of_call.get(call_id) != trace_id
            }
            if len(calls) - len(others) == self._call_counts[trace_id]:  # it has all that is stored
                break
            if not others:
                return
            calls = others
            trace_id = _trace_id(f"{trace_id} from {next(iter(calls))}")
        own = {
            call_id: call
            for call_id, call in calls.items()
            if self._trace_of_call.get(call_id, trace_id) == trace_id
        }
        if len(own) < len(all_calls):
            if not own:
                return
            _keep_only(work, {id(call) for call in own.values()})
        size, before = work.size(), self._requests.get(trace_id)
        # A copy is fuller if it is larger, or if it is as large and only it has the content.
        if before and (size, self._content) <= (before.size, before.with_content):
            return
        self._trace_of_call.update(dict.fromkeys(own, trace_id))
        self._call_counts[trace_id] = len(own)
        self._requests[trace_id] = self._described(work, trace_id, size)
        self._pending[trace_id] = work
        self.pending_calls += len(own)

    def _described(self, work: RequestWork, trace_id: str, size: int) -> StoredRequest:
        folder = work.request.folder if isinstance(work.request.folder, str) else ""
        model, task = main_model(work), project_name(folder)
        arm = f"{work.source.name}/{model}" if model else work.source.name
        before = self._requests.get(trace_id)
        if before and (before.arm, before.task) == (arm, task):
            repeat = before.repeat
        else:
            self._repeats[arm, task] += 1
            repeat = self._repeats[arm, task]
        start_ns, folders = work.request.start_ns, folder_digests(folder)
        return StoredRequest(
            trace_id=trace_id,
            run_id=self._selection.run_of(work.thread_id, start_ns, folders, task),
            arm=arm,
            task=task,
            repeat=repeat,
            start_ns=start_ns,
            thread_id=work.thread_id,
            folders=folders,
            size=size,
            with_content=self._content,
        )

    def write(self) -> None:
        """Writes the requests that were added since the last call."""
        for work in self._pending.values():
            self._history.add(work.calls())
            steps = (step for request in work.requests for step in request.steps)
            self._tool_times.add(step for step in steps if type(step) is LoggedTool)
        settings = SpanSettings(self._history.paces(), self._price, self._content)
        outdated = [
            trial_id_of(trace_id) for trace_id in self._pending if trace_id in self._written
        ]
        tables.remove_trials(self._connection, outdated)
        trials = (self._spans(trace_id, work, settings) for trace_id, work in self._pending.items())
        tables.add_trials(self._connection, trials)
        self._written |= self._pending.keys()
        self._pending, self.pending_calls = {}, 0

    def _spans(self, trace_id: str, work: RequestWork, settings: SpanSettings) -> list[Span]:
        set_pauses_apart(work, self._tool_times, settings.paces)
        request = self._requests[trace_id]
        inherited = {
            names.RUN_ID: request.run_id,
            names.TRIAL_ID: trial_id_of(trace_id),
            names.ARM: request.arm,
        }
        of_root: dict[str, Value] = {
            names.TASK: request.task,
            names.REPEAT: request.repeat,
            names.CONCURRENCY: 1,
            names.LOG_THREAD: request.thread_id,
            names.LOG_FOLDERS: request.folders,
            names.LOG_SIZE: request.size,
            names.KEEPS_CONTENT: request.with_content,
        }
        return trial_spans(work, trace_id, inherited, of_root, settings)


def _trace_id(key: str) -> str:
    return digest(f"request {key}") + digest(f"trace {key}")


def _keep_only(work: RequestWork, kept_calls: Set[int]) -> None:
    """Removes each call whose `id` is not in `kept_calls`, with its tools."""
    for request in work.requests:
        calls = [step for step in request.steps if isinstance(step, LoggedCall)]
        kept = [call for call in calls if id(call) in kept_calls]
        if len(kept) == len(calls):
            continue
        if not kept:
            request.steps = []
            continue
        if kept[0] is not calls[0]:
            request.start_ns = kept[0].start_ns
        intervals = [
            step
            for step in request.steps
            if not isinstance(step, LoggedCall | LoggedTool) and step.start_ns >= request.start_ns
        ]
        request.steps = [*kept, *(tool for call in kept for tool in call.tools), *intervals]
    work.sub_agents = [run for run in work.sub_agents if run.request.steps]
    if not work.request.steps:
        work.request.start_ns = min(run.request.start_ns for run in work.sub_agents)
