"""How figures and arms' labels are written, wherever a person reads them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Protocol

from threeclocks.text import count

UNKNOWN = "unknown"

_MOST_DECIMALS = 12
# Tables, since the page of a large run writes a quarter of a million numbers.
_SMALLEST = [10**-decimals for decimals in range(_MOST_DECIMALS + 1)]
_FORMATS = [f",.{decimals}f" for decimals in range(_MOST_DECIMALS + 1)]
# The sizes that round up to the next power of ten, so that 9.996 is written as 10.0.
_ONE_DECIMAL_FEWER = [float(f"9.995e{exponent}") for exponent in range(2 - _MOST_DECIMALS, 2)]


class ArmAtLevel(Protocol):
    """Any result that is about one arm at one level of concurrency."""

    @property
    def arm(self) -> str: ...

    @property
    def concurrency(self) -> int: ...


def arm_label(arm: str, concurrency: int | None, levels: Iterable[int | None]) -> str:
    """An arm's name, with its concurrency if `levels` has several, as in a sweep: "fast ×4"."""
    if len(set(levels)) > 1:
        return f"{arm} ×{concurrency}"
    return arm


def arm_labels(arms: Sequence[ArmAtLevel]) -> list[str]:
    """The label of each of a run's arms."""
    levels = {arm.concurrency for arm in arms}
    return [arm_label(arm.arm, arm.concurrency, levels) for arm in arms]


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{number(value, 3)} s"


def at_least(value_s: float | None, untimed_trials: int) -> str:
    """What some trials took. If any of them had no time, it is a lower bound: "≥ 12.0 s"."""
    return f"≥ {seconds(value_s)}" if untimed_trials and value_s else seconds(value_s)


def duration(value_s: float | None) -> str:
    """A time that may be long, in the unit that suits it: "45.0 s", "12.5 min" or "3.4 h"."""
    if value_s is None:
        return UNKNOWN
    if value_s >= 3600:
        return f"{number(value_s / 3600, most_decimals=1)} h"
    if value_s >= 120:
        return f"{number(value_s / 60, most_decimals=1)} min"
    return f"{number(value_s, most_decimals=1)} s"


def usd(value: float | None) -> str:
    """An amount of money. For what calls have cost, use `cost`."""
    if value is None:
        return UNKNOWN
    digits = f"{value:,.2f}" if 1 <= value < 1000 else number(value, most_decimals=6)
    return f"${digits}"


def cost(value_usd: float | None, unpriced_calls: int, *, unknown: str = UNKNOWN) -> str:
    """What some calls cost. If any of them had no price, it is a lower bound: "≥ $1.20"."""
    if value_usd is None:
        return unknown
    if unpriced_calls:
        return f"≥ {usd(value_usd)}"
    return usd(value_usd)


def unpriced(calls: int) -> str:
    """A clause on calls of unknown cost. One that was cut off may have part of its price."""
    return f"{count(calls, 'call')} had no price or only a partial one"


def percent(share: float | None) -> str:
    """A share as a percentage. Only 0 is written as 0%, and only 1 as 100%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "<1%"
    if 0 < share < 0.0095:
        return f"{share:.1%}"
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{share:,.0%}"


def number(value: float | None, most_decimals: int = 2) -> str:
    """A number to three significant figures. Only zero is written as 0."""
    if value is None:
        return UNKNOWN
    if value == 0:
        return "0"
    size, smallest = abs(value), _SMALLEST[most_decimals]
    if size < smallest / 2:
        return f"<{smallest:.{most_decimals}f}"
    decimals = _MOST_DECIMALS - bisect_right(_ONE_DECIMAL_FEWER, size)
    return format(value, _FORMATS[decimals if decimals < most_decimals else most_decimals])
