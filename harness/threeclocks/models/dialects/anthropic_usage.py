"""The usage of an Anthropic Messages reply, which comes in pieces and may cover several models."""

from collections.abc import Iterable

from threeclocks.models.dialects.server_times import amount
from threeclocks.models.dialects.usage_keys import MESSAGES_KEYS, unknown_keys
from threeclocks.models.reply import Reply, Usage, UsagePart
from threeclocks.spec.providers import Json

_PROMPT_KEYS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ANSWERS = (None, "message", "fallback_message")  # the iterations that the top level counts
_ITERATIONS = (*_ANSWERS, "advisor_message", "compaction")
_KNOWN = MESSAGES_KEYS | {f"iterations.{key}" for key in MESSAGES_KEYS}
# Anthropic charges for a refusal before any output in these categories alone.
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


class UsageCounter:
    """Keeps a reply's usage up to date as its events arrive."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._usage_json: Json = {}
        self._refusals: list[object] = []  # their categories

    def note_refusal(self, details: Json | None) -> None:
        """Records that a model refused, whether or not another then answered in its place."""
        self._refusals.append((details or {}).get("category"))

    def count(self, usage: Json | None) -> None:
        """Merges the `usage` of one event into the reply."""
        reply, merged = self._reply, self._usage_json
        # Later counts are cumulative, and leave out what only the first one holds.
        given = {key: value for key, value in (usage or {}).items() if value is not None}
        if _prompt_tokens(given) < _prompt_tokens(merged):
            # A prompt does not shrink, so these zeros are a gateway's placeholders.
            given = {key: value for key, value in given.items() if value or key not in _PROMPT_KEYS}
        if not any((given.get("cache_creation") or {}).values()):
            given.pop("cache_creation", None)
        merged.update(given)
        reply.service_tier, reply.speed = merged.get("service_tier"), merged.get("speed")
        reply.inference_geo = merged.get("inference_geo")
        searches = (merged.get("server_tool_use") or {}).get("web_search_requests")
        reply.web_searches = round(amount(searches) or 0)
        if "input_tokens" not in merged or "output_tokens" not in merged:
            return
        iterations = self._iterations()
        parts = self._parts(iterations)
        reply.usage = self._total([part.usage for part in parts])
        reply.parts = () if parts == (UsagePart(parts[0].usage),) else parts
        kinds = {
            f"iterations.{iteration['type']}"
            for iteration in iterations
            if iteration.get("type") not in _ITERATIONS
        }
        reply.unknown_usage = (*unknown_keys(merged, _KNOWN), *sorted(kinds))

    def _iterations(self) -> list[Json]:
        """The usage of each time that a model ran for this call.

        The top-level counts leave out an advisor, a compaction and a refused attempt.
        """
        iterations = list(self._usage_json.get("iterations") or ())
        if not any(iteration.get("type") in _ANSWERS for iteration in iterations):
            iterations.append(self._usage_json)
        return iterations

    def _parts(self, iterations: list[Json]) -> tuple[UsagePart, ...]:
        fell_back = any(iteration.get("type") == "fallback_message" for iteration in iterations)
        refused = fell_back or bool(self._refusals)
        billed_refusal = any(category in _BILLED_REFUSALS for category in self._refusals)
        refusals_are_free = refused and not billed_refusal
        parts = []
        for iteration in iterations:
            by_own_model = iteration.get("type") in (None, "message") and not fell_back
            usage = self._usage(iteration)
            model = None if by_own_model else iteration.get("model")
            billed = bool(usage.output_tokens) or not refusals_are_free
            parts.append(UsagePart(usage, None if model is None else str(model), billed))
        return tuple(parts)

    def _usage(self, iteration: Json) -> Usage:
        uncached, read, written = (_to_int(iteration.get(key)) for key in _PROMPT_KEYS)
        split = iteration.get("cache_creation") or {}
        return Usage(
            input_tokens=(uncached or 0) + (read or 0) + (written or 0),
            output_tokens=_to_int(iteration.get("output_tokens")) or 0,
            cache_read_tokens=read,
            cache_write_tokens=written,
            cache_write_1h_tokens=_to_int(split.get("ephemeral_1h_input_tokens")) or 0,
        )

    def _total(self, usages: list[Usage]) -> Usage:
        output = sum(usage.output_tokens for usage in usages)
        reasoning = (self._usage_json.get("output_tokens_details") or {}).get("thinking_tokens")
        # What the other iterations wrote was not streamed, so it must not count as speed.
        if (unstreamed := output - self._usage_json["output_tokens"]) > 0:
            reasoning = (reasoning or 0) + unstreamed
        return Usage(
            input_tokens=sum(usage.input_tokens for usage in usages),
            output_tokens=output,
            cache_read_tokens=_sum_known(usage.cache_read_tokens for usage in usages),
            cache_write_tokens=_sum_known(usage.cache_write_tokens for usage in usages),
            cache_write_1h_tokens=sum(usage.cache_write_1h_tokens for usage in usages),
            reasoning_tokens=reasoning,
        )


def _prompt_tokens(usage: Json) -> int:
    return sum(_to_int(usage.get(key)) or 0 for key in _PROMPT_KEYS)


def _to_int(count: float | None) -> int | None:
    return None if count is None else int(count)


def _sum_known(counts: Iterable[int | None]) -> int | None:
    given = [count for count in counts if count is not None]
    return sum(given) if given else None
