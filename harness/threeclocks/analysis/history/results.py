"""What `threeclocks history` shows. The names of the fields are the JSON's, and are public."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from threeclocks.analysis.compare.shift import Shift
from threeclocks.analysis.results import Distribution, Estimate, Result


@dataclass(frozen=True, slots=True)
class SettingChange(Result):
    """Something that differs from the run before. None is a setting that was not given."""

    key: str
    before: str | None
    after: str | None
    is_own: bool  # the user chose it, unlike the host, or the model that the provider served


@dataclass(frozen=True, slots=True)
class HistoryPoint(Result):
    """The arm in one run, on the shared tasks alone."""

    run: str
    started_at: str  # of its first trial
    status: str
    simulated: bool
    trials: int
    accepted: int
    accepted_rate: Estimate
    time_per_accepted_s: Estimate
    cost_per_accepted_usd: Estimate
    unpriced_calls: int
    untimed_trials: int
    first_output_s: Distribution  # clock 1, for a call
    generation_s: Distribution  # clock 2, for a call
    task_s: Distribution  # clock 3, of the accepted trials
    changes: tuple[SettingChange, ...]
    shift: Shift | None  # from the run before
    mark: Literal["drifted", "changed"] | None  # a figure moved by itself, or with the settings


@dataclass(frozen=True, slots=True)
class History(Result):
    """An arm over its runs, the oldest first."""

    arm: str
    simulated: bool
    answer: tuple[str, ...]
    tasks: tuple[str, ...]  # that all the runs share, in the same version
    runs: tuple[HistoryPoint, ...]
    overall: Shift | None  # from the first run to the last
    left_out_runs: tuple[str, ...]  # that share too few tasks with the rest
    left_out_tasks: Mapping[str, str]  # for each, why
    warnings: tuple[str, ...]
