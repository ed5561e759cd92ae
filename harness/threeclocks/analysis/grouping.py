"""Trials gathered into groups, and what a group spent."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from threeclocks.spans.cost import known_cost
from threeclocks.store.queries.records import TrialRecord

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> defaultdict[Key, list[Item]]:
    """The items for each value of `key`. A value that no item has gives an empty list."""
    groups: defaultdict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def total_cost(trials: Sequence[TrialRecord]) -> tuple[float | None, int]:
    """The known cost of the trials in USD, and how many of their calls had no price."""
    unpriced_calls = sum(trial.unpriced_calls for trial in trials)
    priced_usd = math.fsum(trial.cost_usd or 0.0 for trial in trials)
    return known_cost(priced_usd, unpriced_calls), unpriced_calls
