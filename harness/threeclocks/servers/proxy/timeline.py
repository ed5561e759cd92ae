"""From the calls that an agent makes to the spans of what it must have done between them.

Requests are sorted into threads, one for each conversation. A thread is the main agent's, a
sub-agent's, or a side call that nobody is seen to wait for.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from threeclocks.models.dialects.parsed_request import ParsedRequest
from threeclocks.models.endpoint import Call
from threeclocks.models.failures import Failure
from threeclocks.models.reply import ToolCall
from threeclocks.servers.proxy.gap import Gap
from threeclocks.spans import names
from threeclocks.spans.messages import input_messages, system_instructions
from threeclocks.spans.names import MAIN_AGENT, SIDE_AGENT, SUB_AGENT, Op
from threeclocks.spans.tracer import ActiveSpan, Attributes

_QUICKEST_PERSON_NS = 500_000_000
_MOST_UNDECIDED = 4  # threads with no tools, before one is taken for the main one
_REMEMBERED = 256  # threads and tool calls, against which a new request is matched
_SHORTEST_DELEGATION_CHARS = 16
# Claude Code's and Codex's tools that do nothing but wait for an answer.
_QUESTIONS = {"AskUserQuestion", "ExitPlanMode", "request_user_input"}

# Writes a call's span under a parent, with more attributes.
WriteSpan = Callable[[ActiveSpan, Attributes], None]


@dataclass(eq=False)
class Thread:
    """One conversation of an external agent."""

    agent: str | None  # None: it offers no tools, and may yet prove to be the main one
    request: ParsedRequest  # its latest
    idle_since_ns: int  # when its latest call ended
    busy: bool = False  # a call is in flight
    has_question: bool = False  # for the person, in its latest reply
    turns: int = 0
    failures: int = 0  # in a row
    error_type: str | None = None  # why its latest call gave no reply
    reply_id: str | None = None
    gap: Gap | None = None  # its tools, which are running
    parent_gap: Gap | None = None  # of a sub-agent: the tool that is waiting for it
    span: ActiveSpan | None = None  # of a sub-agent
    unwritten: list[WriteSpan] = field(default_factory=list)  # until its agent is known

    @property
    def is_idle(self) -> bool:
        """Whether it waits for neither a call nor a tool."""
        return not self.busy and self.gap is None


class AgentTimeline:
    """Sorts an agent's calls into threads, and infers its tools, back-offs and waits for a person.

    `model` is the main agent's, if that is known. `attended` says that a person may be answering.
    """

    def __init__(
        self,
        main_span: ActiveSpan,
        model: str | None,
        kinds: Mapping[str, Sequence[str]],
        *,
        attended: bool = False,
    ) -> None:
        self._main_span = main_span
        self._model = model
        self._kinds = kinds
        self._attended = attended
        self.main: Thread | None = None
        self._sub_agents: list[Thread] = []
        self._toolless: deque[Thread] = deque(maxlen=_REMEMBERED)
        self._recent_tool_calls: deque[ToolCall] = deque(maxlen=_REMEMBERED)
        self._abandoned_calls: dict[Thread, tuple[Call, WriteSpan]] = {}

    def begin(self, request: ParsedRequest, at_ns: int) -> Thread:
        """Finds the thread of a request, and accounts for the time since its last call."""
        thread = self._continued_thread(request) or self._new_thread(request, at_ns)
        is_retry = thread.error_type is not None and _is_same_turn(thread.request, request)
        self._write_abandoned_call(thread, failed=is_retry)
        if thread.gap:
            self._end_gap(thread, request, at_ns)
        elif is_retry:
            self._write_backoff(thread, at_ns)
        elif thread.has_question:
            self.wait_for_person(at_ns, "\n".join(result.text for result in request.results))
        elif thread is self.main and thread.turns and request.told:
            self.wait_for_person(at_ns, request.told)
        if not is_retry:
            thread.turns += 1
        thread.request = request
        thread.busy = True
        return thread

    def end(self, thread: Thread, call: Call, write: WriteSpan, at_ns: int) -> None:
        """Writes a call that has ended, and opens the span of the tools that it asks for."""
        reply = call.stream.reply
        if call.cancelled:
            self._abandoned_calls[thread] = (call, write)
        else:
            self._write(thread, write)
        thread.busy = False
        thread.idle_since_ns = at_ns
        thread.reply_id = reply.id
        if call.failure:
            thread.error_type = call.failure.kind
            thread.failures += 1
        else:
            thread.error_type = names.CANCELLED if call.cancelled else None
            thread.failures = 0

        tools = {tool_call.name for tool_call in reply.tool_calls} if call.ok else set()
        speaks_to_person = self._attended and thread is self.main
        thread.has_question = speaks_to_person and bool(tools) and tools <= _QUESTIONS
        if tools and not thread.has_question and thread.agent in (MAIN_AGENT, SUB_AGENT):
            thread.gap = Gap(self.span_of(thread), reply.tool_calls, self._kinds, at_ns)
            self._recent_tool_calls += reply.tool_calls

    def wait_for_person(
        self, until_ns: int, message: str = "", least_ns: int = _QUICKEST_PERSON_NS
    ) -> None:
        """Counts the time since any agent's last call as a wait for the person, if all are idle.

        A sub-agent with a tool still open counts as idle, since a tool that was interrupted never
        gets its result.
        """
        main, sub_agents = self.main, self._sub_agents[-_REMEMBERED:]
        if not (self._attended and main and main.is_idle):
            return
        if not any(thread.busy for thread in sub_agents):
            since_ns = max(thread.idle_since_ns for thread in (main, *sub_agents))
            held_for_person(self._main_span, since_ns, until_ns, message, least_ns=least_ns)

    def close(self, at_ns: int, *, cut_short: bool) -> None:
        """Ends every span. A tool with no result is known to have run only if we cut it short."""
        self._assign_undecided()
        for thread in list(self._abandoned_calls):
            self._write_abandoned_call(thread)
        threads = self._sub_agents[::-1]
        if self.main:
            threads.append(self.main)
        for thread in threads:
            if thread.gap:
                self._end_gap(thread, None, at_ns, cut_short=cut_short)
            self._end_span(thread)

    def span_of(self, thread: Thread) -> ActiveSpan:
        """The span under which a thread's calls go. A sub-agent's is opened when first needed."""
        if thread.agent != SUB_AGENT:
            return self._main_span
        if thread.span is None:
            attributes: Attributes = {
                names.OPERATION: Op.AGENT,
                names.AGENT: SUB_AGENT,
                names.EXTERNAL: True,
                names.BACKGROUND: None if thread.parent_gap else True,
                **_prompt_attributes(thread.request),
            }
            parent = thread.parent_gap.span if thread.parent_gap else self._main_span
            thread.span = parent.child(f"{Op.AGENT} {SUB_AGENT}", attributes, thread.idle_since_ns)
        return thread.span

    def _continued_thread(self, request: ParsedRequest) -> Thread | None:
        """The thread that `request` carries on: by its ids if possible, or else by its history."""
        threads = [self.main] if self.main else []
        threads += reversed(self._sub_agents[-_REMEMBERED:])
        threads += reversed(self._toolless)
        candidates = [thread for thread in threads if not thread.busy]
        # Some servers number tool calls afresh in each conversation, so ids may match by chance.
        # Threads with the same opening are therefore tried first.
        candidates.sort(key=lambda thread: thread.request.opening != request.opening)
        answered_ids = {result.call_id for result in request.results}
        for thread in candidates:
            if thread.gap and thread.gap.ids & answered_ids:
                return thread
            if request.follows and request.follows == thread.reply_id:
                return thread
        for thread in candidates:
            if thread.error_type and _is_same_turn(thread.request, request):
                return thread
            if _is_later_turn(thread.request, request):
                if thread.agent is None:
                    self._assign_undecided(main=thread)
                return thread
        return None

    def _new_thread(self, request: ParsedRequest, at_ns: int) -> Thread:
        """The thread of a request that carries none on. That may be the main one, begun afresh."""
        if not request.tools:
            return self._new_toolless_thread(request, at_ns)
        main = self.main
        if main is None or not main.request.tools:
            self.main = thread = Thread(MAIN_AGENT, request, at_ns)
            self._main_span.set(_prompt_attributes(request))
            self._assign_undecided()
            return thread
        if request.replies and request.opening == main.request.opening and not main.is_idle:
            # The agent has copied its conversation, to ask something aside.
            fork = Thread(SIDE_AGENT, request, at_ns)
            self._toolless.append(fork)
            return fork
        if self._restarts_main(main, request):
            if main.gap and not request.replies:
                self._end_gap(main, None, at_ns)
            return main
        open_gaps = [thread.gap for thread in (main, *self._sub_agents) if thread.gap]
        delegating = [gap for gap in open_gaps if _is_delegated_by(gap.calls, request)]
        parent_gap = delegating[-1] if delegating else main.gap
        sub_agent = Thread(SUB_AGENT, request, at_ns, parent_gap=parent_gap)
        self._sub_agents.append(sub_agent)
        return sub_agent

    def _new_toolless_thread(self, request: ParsedRequest, at_ns: int) -> Thread:
        main = self.main
        if (
            main
            and not main.request.tools
            and not main.busy
            and main.request.model == request.model
        ):
            return main
        thread = Thread(SIDE_AGENT if main else None, request, at_ns)
        self._toolless.append(thread)
        if len(self._undecided()) >= _MOST_UNDECIDED:
            self._assign_undecided()
        return thread

    def _restarts_main(self, main: Thread, request: ParsedRequest) -> bool:
        """Whether the main agent has started a new conversation, as after a compaction."""
        if main.busy or _is_delegated_by(self._recent_tool_calls, request):
            return False
        last = main.request
        if main.gap:
            is_same_agent = last.model == request.model and last.tools == request.tools
            return is_same_agent and (self._attended or last.system == request.system)
        return self._attended or last.model == request.model

    def _undecided(self) -> list[Thread]:
        return [thread for thread in self._toolless if thread.agent is None]

    def _assign_undecided(self, main: Thread | None = None) -> None:
        """Gives each undecided thread its agent, and writes its calls.

        If there is no main thread yet, it is `main`, or else the latest with the arm's model, or
        else the latest.
        """
        undecided = self._undecided()
        if not undecided:
            return
        if self.main is None:
            if main is None:
                named = [thread for thread in undecided if thread.request.model == self._model]
                main = named[-1] if named else undecided[-1]
            self.main = main
            self._main_span.set(_prompt_attributes(main.request))
        main_request = self.main.request
        for thread in undecided:
            is_like_main = not main_request.tools and thread.request.model == main_request.model
            thread.agent = MAIN_AGENT if is_like_main else SIDE_AGENT
            while thread.unwritten:
                self._write(thread, thread.unwritten.pop(0))

    def _write(self, thread: Thread, write: WriteSpan) -> None:
        if thread.agent is None:
            thread.unwritten.append(write)
        elif thread.agent == SIDE_AGENT:
            write(self._main_span, {names.AGENT: SIDE_AGENT, names.BACKGROUND: True})
        else:
            write(self.span_of(thread), {})

    def _write_backoff(self, thread: Thread, until_ns: int) -> None:
        since_ns, reason = thread.idle_since_ns, thread.error_type

        def write(parent: ActiveSpan, attributes: Attributes) -> None:
            parent.child(Op.BACKOFF, {names.REASON: reason, **attributes}, since_ns).end(until_ns)

        self._write(thread, write)

    def _write_abandoned_call(self, thread: Thread, *, failed: bool = False) -> None:
        """Writes a call that the agent stopped waiting for. It failed only if it is made again."""
        if abandoned := self._abandoned_calls.pop(thread, None):
            call, write = abandoned
            if failed:
                call.failure = Failure("stalled", "the agent stopped waiting for the reply")
                thread.error_type = call.failure.kind
            self._write(thread, write)

    def _end_gap(
        self, thread: Thread, answer: ParsedRequest | None, at_ns: int, *, cut_short: bool = False
    ) -> None:
        """Ends a thread's tools. With no `answer`, only what was seen to run counts."""
        gap, thread.gap = thread.gap, None
        assert gap
        children = [sub_agent for sub_agent in self._sub_agents if sub_agent.parent_gap is gap]
        for child in children:  # one that is still at work goes on in the background
            self._end_span(child)
            child.parent_gap = None
        if answer or cut_short:
            gap.end(answer.results if answer else None, at_ns)
            thread.idle_since_ns = at_ns
        elif children:
            thread.idle_since_ns = max(child.idle_since_ns for child in children)
            gap.end(None, thread.idle_since_ns)

    def _end_span(self, thread: Thread) -> None:
        self._write_abandoned_call(thread)
        if thread.span:
            thread.span.end(thread.idle_since_ns)
            thread.span = None


