"""`threeclocks show` from Python. A trial may be named by the start of its id."""

from pathlib import Path

from threeclocks.analysis.trial.detail import trial_detail
from threeclocks.analysis.trial.results import TrialDetail
from threeclocks.places import DEFAULT_DB
from threeclocks.store.database import reading
from threeclocks.store.queries import lookup, records
from threeclocks.store.queries.unfinished import unfinished_trials


def get_trial(trial: str, *, db: Path | str = DEFAULT_DB) -> TrialDetail:
    """One trial's clocks, waterfall, transcript, diff and verdict."""
    with reading(Path(db)) as opened:
        data = records.trial_data(opened.connection, lookup.trial_id(opened.connection, trial))
        run_id, unfinished = data.run.run_id, None
        if data.record is None:
            trials = unfinished_trials(opened.connection, run_id, live=run_id in opened.live_runs)
            unfinished = next((trial for trial in trials if trial.trial_id == data.trial_id), None)
    return trial_detail(data, unfinished, notes=opened.warnings)
