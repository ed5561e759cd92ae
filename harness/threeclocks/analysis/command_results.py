"""What `doctor`, `ingest`, `export` and `--dry-run` hand back. The fields are their JSON's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from threeclocks.analysis.forecast.results import Forecast
from threeclocks.analysis.overview import RunSummary
from threeclocks.analysis.results import Result
from threeclocks.results.plans import Plan

Status = Literal["ok", "note", "failed"]


@dataclass(frozen=True, slots=True)
class SetupCheck(Result):
    """One line of `doctor`."""

    name: str
    status: Status
    detail: str


@dataclass(frozen=True, slots=True)
class Ingested(Result):
    """What `threeclocks ingest` added."""

    runs: tuple[RunSummary, ...]  # that hold what was read, now or from before
    trials: int  # that were added, or have grown
    spans: int  # that were new
    known_spans: int  # that the database had already
    counts: Mapping[str, int]  # behind each of the warnings
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Exported(Result):
    """What `threeclocks export` wrote or sent."""

    run: str
    spans: int
    to: tuple[str, ...]  # files, or a collector's URL
    content: bool  # whether prompts and outputs went too
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class ForecastPlan(Plan):
    """What `run --dry-run` shows."""

    forecast: Forecast
