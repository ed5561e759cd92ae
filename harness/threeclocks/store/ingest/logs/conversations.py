"""From the files of a conversation to the person's requests, each with its sub-agents' work."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from threeclocks.store.ingest.issues import IngestIssue
from threeclocks.store.ingest.logs.files import LogFile, LogSource
from threeclocks.store.ingest.logs.steps import (
    Activity,
    LoggedCall,
    LoggedInterval,
    LoggedRequest,
    LoggedThread,
    LoggedTool,
)

_LATE_START_NS = 60 * 10**9  # a sub-agent may start just after its parent's last reply


@dataclass(slots=True)
class SubAgentRun:
    """What a sub-agent did about one message of its parent's."""

    thread: LoggedThread
    request: LoggedRequest


@dataclass(slots=True)
class RequestWork:
    """A person's request with all that was done for it, which becomes a trial."""

    source: LogSource
    thread_id: str
    request: LoggedRequest
    thread_model: str | None  # for a request that made no call of its own
    sub_agents: list[SubAgentRun] = field(default_factory=list)

    @property
    def requests(self) -> list[LoggedRequest]:
        return [self.request, *(run.request for run in self.sub_agents)]

    def calls(self) -> list[LoggedCall]:
        steps = (step for request in self.requests for step in request.steps)
        return [step for step in steps if type(step) is LoggedCall]

    def size(self) -> int:
        """A number that grows whenever more is written about the request."""
        size = 0
        for request in self.requests:
            size += len(request.steps)
            for step in request.steps:
                if type(step) is LoggedCall:
                    size += (step.output_tokens or 0) + (not step.is_lower_bound)
                elif step.end_ns > step.start_ns:
                    size += 1
        return size


def conversations(files: Sequence[LogFile], parents: Mapping[str, str]) -> list[list[LogFile]]:
    """The files in groups: each main thread's with those of its sub-agents, and of theirs."""
    groups: defaultdict[str, list[LogFile]] = defaultdict(list)
    for file in files:
        groups[main_thread_id(file.thread_id, parents)].append(file)
    return list(groups.values())


def main_thread_id(thread_id: str, parents: Mapping[str, str]) -> str:
    passed = set()
    while thread_id in parents and thread_id not in passed:
        passed.add(thread_id)
        thread_id = parents[thread_id]
    return thread_id


def read_conversation(
    files: Sequence[LogFile], issues: Mapping[LogFile, Counter[str]], *, content: bool
) -> Iterator[RequestWork]:
    """The work for each request. Where files repeat one another, the fullest copy comes first."""
    main_work: list[RequestWork] = []
    delegated: dict[tuple[str, str], tuple[RequestWork, LoggedThread]] = {}
    for file in files:
        try:
            threads = file.threads(issues[file], content=content)
        except OSError:
            issues[file][IngestIssue.UNREADABLE_LOG] += 1
            continue
        for thread in threads:
            for work in _work_of(file, thread):
                if thread.sub_agent_id is None:
                    main_work.append(work)
                    continue
                key = thread.sub_agent_id, work.request.key
                if key not in delegated or work.size() > delegated[key][0].size():
                    delegated[key] = work, thread

    main_work.sort(key=lambda work: (work.request.start_ns, work.size()))
    starts_ns = [work.request.start_ns for work in main_work]
    orphans = []
    for work, thread in sorted(delegated.values(), key=lambda pair: pair[0].request.start_ns):
        position = bisect_right(starts_ns, work.request.start_ns)
        parent = main_work[position - 1] if position else None
        if parent and _was_in_progress(parent, work.request.start_ns):
            parent.sub_agents.append(SubAgentRun(thread, work.request))
        else:  # its parent's log is missing, so it stands for the request
            orphans.append(work)
    main_work.sort(key=lambda work: (work.request.start_ns, -work.size()))
    return (work for work in [*main_work, *orphans] if _is_work(work))


def _work_of(file: LogFile, thread: LoggedThread) -> Iterator[RequestWork]:
    model = None
    for request in thread.requests:
        calls = (step for step in request.steps if isinstance(step, LoggedCall))
        model = next((call.model for call in calls), model)
        if request.steps or thread.sub_agent_id is None:
            yield RequestWork(file.source, file.thread_id, request, model)


def _was_in_progress(work: RequestWork, at_ns: int) -> bool:
    if not any(isinstance(step, LoggedTool) for step in work.request.steps):
        return not work.request.steps  # a command such as /review, which only starts a sub-agent
    return at_ns <= max(request.end_ns for request in work.requests) + _LATE_START_NS


def _is_work(work: RequestWork) -> bool:
    """Whether a model had a part in it, unlike in a command such as /clear."""
    return any(
        isinstance(step, LoggedCall)
        or (isinstance(step, LoggedInterval) and step.activity == Activity.COMPACTION)
        for request in work.requests
        for step in request.steps
    )
