"""What only a chart needs: figures along an axis."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.store.queries.probes import ProbeCall
from threeclocks.store.queries.records import TrialRecord

_MOST_STEPS = 500
_SPEEDS = (1, 2, 3, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1000, 2000, 5000, 10_000)
_PARTS_OF_A_REPLY = 10


def accepted_by(trials: Sequence[TrialRecord]) -> list[tuple[float, float]]:
    """The steps of a curve: seconds, and the share of the counted trials accepted by then.

    Of a large run some steps are skipped. Those that remain are exact, and the last is among them.
    """
    counted = [trial for trial in trials if trial.counts]
    times = sorted(trial.task_s for trial in counted if trial.accepted and not trial.untimed)
    steps = list({at_s: number / len(counted) for number, at_s in enumerate(times, 1)}.items())
    stride = max(math.ceil(len(steps) / _MOST_STEPS), 1)
    from_the_last = steps[::-stride]
    return from_the_last[::-1]


def speeds_around(arms: Iterable[ArmSummary]) -> list[float]:
    """Round tokens/s, from about a quarter of the slowest arm's to past any provider's."""
    measured = [arm.output_tokens_per_s.p50 for arm in arms if arm.output_tokens_per_s.p50]
    slowest, fastest = min(measured, default=50), max(measured, default=50)
    round_quarter = max((speed for speed in _SPEEDS if speed <= slowest / 4), default=_SPEEDS[0])
    lowest, highest = min(round_quarter, 100), max(5000, 2 * fastest)
    return [speed for speed in _SPEEDS if lowest <= speed <= highest]


def speed_over_reply(calls: Iterable[ProbeCall]) -> list[tuple[float, float]]:
    """For each tenth of the streamed tokens: its middle, as a share, and the median speed."""
    speeds = []
    for call in calls:
        if not call.output_tokens_per_s or len(call.curve or ()) < 2:
            continue
        times, tokens = np.array(call.curve).T
        edges = np.linspace(tokens[0], tokens[-1], _PARTS_OF_A_REPLY + 1)
        took_s = np.diff(np.interp(edges, tokens, times))
        if (took_s > 0).all():
            speeds.append(np.diff(edges) / took_s)
    if not speeds:
        return []
    medians = enumerate(np.median(speeds, axis=0))
    return [((part + 0.5) / _PARTS_OF_A_REPLY, float(speed)) for part, speed in medians]
