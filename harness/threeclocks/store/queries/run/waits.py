"""What the calls of each arm waited for, in aggregate."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from threeclocks.store.queries.run.counted import Group, fetch_with_groups


@dataclass(frozen=True, slots=True)
class WaitSums:
    """Sums over the main agent's successful calls, in the trials that count."""

    input_tokens: int | None = None  # of the calls whose server counts cache reads
    cache_read_tokens: int | None = None
    # Sums over the calls whose server gives its own timings.
    timed_calls: int = 0
    wait_s: float | None = None
    queue_s: float | None = None
    prefill_s: float | None = None
    decoding_s: float | None = None
    # The least-squares line of first-token time against uncached input tokens.
    fitted_calls: int = 0
    intercept_s: float | None = None
    slope_s: float | None = None
    slope_error_s: float | None = None
    # Of all calls, whichever agent made them.
    throttled_calls: int = 0
    throttled_s: float = 0


_CACHE = """
SELECT arm_name, level, sum(input_tokens) AS input_tokens,
    sum(cache_read_tokens) AS cache_read_tokens
FROM main_calls WHERE cache_read_tokens IS NOT NULL GROUP BY ALL
"""
# A server's decoding time is in the wait as far as it exceeds the rest of the call.
_SERVER_TIMINGS = """
SELECT arm_name, level, count(*) AS timed_calls,
    sum(coalesce(connect_s, 0) + ttft_s) AS wait_s,
    if(count(server_queue_s) = count(*), sum(server_queue_s), NULL) AS queue_s,
    sum(server_prefill_s) AS prefill_s,
    sum(if(wait_holds_decoding, greatest(
        server_decode_s - (seconds - coalesce(connect_s, 0) - ttft_s), 0), 0)) AS decoding_s
FROM main_calls
WHERE server_prefill_s IS NOT NULL AND ttft_s IS NOT NULL
    AND (NOT wait_holds_decoding OR server_decode_s IS NOT NULL)
GROUP BY arm_name, level
"""
# Ordinary least squares, y = a + b * x, with the HC3 standard error of the slope. HC3 divides each
# residual by 1 minus its leverage, so it holds where long prompts vary more and set the slope.
_LINE_WITH_HC3_ERROR = """
, points AS (
    SELECT arm_name, level, (input_tokens - coalesce(cache_read_tokens, 0))::DOUBLE AS x,
        ttft_s AS y
    FROM main_calls
    WHERE input_tokens IS NOT NULL AND ttft_s IS NOT NULL AND NOT wait_holds_decoding
), lines AS (
    SELECT arm_name, level, count(*) AS n, avg(x) AS mean_x, regr_sxx(y, x) AS sxx,
        regr_intercept(y, x) AS a, regr_slope(y, x) AS b
    FROM points GROUP BY ALL HAVING max(x) > min(x)
)
SELECT arm_name, level, n AS fitted_calls, a AS intercept_s, b AS slope_s,
    sqrt(sum(pow((x - mean_x) * (y - a - b * x)
        / greatest(1 - 1 / n - pow(x - mean_x, 2) / sxx, 1e-6), 2))) / sxx AS slope_error_s
FROM points JOIN lines USING (arm_name, level) GROUP BY arm_name, level, n, a, b, sxx
"""
_THROTTLING = """
SELECT arm_name, level, count(*) FILTER (operation = 'chat') AS throttled_calls,
    sum(end_ns - start_ns) / 1e9 AS throttled_s
FROM counted_spans
WHERE error_type = 'throttled' OR (operation = 'backoff' AND reason = 'throttled')
GROUP BY arm_name, level
"""


def wait_sums(connection: DuckDBPyConnection, run_id: str) -> dict[Group, WaitSums]:
    """The sums for each arm and level of concurrency. A column fills the field of its name."""
    values: defaultdict[Group, dict[str, Any]] = defaultdict(dict)
    for sql in (_CACHE, _SERVER_TIMINGS, _LINE_WITH_HC3_ERROR, _THROTTLING):
        for group, row in fetch_with_groups(connection, sql, run_id):
            values[group].update({column: _rounded(value) for column, value in row.items()})
    return {group: WaitSums(**fields) for group, fields in values.items()}


def _rounded(value: object) -> object:
    """A float to ten digits, since the last digits of a sum depend on the order of the rows."""
    return float(f"{value:.10g}") if isinstance(value, float) else value
