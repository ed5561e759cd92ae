"""A provider's faults: which request gets one, and what is sent in place of the reply."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from threeclocks.servers.simulated.wire import (
    FAULT_MARK,
    Block,
    DueEvent,
    Prompt,
    SimulatedAnswer,
    tokens_of,
)
from threeclocks.spec.faults import FaultKind, SimulatedFault
from threeclocks.spec.providers import Json

SMALL_CONTEXT_TOKENS = 4096
DEFAULT_CAP_TOKENS = 2048

# The status, the error's type or code, and its message.
ERRORS: dict[FaultKind, tuple[int, str, str]] = {
    "server-error": (500, "api_error", "Internal server error"),
    "usage-limit": (
        400,
        "invalid_request_error",
        "You have reached your specified API usage limits.",
    ),
    "spend-limit": (429, "enforced_spend_limit_reached", "The account may spend no more."),
    "request-too-large": (
        413,
        "rate_limit_exceeded",
        "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000.",
    ),
    "invalid-prompt": (400, "invalid_prompt", "The prompt was flagged under the usage policy."),
    "unknown-error": (422, "simulated_error", "Something that no client has seen went wrong."),
}
# After these the agent asks for the same reply of the script again.
_TRIED_AGAIN = {
    "server-error",
    "unknown-error",
    "network-error",
    "cut-stream",
    "echo-key",
    "all-thinking",
    "cut-at-cap",
    "refusal",
    "unknown-finish",
}


class FaultSchedule:
    """Chooses the fault, if any, that a request gets."""

    def __init__(self, faults: Sequence[SimulatedFault]) -> None:
        self._faults = faults
        self._requests = 0
        self._awaiting_retry: defaultdict[tuple[int, str], list[str]] = defaultdict(list)

    def next(self, prompt: Prompt) -> FaultKind | None:
        self._requests += 1
        for index, fault in enumerate(self._faults):
            if fault.after and self._requests <= fault.after:
                continue
            if fault.asked and fault.asked not in prompt.opening:
                continue
            if fault.turn is None:
                return fault.kind
            if fault.turn != prompt.turn + 1:
                continue
            if fault.kind not in _TRIED_AGAIN or self._is_first_try(index, prompt):
                return fault.kind
        return None

    def _is_first_try(self, index: int, prompt: Prompt) -> bool:
        """Whether this is a first try, and not the retry after the fault.

        The retry is let through, and the fault is then due again, for another trial.
        """
        faulted_prompts = self._awaiting_retry[index, prompt.last_call_id]
        # What the agent is told of the fault may follow the task in the opening.
        previous = next(
            (opening for opening in faulted_prompts if prompt.opening.startswith(opening)), None
        )
        if previous is None:
            faulted_prompts.append(prompt.opening)
        else:
            faulted_prompts.remove(previous)
        return previous is None


def faulty_answer(answer: SimulatedAnswer, fault: FaultKind | None) -> SimulatedAnswer:
    """The scripted answer as the fault changes it."""
    mark = Block("text", tokens_of(FAULT_MARK))
    thinking = Block("thinking", tokens_of(FAULT_MARK))
    calls = [block for block in answer.blocks if block.kind == "tool"]
    # A call's id says whether thinking came before it, so that thinking stays.
    opening = [*(block for block in answer.blocks if block.kind == "thinking"), mark]
    match fault:
        case "all-thinking":
            return replace(answer, blocks=[thinking], finish="cap")
        case "cut-at-cap":
            halves = [
                replace(call, tokens=call.tokens[: len(call.tokens) // 2 + 1]) for call in calls
            ]
            return replace(answer, blocks=[*opening, *halves[:1]], finish="cap")
        case "refusal":
            return replace(answer, blocks=[*opening, *calls], finish="refusal")
        case "unknown-finish":
            return replace(answer, blocks=opening, finish="unknown")
        case "network-error":
            return replace(answer, blocks=[], finish="network_error")
        case "ends-in-thinking" if not calls:
            return replace(answer, blocks=[*answer.blocks, Block("thinking", tokens_of("Hmm."))])
        case "small-context" if answer.input_tokens > SMALL_CONTEXT_TOKENS:
            return replace(
                answer, input_tokens=SMALL_CONTEXT_TOKENS, cache_read_tokens=0, cache_write_tokens=0
            )
    return answer


def faulty_events(
    events: Iterator[DueEvent], fault: FaultKind | None, key: str
) -> Iterator[DueEvent]:
    """The reply's events as the fault changes them. `key` is the request's API key."""
    if fault == "open-think":
        yield from _with_open_think(events)
        return
    for number, event in events:
        usage = _final_usage(event)
        if usage is not None and fault == "cut-stream":
            return
        if number is not None and fault == "echo-key":
            yield from _key_in_two_chunks(number, key)
            return
        if usage is not None:
            _change_usage(usage, fault)
        yield number, event


def _final_usage(event: Json | str | bytes) -> Json | None:
    if not isinstance(event, dict):
        return None
    usage: Json | None = event.get("usage") or event.get("response", {}).get("usage")
    return usage


def _change_usage(usage: Json, fault: FaultKind | None) -> None:
    is_anthropic = "cache_read_input_tokens" in usage
    if fault == "unknown-usage":
        usage["simulated_extra_tokens"] = 100
    elif fault == "zero-input" and is_anthropic:
        usage.update(input_tokens=0, cache_read_input_tokens=0, cache_creation_input_tokens=0)
    elif fault == "advisor-usage" and is_anthropic:
        counts = {key: value for key, value in usage.items() if isinstance(value, int)}
        advice = dict.fromkeys(counts, 0) | {"input_tokens": 10_000, "output_tokens": 1000}
        usage["iterations"] = [
            {"type": "message", **counts},
            {"type": "advisor_message", "model": "claude-opus-5-5", **advice},
        ]


def _key_in_two_chunks(number: int, key: str) -> Iterator[DueEvent]:
    error = {"type": "error", "error": {"type": "api_error", "message": f"No route for {key}"}}
    data = f"event: error\ndata: {json.dumps(error)}\n\n".encode()
    middle = data.rfind(key.encode()) + len(key) // 2
    yield number, data[:middle]
    yield number + 10, data[middle:]


def _with_open_think(events: Iterator[DueEvent]) -> Iterator[DueEvent]:
    """As from a chat template that has opened <think>: thinking is content, up to </think>."""
    thinking = False
    for number, event in events:
        choices = event.get("choices") if isinstance(event, dict) else None
        delta = choices[0]["delta"] if choices else {}
        if "reasoning_content" in delta:
            delta["content"] = delta.pop("reasoning_content")
            thinking = True
        elif thinking and choices:
            delta["content"] = f"</think>{delta.get('content', '')}"
            thinking = False
        yield number, event
