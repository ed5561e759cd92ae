"""What `wait` is made of, how it grows with the prompt, and what throttling cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.analysis.results import Estimate, Result
from threeclocks.analysis.stats import intervals
from threeclocks.store.queries.records import TrialRecord
from threeclocks.store.queries.run.waits import WaitSums

ENOUGH_CALLS = 10  # to fit a line


@dataclass(frozen=True, slots=True)
class WaitSplit(Result):
    """The parts of a wait, as means over the calls whose server gave its own timings."""

    calls: int
    wait_s: float
    network_s: float | None  # the rest: it holds the queue where that is unknown
    queue_s: float | None
    prefill_s: float
    decoding_s: float  # of output that the server hid or held back


@dataclass(frozen=True, slots=True)
class Waits(Result):
    """What the main agent's successful calls waited for.

    Throttling is of all calls, as means for a trial.
    """

    cache_hit_share: float | None
    split: WaitSplit | None
    base_s: float | None  # the first token's time with no uncached input
    per_1k_uncached_s: Estimate
    throttled_calls: int
    mean_throttled_s: float | None
    mean_held_s: float | None


def waits(sums: WaitSums, trials: Sequence[TrialRecord], alpha: float = intervals.ALPHA) -> Waits:
    cache_hit_share = None
    if sums.cache_read_tokens is not None and sums.input_tokens:
        cache_hit_share = sums.cache_read_tokens / sums.input_tokens
    fitted = sums.fitted_calls >= ENOUGH_CALLS
    held_s = math.fsum(trial.held_s - trial.person_s for trial in trials)
    return Waits(
        cache_hit_share=cache_hit_share,
        split=_split(sums),
        base_s=sums.intercept_s if fitted else None,
        per_1k_uncached_s=_growth(sums, alpha) if fitted else Estimate(),
        throttled_calls=sums.throttled_calls,
        mean_throttled_s=sums.throttled_s / len(trials) if trials else None,
        mean_held_s=held_s / len(trials) if trials else None,
    )


def _split(sums: WaitSums) -> WaitSplit | None:
    if sums.wait_s is None or sums.prefill_s is None:
        return None
    calls, decoding_s = sums.timed_calls, sums.decoding_s or 0.0
    rest_s = sums.wait_s - (sums.queue_s or 0) - sums.prefill_s - decoding_s
    return WaitSplit(
        calls=calls,
        wait_s=sums.wait_s / calls,
        # A server that claims more than the whole wait leaves nothing to say of the network.
        network_s=rest_s / calls if rest_s >= 0 else None,
        queue_s=None if sums.queue_s is None else sums.queue_s / calls,
        prefill_s=sums.prefill_s / calls,
        decoding_s=decoding_s / calls,
    )


def _growth(sums: WaitSums, alpha: float) -> Estimate:
    """The seconds that 1,000 more uncached tokens add to the wait, with an HC3 interval."""
    if sums.slope_s is None or sums.slope_error_s is None:
        return Estimate()
    return intervals.slope_interval(
        1000 * sums.slope_s, 1000 * sums.slope_error_s, sums.fitted_calls, alpha
    )