def held_for_person(
    parent: ActiveSpan, since_ns: int, until_ns: int, message: str = "", *, least_ns: int
) -> None:
    """Writes a wait for the person (outside the clocks), unless it is too short to be one."""
    if until_ns - since_ns >= least_ns:
        attributes = {names.REASON: names.PERSON, names.INFERRED: True, **_input_attribute(message)}
        parent.child(Op.HELD, attributes, since_ns).end(until_ns)


def _prompt_attributes(request: ParsedRequest) -> Attributes:
    system = system_instructions(request.system) if request.system else None
    return {names.SYSTEM_INSTRUCTIONS: system, **_input_attribute(request.opening)}


def _input_attribute(text: str) -> Attributes:
    return {names.INPUT_MESSAGES: input_messages(text) if text else None}


def _is_same_turn(last: ParsedRequest, new: ParsedRequest) -> bool:
    return (last.opening, last.replies, last.told) == (new.opening, new.replies, new.told)


def _is_later_turn(last: ParsedRequest, new: ParsedRequest) -> bool:
    is_same_conversation = last.opening == new.opening and bool(last.tools) == bool(new.tools)
    return is_same_conversation and new.replies > last.replies


def _is_delegated_by(calls: Sequence[ToolCall], request: ParsedRequest) -> bool:
    """Whether the request's opening ends with a text that one of these tool calls was given."""
    values = (value for call in calls for value in (call.parsed() or {}).values())
    texts = (value.strip() for value in values if isinstance(value, str))
    opening = request.opening.rstrip()
    return any(len(text) >= _SHORTEST_DELEGATION_CHARS and opening.endswith(text) for text in texts)
