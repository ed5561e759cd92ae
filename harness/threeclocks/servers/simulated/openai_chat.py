"""The simulated server's side of Chat Completions."""

import time
from collections.abc import Iterator

from threeclocks.models.dialects.openai_chat import NO_REPLY
from threeclocks.servers.simulated import wire
from threeclocks.servers.simulated.families import (
    SimulatedFamily,
    cache_details,
    check_gpt_chat_settings,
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

_KEYS = """model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens
    max_completion_tokens reasoning_effort service_tier temperature top_p n seed stop store user
    frequency_penalty presence_penalty logit_bias logprobs top_logprobs metadata response_format
    prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier
    verbosity""".split()  # noqa: SIM905
# The other keys that gateways take, for a model that is not OpenAI's.
_GATEWAY_KEYS = ("reasoning", "thinking", "cache_control", "usage", "provider")
_FINISH_REASONS = {
    "done": "stop",
    "cap": "length",
    "refusal": "content_filter",
    "unknown": "simulated_reason",
    "network_error": "network_error",
}


def parse_prompt(body: Json) -> Prompt:
    family = simulated_family(body["model"])
    wire.check_keys(body, (*_KEYS, *_GATEWAY_KEYS) if family.maker == "claude" else _KEYS)
    check_gpt_chat_settings(family, body)
    messages = body["messages"]
    bindings = [""] * len(messages)
    if family.binds_thinking:
        bindings = wire.bindings(wire.content_text(message.get("content")) for message in messages)
    calls: list[str] = []
    results: list[str] = []
    for message, binding in zip(messages, ["", *bindings], strict=False):
        if message["role"] == "tool":
            results.append(message["tool_call_id"])
            continue
        wire.check_results(calls, results)
        calls, results = [call["id"] for call in message.get("tool_calls") or ()], []
        for call in message.get("tool_calls") or ():
            wire.check_arguments(call["function"]["arguments"])
        _check_reasoning(family, message, binding)
    wire.check_results(calls, results)
    replies = [
        message
        for message in messages
        if message["role"] == "assistant"
        and wire.is_scripted(message)
        and message.get("content") != NO_REPLY
    ]
    call_ids = [call["id"] for reply in replies for call in reply.get("tool_calls") or ()]
    return Prompt(
        parts=[body.get("tools"), *messages],
        opening=next(
            wire.content_text(message["content"])
            for message in messages
            if message["role"] == "user"
        ),
        turn=len(replies),
        max_tokens=body.get("max_completion_tokens") or body.get("max_tokens"),
        cache=wire.openai_cache(body),
        tools=wire.tools_of(body),
        last_call_id=call_ids[-1] if call_ids else "",
        breakpoints=[
            index for index, message in enumerate(messages, 1) if wire.has_breakpoint(message)
        ],
        binding=bindings[-1],
        told=wire.content_text(messages[-1]["content"]) if messages[-1]["role"] == "user" else "",
    )


def _check_reasoning(family: SimulatedFamily, message: Json, binding: str) -> None:
    """Each service wants its reasoning back in a form of its own."""
    calls = message.get("tool_calls") or []
    if family.maker == "gpt-oss":  # as Groq serves it
        if "reasoning_content" in message:
            raise RequestRefused(
                "For role 'assistant', the property 'reasoning_content' is unsupported."
            )
        return
    for detail in message.get("reasoning_details") or ():
        if detail.get("signature") != wire.signature(detail["text"], binding):
            raise RequestRefused(
                "Invalid signature in thinking block: it, or what came before, changed."
            )
    if not any(wire.came_after_thinking(call["id"]) for call in calls):
        return
    if family.maker == "gemini":
        if "extra_content" not in calls[0]:
            raise RequestRefused("A function call is missing its thought_signature.")
    elif not message.get(key := _reasoning_key(family)):
        raise RequestRefused(f"The {key} of a reply with tool calls must be sent back.")


def _reasoning_key(family: SimulatedFamily) -> str:
    keys = {"claude": "reasoning_details", "gpt-oss": "reasoning"}
    return keys.get(family.maker, "reasoning_content")


def _reasoning(family: SimulatedFamily, text: str, signature: str | None) -> Json:
    """A piece of reasoning. The last piece of a block has its `signature`."""
    if family.maker != "claude":
        return {_reasoning_key(family): text}
    detail = {"type": "reasoning.text", "text": text, "index": 0}
    if signature:
        detail["signature"] = signature
    return {"reasoning": text, "reasoning_details": [detail]}


def _tool_call(family: SimulatedFamily, block: Block, arguments: str) -> Json:
    function = {"name": block.tool, "arguments": arguments}
    call: Json = {"id": block.id, "type": "function", "function": function}
    if family.maker == "gemini":
        call["extra_content"] = {"google": {"thought_signature": wire.signature(block.id)}}
    return call


def events(body: Json, prompt: Prompt, answer: SimulatedAnswer) -> Iterator[DueEvent]:
    frame = {
        "id": f"chatcmpl-{answer.id}",
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": answer.model,
        "service_tier": body.get("service_tier", "default"),
    }

    def chunk(delta: Json, reason: str | None = None) -> Json:
        return {**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    yield None, chunk({"role": "assistant", "content": ""})
    tools = [block.id for block in answer.blocks if block.kind == "tool"]
    family = simulated_family(answer.model)
    for _, block, tokens in wire.numbered(answer):
        for number, token in tokens:
            if block.kind == "text":
                yield number, chunk({"content": token})
            elif block.kind == "thinking":
                is_last = number == tokens[-1][0]
                signature = wire.signature(block.text, prompt.binding) if is_last else None
                yield number, chunk(_reasoning(family, token, signature))
            else:
                call = (
                    {"function": {"arguments": token}} if token else _tool_call(family, block, "")
                )
                yield number, chunk({"tool_calls": [{"index": tools.index(block.id), **call}]})
    last, reason = answer.last_token, _FINISH_REASONS[answer.finish]
    if answer.finish == "done" and tools and family.maker != "gemini":
        reason = "tool_calls"
    yield last, chunk({}, reason)
    if not body.get("stream") or (body.get("stream_options") or {}).get("include_usage"):
        usage = {
            "prompt_tokens": answer.input_tokens,
            "completion_tokens": answer.output_tokens,
            "total_tokens": answer.input_tokens + answer.output_tokens,
            "prompt_tokens_details": cache_details(answer),
            "completion_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
        }
        yield last, {**frame, "choices": [], "usage": usage}
    yield last, "[DONE]"


def unstreamed(events: list[Json], prompt: Prompt, answer: SimulatedAnswer) -> Json:
    message: Json = {"role": "assistant", "content": None}
    family = simulated_family(answer.model)
    for block in answer.blocks:
        if block.kind == "tool":
            message.setdefault("tool_calls", []).append(_tool_call(family, block, block.text))
        elif block.kind == "thinking":
            message |= _reasoning(family, block.text, wire.signature(block.text, prompt.binding))
        else:
            message["content"] = block.text
    reason = events[-2]["choices"][0]["finish_reason"]
    choice = {"index": 0, "message": message, "finish_reason": reason}
    return {**events[-1], "object": "chat.completion", "choices": [choice]}


error = wire.openai_error
