"""From a recorded trial's spans to what its models are to say again, and when."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from threeclocks.models.reply import Usage
from threeclocks.runner.schedule import TrialBlock
from threeclocks.servers.simulated.recorded import RecordedReply
from threeclocks.spans import names
from threeclocks.spans.clock import seconds
from threeclocks.spans.names import Ending, Op
from threeclocks.spans.span import Span
from threeclocks.spans.tree import SpanTree

# A lost connection or a stall comes again as a 503 that takes as long.
_STATUSES = {"throttled": 429, "context": 413}


@dataclass(frozen=True, slots=True)
class RecordedCall:
    """One call of a recording: what the simulated endpoint is to send, and how it ended."""

    reply: RecordedReply
    usage: Usage | None = None
    stop_reason: str | None = None
    ending: Ending | None = None
    cancelled: bool = False  # by the trial's time limit


@dataclass(frozen=True, slots=True)
class Recording:
    """All that the models said in one trial."""

    block: TrialBlock
    arm: str
    attempts: int
    # For each agent, its conversations in the order in which they began.
    conversations: Mapping[str, Sequence[Sequence[RecordedCall]]]


def recording_of(spans: Sequence[Span]) -> Recording:
    """The recording of one trial. `spans` starts with the trial's, and has the times to keep."""
    tree = SpanTree(spans[0], sorted(spans, key=lambda span: (span.start_ns, span.end_ns)))
    conversations: defaultdict[str, list[list[RecordedCall]]] = defaultdict(list)
    for agent_span in _agent_spans(tree, tree.root):
        agent = str(agent_span.attributes[names.AGENT])
        # Each search is a new conversation. The other agents carry theirs on.
        if agent == names.SEARCH_AGENT or not conversations[agent]:
            conversations[agent].append([])
        conversations[agent][-1] += _calls(tree, agent_span)
    attributes = tree.root.attributes
    block = TrialBlock(
        task=str(attributes[names.TASK]),
        repeat=int(attributes[names.REPEAT]),
        concurrency=int(attributes[names.CONCURRENCY]),
    )
    return Recording(
        block=block,
        arm=str(attributes[names.ARM]),
        attempts=max(int(attributes[names.ATTEMPTS]), 1),
        conversations=dict(conversations),
    )


def _agent_spans(tree: SpanTree, span: Span) -> Iterator[Span]:
    if span.operation == Op.AGENT:
        yield span
    for child in tree.children(span):
        yield from _agent_spans(tree, child)


def _calls(tree: SpanTree, agent_span: Span) -> Iterator[RecordedCall]:
    steps = [span for span in tree.children(agent_span) if span.operation in (Op.CHAT, Op.BACKOFF)]
    for span, next_step in zip_longest(steps, steps[1:]):
        if span.operation != Op.CHAT:
            continue
        error = span.attributes.get(names.ERROR_TYPE)
        if error is None:
            yield _answered(span, tree.children(span))
        elif error == names.CANCELLED:
            yield RecordedCall(RecordedReply(_length_s(span)), cancelled=True)
        else:
            yield _failed(span, str(error), next_step)


def _failed(chat: Span, error: str, next_step: Span | None) -> RecordedCall:
    if next_step is None:
        backoff_s = None
    elif next_step.operation == Op.BACKOFF:
        backoff_s = _length_s(next_step)
    else:
        backoff_s = 0
    text, status = "It failed here in the recording.", _STATUSES.get(error, 503)
    reply = RecordedReply(_length_s(chat), text=text, status=status, backoff_s=backoff_s)
    return RecordedCall(reply)


def _answered(chat: Span, phases: Sequence[Span]) -> RecordedCall:
    attributes = chat.attributes
    messages = json.loads(str(attributes.get(names.OUTPUT_MESSAGES, "[]")))
    parts = [part for message in messages for part in message["parts"]]

    def text_of(kind: str) -> str:
        return "".join(part["content"] for part in parts if part["type"] == kind)

    def spent_s(op: Op) -> float:
        return sum(_length_s(phase) for phase in phases if phase.operation == op)

    def tokens(key: str) -> int | None:
        return int(attributes[key]) if key in attributes else None

    reply = RecordedReply(
        wait_s=spent_s(Op.WAIT),
        thinking_s=spent_s(Op.THINKING),
        generation_s=spent_s(Op.GENERATION),
        thinking=text_of("reasoning"),
        text=text_of("text"),
        tools=[
            (part["name"], _arguments_text(part["arguments"]))
            for part in parts
            if part["type"] == "tool_call"
        ],
    )
    input_tokens, output_tokens = tokens(names.INPUT_TOKENS), tokens(names.OUTPUT_TOKENS)
    usage = None
    if input_tokens is not None and output_tokens is not None:
        usage = Usage(
            input_tokens,
            output_tokens,
            tokens(names.CACHE_READ_TOKENS),
            tokens(names.CACHE_WRITE_TOKENS),
            reasoning_tokens=tokens(names.REASONING_TOKENS),
        )
    reason = attributes.get(names.STOP_REASON)
    ending = Ending(str(attributes[names.ENDING])) if names.ENDING in attributes else None
    return RecordedCall(reply, usage, None if reason is None else str(reason), ending)


def _arguments_text(arguments: object) -> str:
    """Arguments that were not JSON are stored as their text."""
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _length_s(span: Span) -> float:
    return seconds(span.end_ns - span.start_ns)
