"""What a rejudged run's trials say of the ones that they were copied from."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.store.queries.rows import fetch_records


@dataclass(frozen=True, slots=True)
class CopiedTrial:
    """A trial that `rejudge` took over from another run."""

    trial_id: str
    copy_of: str  # the trial in which the work was really done
    original_run: str | None  # that trial's run; None if it has been deleted
    earlier_outcome: str
    earlier_attempts: int
    not_rejudged: str | None  # why it could not be judged again
    lacks_attempt: bool  # now rejected, it would have had another attempt


_COPIES = f"""
WITH copies AS (
    SELECT trial_id,
        attributes ->> '$."{names.COPY_OF}"' AS copy_of,
        attributes ->> '$."{names.EARLIER_OUTCOME}"' AS earlier_outcome,
        try_cast(attributes ->> '$."{names.EARLIER_ATTEMPTS}"' AS INTEGER) AS earlier_attempts,
        attributes ->> '$."{names.NOT_REJUDGED}"' AS not_rejudged,
        json_exists(attributes, '$."{names.LACKS_ATTEMPT}"') AS lacks_attempt
    FROM _store.spans WHERE run_id = ? AND operation = 'trial' AND copied
)
SELECT copies.*, clocks.run_id AS original_run
FROM copies LEFT JOIN _store.clocks clocks ON clocks.trial_id = copy_of
"""


def copied_trials(connection: DuckDBPyConnection, run_id: str) -> dict[str, CopiedTrial]:
    """The run's copied trials, by their ids."""
    copies = fetch_records(connection, CopiedTrial, _COPIES, [run_id])
    return {copy.trial_id: copy for copy in copies}
