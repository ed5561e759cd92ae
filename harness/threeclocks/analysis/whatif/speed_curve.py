"""Task time against the speed of generation, for a chart."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from threeclocks.analysis.whatif.change import Change
from threeclocks.analysis.whatif.predict import in_order
from threeclocks.analysis.whatif.results import SpeedCurve, SpeedPoint
from threeclocks.analysis.whatif.tree import WhatIfTree
from threeclocks.spans.names import Phase
from threeclocks.store.queries.records import RunRecord
from threeclocks.store.queries.run.counted import Group
from threeclocks.store.queries.trees import StoredTrial

Pace = float | tuple[float, float | None]  # tokens/s, alone or with a first token's time

_NO_DECODING = Change(faster={Phase.THINKING: math.inf, Phase.GENERATION: math.inf})
_NO_MODEL = Change(faster={**_NO_DECODING.faster, Phase.WAIT: math.inf})


class _TrialTimes(NamedTuple):
    """One trial's seconds under one change. They differ only where waits include decoding."""

    likely_s: float
    low_s: float
    high_s: float


@dataclass
class _CurveSums:
    """What has been gathered from one arm's trials."""

    times: list[list[_TrialTimes]] = field(default_factory=list)  # for each trial and change
    measured_s: list[float] = field(default_factory=list)
    without_model_s: list[float] = field(default_factory=list)
    tokens: float = 0
    decoding_s: float = 0
    without_usage: int = 0

    def add(self, tree: WhatIfTree, changes: Sequence[Change]) -> None:
        has_range = any(call.holds_decoding for call in tree.calls)
        self.times.append([_times(tree, change, has_range) for change in changes])
        self.measured_s.append(tree.task_s)
        self.without_model_s.append(tree.task_s_under(_NO_MODEL))
        for call in tree.calls:
            if call.output_tokens is None:
                self.without_usage += 1
            elif call.output_tokens and call.tokens_per_s:
                self.tokens += call.output_tokens
                self.decoding_s += call.output_tokens / call.tokens_per_s


def speed_curves(
    run: RunRecord, trials: Iterable[StoredTrial], paces: Sequence[Pace]
) -> list[SpeedCurve]:
    """For each arm, one point for each of `paces`, as `whatif` gives it, and the floor."""
    changes = [*map(_change_to, paces), _NO_DECODING]
    sums: defaultdict[Group, _CurveSums] = defaultdict(_CurveSums)
    for trial in trials:
        group = trial.record.arm, trial.record.concurrency
        sums[group].add(WhatIfTree(trial.root, trial.spans, trial.record.task_s), changes)
    return [_curve(group, sums[group], changes) for group in in_order(run, sums)]


def _change_to(pace: Pace) -> Change:
    if isinstance(pace, tuple):
        tokens_per_s, ttft_s = pace
        return Change(tokens_per_s=tokens_per_s, ttft_s=ttft_s)
    return Change(tokens_per_s=pace)


def _times(tree: WhatIfTree, change: Change, has_range: bool) -> _TrialTimes:
    likely_s = tree.task_s_under(change)
    if not has_range:
        return _TrialTimes(likely_s, likely_s, likely_s)
    guesses_s = (likely_s, tree.task_s_under(change, "low"), tree.task_s_under(change, "high"))
    return _TrialTimes(likely_s, min(guesses_s), max(guesses_s))


def _curve(group: Group, sums: _CurveSums, changes: list[Change]) -> SpeedCurve:
    arm, concurrency = group
    *points, floor = (
        _point(change, [of_trial[index] for of_trial in sums.times])
        for index, change in enumerate(changes)
    )
    return SpeedCurve(
        arm=arm,
        concurrency=concurrency,
        measured_task_s=fmean(sums.measured_s),
        measured_tokens_per_s=sums.tokens / sums.decoding_s if sums.decoding_s else None,
        points=tuple(points),
        floor=floor,
        without_model_s=fmean(sums.without_model_s),
        calls_without_usage=sums.without_usage,
    )


def _point(change: Change, trials: Sequence[_TrialTimes]) -> SpeedPoint:
    low_s = fmean(times.low_s for times in trials)
    high_s = fmean(times.high_s for times in trials)
    has_range = high_s - low_s > 1e-9
    return SpeedPoint(
        tokens_per_s=change.tokens_per_s,
        ttft_s=change.ttft_s,
        task_s=fmean(times.likely_s for times in trials),
        low_s=low_s if has_range else None,
        high_s=high_s if has_range else None,
    )
