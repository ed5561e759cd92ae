"""A run's calls of models, in aggregate: samples of their clocks, and counts of unusual ones."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.names import Ending
from threeclocks.store.queries.rows import fetch_records, field_names, known_values
from threeclocks.store.queries.run.counted import WITH_COUNTED, Group

# NumPy is imported where it is used, since `run` imports this module before its first request.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class CallSamples:
    """The known values of the main agent's successful calls, in the trials that count.

    Each field is a column of the view `calls`, and a new field is selected with no other change.
    """

    ttft_s: "NDArray[np.float64]"
    first_output_s: "NDArray[np.float64]"
    generation_s: "NDArray[np.float64]"
    output_tokens_per_s: "NDArray[np.float64]"

    @classmethod
    def empty(cls) -> "CallSamples":
        import numpy as np

        return cls(**{name: np.empty(0) for name in field_names(cls)})


@dataclass(frozen=True, slots=True)
class CallCounts:
    """Counts over all the calls in which an arm asked for one model and one model answered."""

    arm: str  # empty for the run's own checks of its endpoints
    model: str | None
    response_model: str | None
    calls: int
    in_trials: int
    failed: int
    bursts: int
    holding_decoding: int
    without_usage: int
    cut_at_cap: int
    refused: int
    unknown_ending: int
    unknown_error: int
    unknown_usage: int
    unfinished: int
    unknown_usage_keys: list[str]


_COUNTS = f"""
WITH alike AS (
    SELECT arm, model, response_model, ok, error_type, burst, wait_holds_decoding, ending,
        unknown_error, unknown_usage, output_tokens IS NULL AS lacks_usage,
        trial_id IS NOT NULL AS is_in_trial, count(*) AS n
    FROM calls WHERE run_id = $1 GROUP BY ALL
)
SELECT coalesce(arm, '') AS arm, model, response_model,
    sum(n) AS calls,
    sum(if(is_in_trial, n, 0)) AS in_trials,
    sum(if(NOT ok AND coalesce(error_type, '') NOT IN {names.NO_FAILURE}, n, 0)) AS failed,
    sum(if(ok AND burst, n, 0)) AS bursts,
    sum(if(ok AND wait_holds_decoding, n, 0)) AS holding_decoding,
    sum(if(ok AND lacks_usage, n, 0)) AS without_usage,
    sum(if(ending = '{Ending.OUTPUT_CAP}', n, 0)) AS cut_at_cap,
    sum(if(ending = '{Ending.REFUSED}', n, 0)) AS refused,
    sum(if(ending = '{Ending.UNKNOWN}', n, 0)) AS unknown_ending,
    sum(if(unknown_error, n, 0)) AS unknown_error,
    sum(if(unknown_usage IS NOT NULL, n, 0)) AS unknown_usage,
    sum(if(error_type = '{names.UNFINISHED}', n, 0)) AS unfinished,
    coalesce(flatten(list(DISTINCT unknown_usage) FILTER (unknown_usage IS NOT NULL)), [])
        AS unknown_usage_keys
FROM alike GROUP BY ALL ORDER BY ALL
"""


def call_counts(connection: DuckDBPyConnection, run_id: str) -> list[CallCounts]:
    return fetch_records(connection, CallCounts, _COUNTS, [run_id])


def call_samples(connection: DuckDBPyConnection, run_id: str) -> dict[Group, CallSamples]:
    """The samples of each arm that has any. They stay in arrays, since there may be millions."""
    import numpy as np

    figures = field_names(CallSamples)
    lists = ", ".join(f"{known_values(figure)} AS {figure}" for figure in figures)
    columns = connection.execute(
        f"{WITH_COUNTED} SELECT arm_name, level, {lists} FROM main_calls GROUP BY arm_name, level",
        [run_id],
    ).fetchnumpy()
    samples = {}
    for row, arm in enumerate(columns["arm_name"]):
        arrays = {figure: np.asarray(columns[figure][row], float) for figure in figures}
        samples[str(arm), int(columns["level"][row])] = CallSamples(**arrays)
    return samples
