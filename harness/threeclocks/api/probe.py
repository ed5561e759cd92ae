"""Timing endpoints alone, from Python."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from threeclocks import disk
from threeclocks.analysis import units
from threeclocks.analysis.probe.results import ProbeReport
from threeclocks.api import blocking
from threeclocks.api.journaling import RunJournal, announce_stop
from threeclocks.api.progress import Progress
from threeclocks.api.report import get_probe
from threeclocks.models.keys import Credentials, Secrets
from threeclocks.places import DEFAULT_DB
from threeclocks.report.views.plans import probe_extent
from threeclocks.results.plans import ProbePlan
from threeclocks.runner.endpoints import open_endpoints
from threeclocks.runner.probe.plan import Arms, plan
from threeclocks.runner.probe.run import Batch, Probe
from threeclocks.runner.run_writer import new_run_id
from threeclocks.runner.state import RunState
from threeclocks.spec.experiment import Limits
from threeclocks.text import count


def plan_probe(
    experiment: Arms,
    *,
    input: str | Iterable[str] = "10k",
    concurrency: int | str | Iterable[int] = (1, 10),
    samples: int = 3,
    output_tokens: int | None = None,
) -> ProbePlan:
    """What `run_probe` would send, and what that may cost. It needs no key, and calls nothing."""
    return plan(experiment, input, concurrency, samples, output_tokens)[0]


@disk.explained()
def run_probe(
    experiment: Arms,
    *,
    input: str | Iterable[str] = "10k",
    concurrency: int | str | Iterable[int] = (1, 10),
    samples: int = 3,
    output_tokens: int | None = None,
    db: Path | str = DEFAULT_DB,
    progress: bool = False,
) -> ProbeReport:
    """Times the arms of an experiment file, or of a dict such as {"arms": {"a": {"model": …}}}.

    Each stream makes `samples` calls. The `status` is "incomplete" if the probe had to stop.
    """
    planned, targets = plan(experiment, input, concurrency, samples, output_tokens)
    db, run_id, secrets = Path(db), new_run_id(), Secrets()
    models = [target.model for target in targets]
    for model in models:
        Credentials(model, secrets)  # raises if the key is missing
    journal = RunJournal(db, run_id)
    display = Progress(progress)
    state = RunState(planned.calls, budget_usd=None)

    async def execute() -> None:
        for line in (f"Probe {run_id}: {probe_extent(planned)}", *planned.warnings):
            display.notify(line)
        async with open_endpoints(models, (), secrets, Limits().stall_seconds) as endpoints:
            with journal.open() as log:
                probe = Probe(run_id, planned, state, secrets, log, display.notify)
                await probe.execute(targets, endpoints, lambda batch: display.notify(_line(batch)))

    with journal, closing(display):
        blocking.run(execute())
    if stop := state.stop:
        announce_stop(replace(stop, detail=secrets.scrub(stop.detail)), display.notify)
    return get_probe(run_id, db=db)


def _line(batch: Batch) -> str:
    """The progress line of a batch that has ended."""
    line = (
        f"{batch.target.arm}, {batch.target.workload.name} input, "
        f"{count(batch.concurrency, 'stream')}: {count(batch.calls, 'call')} in "
        f"{units.seconds(batch.seconds)}"
    )
    if batch.failures:
        line += f", {batch.failures:,} failed"
    return line
