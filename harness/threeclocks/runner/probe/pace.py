"""How the tokens of one reply were spread over time, in a form small enough to keep."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from threeclocks.models.reply import Reply
from threeclocks.models.timing import arrivals, timing

CURVE_POINTS = 64
_GAP_STEP = 1.01  # gaps are kept to within half a percent

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Pace:
    """The pace of one reply."""

    curve: list[tuple[float, float]]  # seconds since the request, and tokens streamed by then
    gaps: list[tuple[float, int]]  # seconds between two tokens, and how often
    peak_tokens_per_s: float | None


def pace(reply: Reply, sent_ns: int) -> Pace:
    """The pace of `reply`. One with no output speed, such as a burst, has no gaps and no peak."""
    reads = arrivals(reply)
    if not reads:
        return Pace([], [], None)
    pieces = Counter(event.at_ns for event in reply.events if event.chars)
    tokens = _tokens(
        np.array([read.tokens for read in reads]),
        np.array([pieces[read.at_ns] for read in reads], dtype=float),
    )
    curve = _curve(np.array([read.at_ns - sent_ns for read in reads]) / 1e9, tokens.cumsum())
    if timing(reply, sent_ns).output_tokens_per_s is None:
        return Pace(curve, [], None)
    gaps_s = np.array([read.gap_ns or 0 for read in reads]) / 1e9
    timed = gaps_s > 0
    return Pace(curve, _gaps(gaps_s[timed], tokens[timed]), _peak(gaps_s[timed], tokens[timed]))


def _tokens(by_characters: Floats, pieces: Floats) -> Floats:
    """The tokens in each read: one for each streamed piece, and the rest shared by characters.

    By characters alone, a steady stream of long and short words would seem to surge and stall.
    """
    total = float(by_characters.sum())
    spare = total - float(pieces.sum())
    shares: Floats = pieces + by_characters * spare / total
    return shares if spare >= 0 else pieces * total / float(pieces.sum())


def _curve(at_s: Floats, so_far: Floats) -> list[tuple[float, float]]:
    """At most CURVE_POINTS of the reads, spread evenly over time."""
    moments = np.linspace(at_s[0], at_s[-1], CURVE_POINTS // 2)
    # The reads on both sides of each moment, so that a stall keeps its corners.
    after = np.minimum(np.searchsorted(at_s, moments), len(at_s) - 1)
    kept = np.unique([*np.maximum(after - 1, 0), *after])
    return [(round(float(at_s[i]), 5), round(float(so_far[i]), 1)) for i in kept]


def _gaps(gaps_s: Floats, tokens: Floats) -> list[tuple[float, int]]:
    """A histogram of gaps. A read of n tokens counts as n gaps, each an nth as long as its own."""
    steps = np.rint(np.log(gaps_s / tokens) / math.log(_GAP_STEP))
    distinct_steps, index = np.unique(steps, return_inverse=True)
    counts = np.diff(np.rint(np.bincount(index, tokens).cumsum()), prepend=0)
    return [
        (float(f"{_GAP_STEP**step:.4g}"), int(count))
        for step, count in zip(distinct_steps, counts, strict=True)
        if count
    ]


def _peak(gaps_s: Floats, tokens: Floats) -> float | None:
    """The most tokens in any one second.

    Each read's tokens are spread over the gap before it, so a backlog does not look like a surge.
    """
    at_s, so_far = np.append(0, gaps_s.cumsum()), np.append(0, tokens.cumsum())
    if at_s[-1] < 1:
        return None
    starts = np.clip(np.append(at_s, at_s - 1), 0, at_s[-1] - 1)
    return float(np.max(np.interp(starts + 1, at_s, so_far) - np.interp(starts, at_s, so_far)))
