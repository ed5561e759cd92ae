"""List prices for calls that others made. They are looked up once a day, and not once a call."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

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


def list_price(call: Span) -> float | None:
    """A call's cost at the list prices of its time. None if its tokens or model are unknown."""
    known = call.attributes.get
    input_tokens, output_tokens = known(names.INPUT_TOKENS), known(names.OUTPUT_TOKENS)
    provider = _provider(known(names.SERVER_ADDRESS), known(names.PROVIDER))
    model = known(names.RESPONSE_MODEL) or known(names.MODEL)
    if not (type(input_tokens) is int and type(output_tokens) is int and provider and model):
        return None
    read, written = int(known(names.CACHE_READ_TOKENS, 0)), int(known(names.CACHE_WRITE_TOKENS, 0))
    for_an_hour = int(known(names.CACHE_WRITE_1H_TOKENS, 0))
    if read + written > input_tokens:  # the counts contradict each other
        return None
    tier, speed = known(names.SERVICE_TIER), known(names.SPEED)
    asked = provider, str(model), str(tier) if tier else None, str(speed) if speed else None
    if (price_list := _price_list(*asked, call.start_ns // _DAY_NS)) is None:
        usage = Usage(input_tokens, output_tokens, read, written, for_an_hour)
        at = datetime.fromtimestamp(call.start_ns / 1e9, UTC)
        return prices.list_price_usd(*asked[:2], usage, *asked[2:], at)
    if (token_prices := price_list.at(input_tokens)) is None:
        return None
    return token_prices.usd(input_tokens, read, written, for_an_hour, output_tokens)


class ListPrices:
    """The `Market` of today."""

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
        return _token_prices(provider, model, tier, speed, datetime.now(UTC), max(input_tokens, 1))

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

    def __init__(
        self, asked: tuple[str, str, str | None, str | None], at: datetime, steps: list[int]
    ) -> None:
        self._asked, self._at, self._steps = asked, at, steps
        self._by_step: dict[int, TokenPrices | None] = {}

    def at(self, input_tokens: int) -> TokenPrices | None:
        # A step has a place of its own, since providers differ on which side it falls.
        step = 2 * bisect_left(self._steps, input_tokens) + (input_tokens in self._steps)
        if step not in self._by_step:
            self._by_step[step] = _token_prices(*self._asked, self._at, max(input_tokens, 1))
        return self._by_step[step]


_price_lists: dict[tuple[object, ...], _PriceList] = {}


@lru_cache(maxsize=4096)
def _price_list(
    provider: str, model: str, tier: str | None, speed: str | None, day: int
) -> _PriceList | None:
    """None if the cost is not simply tokens times a price that holds all day."""
    at, asked = datetime.fromtimestamp(day * 86_400, UTC), (provider, model, tier, speed)
    try:
        listed = calc_price(PricedUsage(), model, provider_id=provider).model
    except (LookupError, ValueError):
        return _PriceList(asked, at, [])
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
    steps = sorted({step.start for price in tiered for step in price.tiers})
    key = *asked, *(when.active(at) for when in constraints)  # the days between changes share one
    return _price_lists.setdefault(key, _PriceList(asked, at, steps))


def _token_prices(
    provider: str, model: str, tier: str | None, speed: str | None, at: datetime, tokens: int
) -> TokenPrices | None:
    """The price of each kind of token, from what calls with `tokens` of input would cost."""
    usages = (
        Usage(tokens, 0, 0, 0),
        Usage(tokens, 0, tokens, 0),
        Usage(tokens, 0, 0, tokens),
        Usage(tokens, 0, 0, tokens, tokens),
        Usage(tokens, _MILLION, 0, 0),
    )
    costs_usd = []
    for usage in usages:
        if (cost_usd := prices.list_price_usd(provider, model, usage, tier, speed, at)) is None:
            return None
        costs_usd.append(cost_usd)
    *of_input, with_output = costs_usd
    per_token = [*(usd / tokens for usd in of_input), (with_output - of_input[0]) / _MILLION]
    return TokenPrices(*(round(usd, 15) for usd in per_token))
