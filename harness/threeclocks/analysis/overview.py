"""What every result says of its run: its status, its counts and its cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from threeclocks.analysis.results import SIMULATED, Result
from threeclocks.store.queries.records import RunRecord


@dataclass(frozen=True, slots=True)
class RunSummary(Result):
    """One run, as `threeclocks runs` lists it."""

    run: str
    kind: str  # experiment, rejudge, probe, replay, record, ingest or logs
    name: str | None
    started_at: str
    status: str  # running, complete or incomplete
    reason: str | None
    simulated: bool
    planned_trials: int | None
    trials: int
    accepted: int | None  # None: its trials have no verdicts
    cost_usd: float | None
    unpriced_calls: int
    warnings: tuple[str, ...]


def run_summary(run: RunRecord, *, live: bool, notes: Sequence[str] = ()) -> RunSummary:
    """A run's summary. `live` is whether it is still going, and `notes` join its warnings."""
    return RunSummary(
        run=run.run_id,
        kind=run.kind,
        name=run.name,
        started_at=f"{run.started_at.isoformat(timespec='seconds')}Z",
        status=run.status or ("running" if live else "incomplete"),
        reason=run.reason,
        simulated=run.simulated,
        planned_trials=run.planned_trials,
        trials=run.trials,
        accepted=run.accepted,
        cost_usd=run.cost_usd,
        unpriced_calls=run.unpriced_calls,
        warnings=(*about_simulation(run.simulated), *notes),
    )


def about_simulation(simulated: bool) -> Iterator[str]:
    """The warning that every result of a simulated model carries."""
    if simulated:
        yield f"This is a {SIMULATED}: its replies, speeds and prices say nothing of a real one."
