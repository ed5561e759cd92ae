"""The simulated server's side of OpenAI Responses. Its reasoning is hidden, as OpenAI's is."""

import itertools
import time
from collections.abc import Iterator

from threeclocks.servers.simulated import wire
from threeclocks.servers.simulated.families import (
    cache_details,
    check_gpt_settings,
    simulated_family,
)
from threeclocks.servers.simulated.wire import (
    Block,
    DueEvent,
    Prompt,
    RequestRefused,
    SimulatedAnswer,
)
from threeclocks.spec.providers import Json

_KEYS = """model input instructions tools tool_choice parallel_tool_calls stream stream_options
    max_output_tokens max_tool_calls reasoning service_tier temperature top_p top_logprobs store
    include text truncation user metadata prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier context_management
    client_metadata""".split()  # noqa: SIM905
_CALLS = ("function_call", "custom_tool_call")
_INCOMPLETE_REASONS = {
    "cap": "max_output_tokens",
    "refusal": "content_filter",
    "unknown": "simulated_reason",
    "network_error": "network_error",
}


def parse_prompt(body: Json) -> Prompt:
    wire.check_keys(body, _KEYS)
    check_gpt_settings(simulated_family(body["model"]), body)
    items = body["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items

    def ids(kind: str) -> list[str]:
        return [item["call_id"] for item in items if item.get("type") == kind]

    for kind in _CALLS:
        wire.check_results(ids(kind), ids(f"{kind}_output"))
    added = [
        tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]
    ]
    replies = [list(run) for is_output, run in itertools.groupby(items, _is_output) if is_output]
    for reply in replies:
        _check_reasoning(reply, stored=body.get("store") is not False)
    scripted = [reply for reply in replies if wire.is_scripted(reply)]
    call_ids = [item["call_id"] for reply in scripted for item in reply if "call_id" in item]
    opening = itertools.takewhile(lambda item: not _is_output(item), items)
    if any(item.get("type") == "compaction_trigger" for item in items[:-1]):
        raise RequestRefused("A compaction_trigger must be the final input item.")
    summaries = [item["encrypted_content"] for item in items if item.get("type") == "compaction"]
    opening_texts = [
        wire.content_text(item["content"]) for item in opening if item.get("role") == "user"
    ]
    return Prompt(
        parts=[body.get("instructions"), body.get("tools"), *items],
        opening="\n".join([*opening_texts, *summaries]),
        turn=len(scripted),
        max_tokens=body.get("max_output_tokens"),
        cache=wire.openai_cache(body),
        tools=wire.tools_of(body) | wire.tools_of({"tools": added}),
        last_call_id=call_ids[-1] if call_ids else "",
        breakpoints=[index for index, item in enumerate(items, 2) if wire.has_breakpoint(item)],
        told=wire.content_text(items[-1]["content"]) if items[-1].get("role") == "user" else "",
        wants_compaction=items[-1].get("type") == "compaction_trigger",
    )


def _is_output(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", *_CALLS)


def _check_reasoning(reply: list[Json], *, stored: bool) -> None:
    thoughts = [item for item in reply if item.get("type") == "reasoning"]
    if not stored and any(
        "id" in thought and not thought.get("encrypted_content") for thought in thoughts
    ):
        raise RequestRefused(
            "Items are not stored: send a reasoning item back with encrypted_content."
        )
    if reply[-1].get("type") == "reasoning":
        raise RequestRefused("A reasoning item was provided without its required following item.")
    if not thoughts and any(wire.came_after_thinking(item.get("call_id", "")) for item in reply):
        raise RequestRefused(
            "A function_call item was provided without its required reasoning item."
        )


def events(body: Json, prompt: Prompt, answer: SimulatedAnswer) -> Iterator[DueEvent]:
    for sequence, (number, kind, event) in enumerate(_events(body, prompt, answer)):
        yield number, {"type": f"response.{kind}", "sequence_number": sequence, **event}


def _events(
    body: Json, prompt: Prompt, answer: SimulatedAnswer
) -> Iterator[tuple[int | None, str, Json]]:
    response: Json = {
        "id": f"resp_{answer.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": answer.model,
        "status": "in_progress",
        "error": None,
        "output": [],
    }
    yield None, "created", {"response": response}
    output = []
    for index, block, tokens in wire.numbered(answer):
        if prompt.wants_compaction:
            item = {"id": f"cmp_{answer.id}", "type": "compaction", "encrypted_content": block.text}
            yield tokens[0][0], "output_item.added", {"output_index": index, "item": item}
            yield tokens[-1][0], "output_item.done", {"output_index": index, "item": item}
            output.append(item)
            continue
        added, done = _item(f"{answer.id}_{index}", block, body)
        place = {"output_index": index, "item_id": done["id"]}
        yield tokens[0][0], "output_item.added", {"output_index": index, "item": added}
        if block.kind == "text":
            place["content_index"] = 0
            part = {**done["content"][0], "text": ""}
            yield tokens[0][0], "content_part.added", {**place, "part": part}
        stream = "output_text" if block.kind == "text" else "function_call_arguments"
        if block.free_text:
            stream = "custom_tool_call_input"
        for number, token in tokens:
            if token and block.kind != "thinking":
                yield number, f"{stream}.delta", {**place, "delta": token}
        yield tokens[-1][0], "output_item.done", {"output_index": index, "item": done}
        output.append(done)
    reason = _INCOMPLETE_REASONS.get(answer.finish)
    status = "incomplete" if reason else "completed"
    ended = {
        "status": status,
        "incomplete_details": {"reason": reason} if reason else None,
        "service_tier": body.get("service_tier", "default"),
        "output": output,
        "usage": {
            "input_tokens": answer.input_tokens,
            "input_tokens_details": cache_details(answer),
            "output_tokens": answer.output_tokens,
            "output_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
            "total_tokens": answer.input_tokens + answer.output_tokens,
        },
    }
    yield answer.last_token, status, {"response": response | ended}


def _item(name: str, block: Block, body: Json) -> tuple[Json, Json]:
    """An output item as it is when it is added, and when it is done."""
    added: Json
    if block.kind == "thinking":
        added = {"id": f"rs_{name}", "type": "reasoning", "summary": []}
        encrypted = "reasoning.encrypted_content" in (body.get("include") or ())
        return added, added | {
            "encrypted_content": wire.signature(block.text) if encrypted else None
        }
    if block.kind == "text":
        added = {"id": f"msg_{name}", "type": "message", "role": "assistant", "content": []}
        part = {"type": "output_text", "text": block.text, "annotations": []}
        return added, added | {"status": "completed", "content": [part]}
    added = {"id": f"fc_{name}", "type": "function_call", "call_id": block.id, "name": block.tool}
    namespace, dot, tool = block.tool.partition(".")
    if dot:
        added |= {"namespace": namespace, "name": tool}
    if block.free_text:
        added |= {"id": f"ctc_{name}", "type": "custom_tool_call"}
        return added | {"input": ""}, added | {"status": "completed", "input": block.text}
    return added | {"arguments": ""}, added | {"status": "completed", "arguments": block.text}


def unstreamed(events: list[Json], prompt: Prompt, answer: SimulatedAnswer) -> Json:
    response: Json = events[-1]["response"]
    return response


error = wire.openai_error
