"""How much of the 5% chance of a false decision each look at a run's results may use.

Every look at a growing run is another chance to be fooled. So is every candidate, and every
extension. Each of them makes the intervals wider.
"""

import math
from functools import cache
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from threeclocks.analysis.stats.intervals import ALPHA
from threeclocks.spans.conditions import Conditions
from threeclocks.text import count

_GROWTH = 1.5  # of the repeats from one look to the next, once a run is past its first rounds
_GRID_POINTS = 201
_BISECTIONS = 25


def planned_looks(repeats: int) -> tuple[int, ...]:
    """The repeats after which `--until-decided` looks: 1, 2, 3, 4, 6, 9, 13 and so on."""
    looks = []
    look = 1
    while look < repeats:
        looks.append(look)
        look = max(look + 1, math.floor(look * _GROWTH))
    return (*looks, repeats)


def alpha_of(conditions: Conditions, candidates: int = 1) -> float:
    """The two-sided level of a run's intervals. Candidates share it by Bonferroni's rule."""
    return pocock_alpha(conditions.looks, total_alpha(conditions.extensions, candidates))


def total_alpha(extensions: int, candidates: int = 1) -> float:
    """What all the looks of one stage may use. The halves add up to less than twice ALPHA."""
    return math.ldexp(ALPHA, -extensions) / candidates


@cache
def pocock_alpha(looks: tuple[int, ...], total: float) -> float:
    """Pocock's level: the same at each look, and such that any look errs with chance `total`."""
    if len(looks) < 2:
        return total
    too_strict, too_loose = total / len(looks), total
    for _ in range(_BISECTIONS):
        middle = (too_strict + too_loose) / 2
        if _chance_of_crossing(looks, middle) > total:
            too_loose = middle
        else:
            too_strict = middle
    return too_strict


def allowance(conditions: Conditions, candidates: int = 1) -> str | None:
    """A sentence on why the intervals are wider than the usual 95%. None if they are not."""
    causes = []
    if len(conditions.looks) > 1:
        causes.append(f"{len(conditions.looks)} planned looks at the results")
    if conditions.extensions:
        causes.append(f"{count(conditions.extensions, 'extension')} of the run")
    if candidates > 1:
        causes.append(f"{candidates} candidates")
    if not causes:
        return None
    level = confidence_text(1 - alpha_of(conditions, candidates))
    *others, last = causes
    all_causes = f"{', '.join(others)} and {last}" if others else last
    sentence = f"The decision's intervals are {level}, to allow for {all_causes}."
    if conditions.extensions:
        sentence += (
            " Each extension gets half the chance of a false decision that the one before had, so "
            f"that chance stays under {2 * ALPHA:.0%} in all, and an earlier decision may be "
            "undecided again."
        )
    return sentence


def confidence_text(confidence: float) -> str:
    """A confidence level such as "95%", "98.4%" or "99.97%". It never reads 100%."""
    decimals = max(1, -math.floor(math.log10(100 * (1 - confidence))))
    return f"{100 * confidence:.{decimals}f}".removesuffix(".0") + "%"


def _chance_of_crossing(looks: tuple[int, ...], alpha: float) -> float:
    """The chance that a sum of standard normal rounds is significant at `alpha` at some look.

    It carries the density of the sums that have not crossed yet from each look to the next.
    """
    z = NormalDist().inv_cdf(1 - alpha / 2)
    points, masses = np.zeros(1), np.ones(1)
    # Simpson's rule, since the chance is a small difference from 1.
    weights = np.where(np.arange(_GRID_POINTS) % 2, 4.0, 2.0)
    weights[[0, -1]] = 1
    for before, look in pairwise((0, *looks)):
        grid, step = np.linspace(-z, z, _GRID_POINTS, retstep=True)
        grid, step = grid * math.sqrt(look), step * math.sqrt(look)
        variance = look - before
        moves = np.exp(-((grid[:, None] - points) ** 2) / (2 * variance))
        density = moves @ masses / math.sqrt(2 * math.pi * variance)
        points, masses = grid, density * weights * step / 3
    return 1 - float(masses.sum())
