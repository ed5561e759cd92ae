"""`threeclocks runs` from Python. A run may be named by the start of its id."""

from pathlib import Path

from threeclocks.analysis.overview import RunSummary, run_summary
from threeclocks.places import DEFAULT_DB
from threeclocks.results.display import ResultList
from threeclocks.store import deleting
from threeclocks.store.database import reading
from threeclocks.store.queries import records


def list_runs(*, db: Path | str = DEFAULT_DB) -> list[RunSummary]:
    """Every run in the database, the newest first."""
    with reading(Path(db)) as opened:
        runs = records.runs(opened.connection)
    return ResultList(
        run_summary(run, live=run.run_id in opened.live_runs, notes=opened.warnings) for run in runs
    )


def delete_run(run: str, *, db: Path | str = DEFAULT_DB) -> str:
    """Removes a run that is not live, leaving none of its bytes. Returns its whole id."""
    return deleting.delete_run(Path(db), run)
