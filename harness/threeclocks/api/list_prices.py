"""List prices for calls that others made. They are looked up once a day, and not once a call."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from genai_prices import Usage as PricedUsage
from genai_prices import calc_price
from genai_prices.types import StartDateConstraint, TieredPrices

from threeclocks.analysis.logs.offers import OtherProvider
from threeclocks.api.profiles import list_profiles
from threeclocks.models import prices
from threeclocks.models.reply import Usage
from threeclocks.spans import names
from threeclocks.spans.cost import TokenPrices
from threeclocks.spans.span import Span

# Where genai-prices would not know the conventions' name, or would take Azure for OpenAI.
_PRICED_AS = {"az.": "azure", "azure.": "azure", "gcp.": "google", "x_ai": "x-ai"}
_DAY_NS = 86_400 * 10**9
_MILLION = 10**6


class _Product(NamedTuple):
    """What a provider's list has a price for."""

    provider: str
    model: str
    tier: str | None
    speed: str | None

    def usd(self, usage: Usage, at: datetime) -> float | None:
        return prices.list_price_usd(self.provider, self.model, usage, self.tier, self.speed, at)


def list_price(call: Span) -> float | None:
    """A call's cost at the list prices of its time. None if its tokens or model are unknown."""
    get = call.attributes.get
    input_tokens, output_tokens = get(names.INPUT_TOKENS), get(names.OUTPUT_TOKENS)
    provider = _provider(get(names.SERVER_ADDRESS), get(names.PROVIDER))
    model = get(names.RESPONSE_MODEL) or get(names.MODEL)
    if not (type(input_tokens) is int and type(output_tokens) is int and provider and model):
        return None
    read, written = int(get(names.CACHE_READ_TOKENS, 0)), int(get(names.CACHE_WRITE_TOKENS, 0))
    for_an_hour = int(get(names.CACHE_WRITE_1H_TOKENS, 0))
    if read + written > input_tokens:  # the counts contradict each other
        return None
    tier, speed = get(names.SERVICE_TIER), get(names.SPEED)
    product = _Product(
        provider, str(model), str(tier) if tier else None, str(speed) if speed else None
    )
    if (price_list := _price_list(product, call.start_ns // _DAY_NS)) is None:
        usage = Usage(input_tokens, output_tokens, read, written, for_an_hour)
        return product.usd(usage, datetime.fromtimestamp(call.start_ns / 1e9, UTC))
    if (token_prices := price_list.for_input(input_tokens)) is None:
        return None
    return token_prices.usd(input_tokens, read, written, for_an_hour, output_tokens)


class ListPrices:
    """Today's list prices and other providers, as the levers of `logs` ask for them."""

    def prices(
        self, provider: str, model: str | None, input_tokens: int, *, fast: bool = False
    ) -> TokenPrices | None:
        if model is None:
            return None
        tier = speed = None
        if fast and provider == "anthropic":
            speed = "fast"
        elif fast:
            tier = "priority"
        return _token_prices(
            _Product(provider, model, tier, speed), datetime.now(UTC), input_tokens
        )

    def other_providers(self) -> Sequence[OtherProvider]:
        offers = []
        for profile in list_profiles():
            provider, _, model = profile.name.partition("/")
            if not (model and profile.tokens_per_s and profile.ttft_s):
                continue
            try:
                context = calc_price(
                    PricedUsage(), model, provider_id=provider
                ).model.context_window
            except LookupError:
                continue
            if context and (listed := self.prices(provider, model, 1)):
                pace = profile.tokens_per_s, profile.ttft_s
                offers.append(OtherProvider(profile.name, *pace, context, listed, profile.source))
        return offers


@lru_cache(maxsize=256)
def _provider(address: object, named: object) -> str | None:
    # A client of OpenAI's says "openai" whoever serves it, so an address that is known goes first.
    provider = prices.provider_at(address if isinstance(address, str) else None) or named
    if not isinstance(provider, str):
        return None
    aliases = (alias for prefix, alias in _PRICED_AS.items() if provider.startswith(prefix))
    return next(aliases, provider)


class _PriceList:
    """A model's prices on one day. A longer input may have higher ones, for all its tokens."""

    def __init__(self, product: _Product, at: datetime, thresholds: list[int]) -> None:
        self._product = product
        self._at = at
        self._thresholds = thresholds  # the sizes of input at which the prices change
        self._by_band: dict[tuple[int, bool], TokenPrices | None] = {}

    def for_input(self, input_tokens: int) -> TokenPrices | None:
        # A threshold is a band of its own, since providers differ on which side it falls.
        band = bisect_left(self._thresholds, input_tokens), input_tokens in self._thresholds
        if band not in self._by_band:
            self._by_band[band] = _token_prices(self._product, self._at, input_tokens)
        return self._by_band[band]


_price_lists: dict[tuple[object, ...], _PriceList] = {}


@lru_cache(maxsize=4096)
def _price_list(product: _Product, day: int) -> _PriceList | None:
    """The prices on that day. None if the cost is not tokens times a price that holds all day."""
    at = datetime.fromtimestamp(day * 86_400, UTC)
    try:
        listed = calc_price(PricedUsage(), product.model, provider_id=product.provider).model
    except (LookupError, ValueError):
        return _PriceList(product, at, [])
    dated = listed.prices if isinstance(listed.prices, list) else []
    conditional = [*dated, *(listed.price_variants or ())]
    constraints = [item.constraint for item in conditional if item.constraint]
    tables = [listed.get_prices(at), *(item.prices for item in conditional)]
    has_fee = any(table.requests_kcount for table in tables)
    if has_fee or not all(isinstance(when, StartDateConstraint) for when in constraints):
        return None
    tiered = [
        price
        for table in tables
        for price in vars(table).values()
        if isinstance(price, TieredPrices)
    ]
    thresholds = sorted({tier.start for price in tiered for tier in price.tiers})
    # All the days between two changes of price share one list.
    key = product, *(when.active(at) for when in constraints)
    return _price_lists.setdefault(key, _PriceList(product, at, thresholds))


def _token_prices(product: _Product, at: datetime, input_tokens: int) -> TokenPrices | None:
    """The price of each kind of token, from what calls with that much input would cost."""
    tokens = max(input_tokens, 1)
    # All the input is uncached, read, written, or written for an hour. The last adds output.
    usages = (
        Usage(tokens, 0, 0, 0),
        Usage(tokens, 0, tokens, 0),
        Usage(tokens, 0, 0, tokens),
        Usage(tokens, 0, 0, tokens, tokens),
        Usage(tokens, _MILLION, 0, 0),
    )
    costs_usd = []
    for usage in usages:
        if (cost_usd := product.usd(usage, at)) is None:
            return None
        costs_usd.append(cost_usd)
    *of_input, with_output = costs_usd
    per_token = [*(usd / tokens for usd in of_input), (with_output - of_input[0]) / _MILLION]
    return TokenPrices(*(round(usd, 15) for usd in per_token))
