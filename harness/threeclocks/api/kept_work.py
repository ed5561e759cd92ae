"""Reading back the trials whose work waits for the judge, when their run goes on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from threeclocks.results.progress import KeptWork
from threeclocks.runner.rejudge.recorded import RecordedTrial
from threeclocks.store.database import reading
from threeclocks.store.queries import records, trees


def recorded_trials(db: Path, run_id: str, kept: Sequence[KeptWork]) -> Iterator[RecordedTrial]:
    """The kept trials, read one at a time so that the database is closed while the judge works."""
    for work in kept:
        with reading(db) as opened:
            ended = records.trials(opened.connection, run_id, work.trial_id)
            [trial] = trees.with_spans(opened.connection, run_id, ended, content="all")
        yield RecordedTrial(trial.root, trial.spans)
