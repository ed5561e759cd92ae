"""How figures and arms' labels are written, wherever a person reads them."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol

UNKNOWN = "unknown"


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
    return f"{number(value, most_decimals=3)} s"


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
    smallest = 10**-most_decimals
    if abs(value) < smallest / 2:
        return f"<{smallest:.{most_decimals}f}"
    # The magnitude is that of the rounded value, so that 9.996 is written as 10.0.
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    decimals = min(max(2 - magnitude, 0), most_decimals)
    return f"{value:,.{decimals}f}"
