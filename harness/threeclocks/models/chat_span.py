"""The `chat` span of a call: recorded before the request is sent, and completed when it ends."""

import json
from dataclasses import replace

from threeclocks.models import prices
from threeclocks.models.endpoint import Call
from threeclocks.models.reply import Reply, Usage
from threeclocks.models.timing import phases, timing
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns, seconds
from threeclocks.spans.tracer import ActiveSpan, Attributes
from threeclocks.spec.model import Model

# Fewer than the usual four, so that an estimate errs on the side of the budget.
_CHARS_PER_TOKEN = 3


async def note_chat(parent: ActiveSpan, model: Model, seq: int, start_ns: int, call: Call) -> None:
    """Stores the request before it is sent, so that a killed run still accounts for it.

    If this raises, do not send the request.
    """
    call.priced_as = model
    attributes: Attributes = {
        **_identity(model, seq),
        names.OK: False,
        names.SIMULATED: _flag(model.simulation is not None),
        names.HOURLY: _flag(model.per_hour_usd is not None),
        names.ESTIMATED_USD: estimate_usd(call),
    }
    try:
        await parent.note(f"{names.Op.CHAT} {model.id}", attributes, start_ns, call.span_id)
    except BaseException:
        call.cancelled = True
        end_chat(start_chat(parent, model, seq, start_ns, call.span_id), model, call)
        raise


def start_chat(
    parent: ActiveSpan,
    model: Model,
    seq: int,
    start_ns: int | None = None,
    span_id: int | None = None,
) -> ActiveSpan:
    """Starts the span of a call. `seq` is the call's number in its trial."""
    return parent.child(f"{names.Op.CHAT} {model.id}", _identity(model, seq), start_ns, span_id)


def _identity(model: Model, seq: int) -> Attributes:
    return {
        names.OPERATION: names.Op.CHAT,
        names.PROVIDER: model.provider.name,
        names.MODEL: model.id,
        names.SEQ: seq,
    }


def _flag(is_set: bool) -> bool | None:
    """The value of an attribute that is stored only when it is true."""
    return True if is_set else None


def cost_of(model: Model, call: Call) -> float | None:
    """What a call cost, or None if that is unknown. A refused call costs nothing."""
    return 0.0 if call.refused else prices.cost_usd(model, call.stream.reply)


def is_unpriced(model: Model, call: Call, cost_usd: float | None) -> bool:
    """Whether part of the call's cost is unknown. This is `unpriced` in the view `calls`."""
    if cost_usd is None:
        return model.per_hour_usd is None
    return not call.refused and not call.stream.reply.usage_is_final


