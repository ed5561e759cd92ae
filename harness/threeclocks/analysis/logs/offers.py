"""What providers charge and promise, as far as the levers need to know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from threeclocks.spans.cost import TokenPrices


@dataclass(frozen=True, slots=True)
class OtherProvider:
    """A model that has both a profile of its speed and a list price."""

    model: str  # PROVIDER/MODEL
    tokens_per_s: float
    ttft_s: float
    context_tokens: int
    prices: TokenPrices
    source: str  # of the profile


class Market(Protocol):
    """Today's list prices, which the side that reports may not look up itself."""

    def prices(
        self, provider: str, model: str | None, input_tokens: int, *, fast: bool = False
    ) -> TokenPrices | None: ...

    def other_providers(self) -> Sequence[OtherProvider]: ...
