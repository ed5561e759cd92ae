"""What one call cost. An unknown price is None, never a guess."""

import math
import os
import re
from datetime import UTC, datetime
from decimal import Decimal

from genai_prices import Usage as PricedUsage
from genai_prices import calc_price
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import PriceCalculation

from threeclocks.models.reply import Reply, Usage, UsagePart
from threeclocks.spec.arm import Price
from threeclocks.spec.families import Claude, Gpt, family_of
from threeclocks.spec.model import Model

_STANDARD = (None, "auto", "default", "standard", "standard_only", "on_demand")
_REGIONAL_FACTOR = 1.1
_OPENAIS_REGIONS = re.compile(r"https://[a-z]+\.api\.openai\.com(/|:|$)", re.IGNORECASE)


def cost_usd(model: Model, reply: Reply) -> float | None:
    """What a reply cost: as the provider states it, or by the arm's price, or by the list price."""
    if _states_its_cost(model, reply):
        return reply.reported_usd
    if reply.usage is None:
        return None
    # Each part is priced alone, since the surcharge for a long context applies to one part only.
    costs = [_part_usd(model, reply, part) for part in reply.parts or [UsagePart(reply.usage)]]
    if None in costs:
        return None
    return math.fsum([*filter(None, costs), _searches_usd(model, reply) or 0])


def unpriced_usage(model: Model, reply: Reply) -> tuple[str, ...]:
    """The counts that a call's cost may leave out: unknown ones, and searches with no price."""
    searched = reply.web_searches and not _states_its_cost(model, reply)
    if searched and _searches_usd(model, reply) is None:
        return (*reply.unknown_usage, "web_search_requests")
    return reply.unknown_usage


def _states_its_cost(model: Model, reply: Reply) -> bool:
    return not model.table.price and model.provider.reports_cost and reply.reported_usd is not None


def _part_usd(model: Model, reply: Reply, part: UsagePart) -> float | None:
    is_own_model = part.model in (None, model.id)
    if model.table.price and (is_own_model or model.per_hour_usd is not None):
        return _own_price_usd(model.table.price, part.usage)
    name = _listed_name(model, reply) if part.model is None else part.model
    if is_own_model and model.provider.price_as_asked:
        name = model.id
    # Some services do not repeat the tier or speed that was asked for.
    tier = reply.service_tier or model.body.get("service_tier")
    speed = reply.speed or model.body.get("speed")
    if not is_own_model and name != reply.model:
        speed = None  # it is that of the model which answered
    usd = list_price_usd(model.provider.prices, name, part.usage, tier, speed)
    if usd is None:
        return None
    if not part.billed:
        return 0.0
    return usd * _REGIONAL_FACTOR if _is_regional(model, reply, name) else usd


def _listed_name(model: Model, reply: Reply) -> str:
    if model.provider.price_as_asked:
        return model.id
    return reply.model or model.id


def _is_regional(model: Model, reply: Reply, name: str) -> bool:
    """Whether the call was kept in one region, at a surcharge that the list price leaves out.

    Bedrock's is in the list, under the id of the regional profile.
    """
    family = family_of(name)
    if model.provider.cloud == "vertex":
        region = model.table.region or os.environ.get("CLOUD_ML_REGION") or "global"
        return region != "global" and isinstance(family, Claude) and family.version >= (4, 5)
    if model.provider.name == "anthropic":
        return (reply.inference_geo or model.body.get("inference_geo")) == "us"
    if model.provider.name == "openai" and _OPENAIS_REGIONS.match(model.base_url or ""):
        return isinstance(family, Gpt) and family.version >= (5, 4)
    return False


def _searches_usd(model: Model, reply: Reply) -> float | None:
    """The cost of web searches, at the list price: an arm's own `price` is for tokens alone."""
    if not reply.web_searches or model.provider.prices is None:
        return None
    name, provider = _listed_name(model, reply), model.provider.prices
    try:
        price = calc_price(PricedUsage(), name, provider_id=provider).model_price
        if price.web_searches_kcount is None:
            return None
        counts = PricedUsage(web_searches=reply.web_searches)
        return float(calc_price(counts, name, provider_id=provider).total_price)
    except (LookupError, ValueError):
        return None


