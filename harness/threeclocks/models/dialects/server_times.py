"""The timings that servers add to a Chat Completions stream, each under its own keys."""

from threeclocks.models.reply import ServerTimes
from threeclocks.spec.providers import Json

_MS = 1e-3
_MAX_AMOUNT = 1e9
_PHASE_KEYS = ("queue_time", "prompt_time", "completion_time")


def server_times(event: Json, usage: Json) -> ServerTimes | None:
    """The timings in one chunk, or None if it has none."""
    if times := event.get("time_info"):  # Cerebras
        return ServerTimes(*_read(times, *_PHASE_KEYS))
    if "prompt_time" in usage:  # Groq
        return ServerTimes(*_read(usage, *_PHASE_KEYS))
    if times := event.get("timings"):  # llama.cpp
        return ServerTimes(None, *_read(times, "prompt_ms", "predicted_ms", scale=_MS))
    if times := event.get("metrics"):  # vLLM, whose first token is counted from the queue's end
        keys = ("queue_time_ms", "time_to_first_token_ms", "generation_time_ms")
        return ServerTimes(*_read(times, *keys, scale=_MS))
    if times := event.get("perf_metrics"):  # Fireworks
        return _from_totals(*_read(times, "server-time-to-first-token", "server-processing-time"))
    if "time_to_first_token" in usage:  # SambaNova
        return _from_totals(*_read(usage, "time_to_first_token", "total_latency"))
    return None


def _from_totals(ttft_s: float | None, total_s: float | None) -> ServerTimes:
    decode_s = None if ttft_s is None or total_s is None else amount(total_s - ttft_s)
    return ServerTimes(decode_s=decode_s, ttft_s=ttft_s)


def _read(times: object, *keys: str, scale: float = 1) -> list[float | None]:
    """The amount under each key, or None: a gateway may use such a key for something else."""
    return [amount(times.get(key), scale) if isinstance(times, dict) else None for key in keys]


def amount(value: object, scale: float = 1) -> float | None:
    """`value` times `scale`, if it is a plausible number of seconds or dollars."""
    return value * scale if isinstance(value, int | float) and 0 <= value < _MAX_AMOUNT else None
