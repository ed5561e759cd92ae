"""What tokens cost, and what a total means when some of its calls have no price."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Count = TypeVar("Count", float, "NDArray[np.float64]")


def known_cost(priced_usd: float, unpriced_calls: int) -> float | None:
    """The cost to show: exact, a lower bound if any call is unpriced, or None for unknown.

    A lower bound of 0 says nothing, so it is unknown. The views `trials` and `runs` state the same
    rule in SQL, and tests/store/test_rules.py holds the two together.
    """
    if unpriced_calls and not priced_usd:
        return None
    return priced_usd


@dataclass(frozen=True, slots=True)
class TokenPrices:
    """What one token of each kind costs, in USD."""

    input: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    output: float

    def usd(
        self,
        input_tokens: Count,
        read_tokens: Count,
        written_tokens: Count,
        written_for_an_hour: Count,
        output_tokens: Count,
    ) -> Count:
        """The cost of a call, or of each in arrays. Its input includes the cache's tokens."""
        return (
            (input_tokens - read_tokens - written_tokens) * self.input
            + read_tokens * self.cache_read
            + (written_tokens - written_for_an_hour) * self.cache_write
            + written_for_an_hour * self.cache_write_1h
            + output_tokens * self.output
        )