def uncached_call_usd(model: Model, input_tokens: int, output_tokens: int) -> float | None:
    """The cost of a call of this size with nothing cached. None if the price is unknown."""
    return cost_usd(model, Reply(usage=Usage(input_tokens, output_tokens)))


def is_priced(model: Model) -> bool:
    """Whether calls will have a cost, as far as can be known before the first."""
    if model.table.price or model.provider.reports_cost:
        return True
    return uncached_call_usd(model, input_tokens=1, output_tokens=1) is not None


def max_call_usd(model: Model) -> float | None:
    """The cost of a full context, none of it cached, and the longest reply. None if unbounded."""
    deployment = model.table.deployment
    context = deployment.context if deployment and deployment.context else _context_window(model)
    output = model.output_cap or context
    if not context or not output:
        return None
    usages = [Usage(context, output, cache_read_tokens=0, cache_write_tokens=0)]
    if model.table.cache != "off":
        written_for_an_hour = context if model.table.cache_ttl == "1h" else 0
        usages.append(
            Usage(
                context,
                output,
                cache_read_tokens=0,
                cache_write_tokens=context,
                cache_write_1h_tokens=written_for_an_hour,
            )
        )
    costs = [cost_usd(model, Reply(usage=usage)) for usage in usages]
    return None if None in costs else max(cost or 0 for cost in costs)


def _context_window(model: Model) -> int | None:
    if model.provider.prices is None:
        return None
    try:
        return calc_price(
            PricedUsage(), model.id, provider_id=model.provider.prices
        ).model.context_window
    except LookupError:
        return None


def _own_price_usd(price: Price, usage: Usage) -> float | None:
    if price.input is None or price.output is None:
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    write_price = price.input if price.cache_write is None else price.cache_write
    amounts = (
        (usage.input_tokens - read - written, price.input),
        (read, price.input if price.cache_read is None else price.cache_read),
        (written - usage.cache_write_1h_tokens, write_price),
        (
            usage.cache_write_1h_tokens,
            write_price if price.cache_write_1h is None else price.cache_write_1h,
        ),
        (usage.output_tokens, price.output),
    )
    if any(tokens < 0 for tokens, _ in amounts):
        return None  # the counts contradict each other
    return float(sum(tokens * Decimal(str(usd)) for tokens, usd in amounts) / 1_000_000)


def provider_at(host: str | None) -> str | None:
    """The id of the provider that has this address."""
    if not host:
        return None
    for provider in get_snapshot().providers:
        if re.match(provider.api_pattern, f"https://{host}/"):
            return provider.id
    return None


def list_price_usd(
    provider: str | None,
    name: str,
    usage: Usage,
    tier: str | None,
    speed: str | None,
    at: datetime | None = None,
) -> float | None:
    """The cost of `usage` at the list prices of the time `at`, by default today's."""
    if provider is None:
        return None
    at = at or datetime.now(UTC)
    requested = {"service_tier": tier, "speed": speed}
    context = {key: value for key, value in requested.items() if value and value not in _STANDARD}
    counts = PricedUsage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cache_read_tokens or 0,
        cache_write_tokens=usage.cache_write_tokens or 0,
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        calculation = calc_price(
            counts, name, provider_id=provider, genai_request_timestamp=at, price_context=context
        )
    except (LookupError, ValueError):
        return None
    if calculation.model_price.input_mtok is None and not name.endswith(":free"):
        return None  # listed, but with no price
    return float(calculation.total_price) if _covers(calculation, context, at) else None


def _covers(calculation: PriceCalculation, context: dict[str, str], at: datetime) -> bool:
    """Whether the price is for this tier and speed.

    genai-prices silently falls back on the standard price for a tier that it does not know.
    """
    if not context:
        return True
    is_providers_model = any(calculation.model is model for model in calculation.provider.models)
    known = {
        pair
        for variant in calculation.model.price_variants or ()
        if (variant.constraint is None or variant.constraint.active(at))
        and variant.when.items() <= context.items()
        for pair in variant.when.items()
    }
    return is_providers_model and known == set(context.items())