def estimate_usd(call: Call) -> float | None:
    """What a budget is charged for an unpriced call. None where it is paid for by the hour."""
    model, reply = call.priced_as, call.stream.reply
    if model is None or model.per_hour_usd is not None:
        return None
    usage = reply.usage or Usage(call.request_bytes // _CHARS_PER_TOKEN + 1, 0)
    streamed_tokens = sum(event.chars for event in reply.events) // _CHARS_PER_TOKEN
    output_tokens = max(usage.output_tokens, streamed_tokens, len(reply.events))
    estimated_reply = replace(reply, usage=replace(usage, output_tokens=output_tokens))
    usd = max(prices.cost_usd(model, estimated_reply) or 0, call.least_usd)
    return usd if usd else None


def end_chat(chat: ActiveSpan, model: Model, call: Call, at_ns: int | None = None) -> float | None:
    """Ends the span of a call, and returns what the call cost."""
    reply, stamps, failure = call.stream.reply, call.stamps, call.failure
    cost_usd = cost_of(model, call)
    unpriced = is_unpriced(model, call, cost_usd)
    chat.set(
        {
            names.OK: call.ok,
            names.ERROR_TYPE: _error_type(call),
            names.REASON: failure.summary if failure else None,
            names.ERROR_MESSAGE: failure.message if failure and failure.message else None,
            names.HTTP_STATUS: call.status,
            names.REQUEST_ID: call.request_id or reply.id,
            names.SIMULATED: _flag(call.simulated or model.simulation is not None),
            names.COST_USD: cost_usd,
            names.COST_IS_PARTIAL: _flag(unpriced and cost_usd is not None),
            names.ESTIMATED_USD: estimate_usd(call) if unpriced else None,
            names.UNKNOWN_ERROR: _flag(failure is not None and failure.unknown),
            names.HOURLY: _flag(model.per_hour_usd is not None),
            **_reply_attributes(model, reply),
        }
    )
    if stamps.sent_ns is not None:
        began_ns = stamps.connecting_ns or stamps.sent_ns
        chat.set({names.CONNECT_S: seconds(stamps.sent_ns - began_ns)})
        if not (failure or call.stream.in_one_piece):
            if call.ok:
                chat.set(_timing_attributes(reply, stamps.sent_ns))
            for op, from_ns, to_ns in phases(reply, began_ns, _reply_end_ns(call, at_ns)):
                chat.child(op, start_ns=from_ns).end(to_ns)
    chat.end(at_ns)
    return cost_usd


def _error_type(call: Call) -> str | None:
    if call.failure:
        return call.failure.kind
    return names.CANCELLED if call.cancelled else None


def _reply_end_ns(call: Call, span_end_ns: int | None) -> int:
    """When the last phase ends: at the last event, or with the span if the call was cancelled."""
    if call.ok and call.stream.last_ns:
        return call.stream.last_ns
    return span_end_ns or now_ns()


def _timing_attributes(reply: Reply, sent_ns: int) -> Attributes:
    measured = timing(reply, sent_ns)
    return {
        names.TTFT_S: measured.ttft_s,
        names.FIRST_OUTPUT_S: measured.first_output_s,
        names.GENERATION_S: measured.generation_s,
        names.OUTPUT_TOKENS_PER_S: measured.output_tokens_per_s,
        names.WAIT_HOLDS_DECODING: measured.wait_holds_decoding,
        names.BURST: measured.burst,
    }


def _reply_attributes(model: Model, reply: Reply) -> Attributes:
    unpriced_keys = prices.unpriced_usage(model, reply)
    attributes = {
        names.RESPONSE_MODEL: reply.model,
        names.STOP_REASON: reply.stop_reason,
        names.ENDING: reply.ending,
        names.UNKNOWN_USAGE: json.dumps(unpriced_keys) if unpriced_keys else None,
        names.CLEARED_RESULTS: reply.cleared_results or None,
        names.SERVICE_TIER: reply.service_tier,
        names.SPEED: reply.speed,
        names.SERVER_QUEUE_S: reply.server.queue_s,
        names.SERVER_PREFILL_S: reply.server.prefill_s,
        names.SERVER_DECODE_S: reply.server.decode_s,
        names.SERVER_TTFT_S: reply.server.ttft_s,
        names.OUTPUT_MESSAGES: _output_messages(reply) if reply.events else None,
    }
    if usage := reply.usage:
        attributes |= {
            names.INPUT_TOKENS: usage.input_tokens,
            names.CACHE_READ_TOKENS: usage.cache_read_tokens,
            names.CACHE_WRITE_TOKENS: usage.cache_write_tokens,
            names.OUTPUT_TOKENS: usage.output_tokens,
            names.REASONING_TOKENS: usage.reasoning_tokens,
        }
    return attributes


def _output_messages(reply: Reply) -> str:
    """The reply as JSON, in the form of OpenTelemetry's `gen_ai.output.messages`."""
    texts = (("reasoning", reply.thinking), ("text", reply.text))
    parts: list[object] = [{"type": kind, "content": text} for kind, text in texts if text]
    for call in reply.tool_calls:
        parsed = call.parsed()
        arguments = call.arguments if parsed is None else parsed
        parts.append(
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments}
        )
    message = {"role": "assistant", "parts": parts, "finish_reason": reply.stop_reason}
    return json.dumps([message], ensure_ascii=False)
