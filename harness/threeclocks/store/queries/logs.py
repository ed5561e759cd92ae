"""What the report of agents' logs reads, beyond what every report does."""

from dataclasses import dataclass, fields
from datetime import date

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from threeclocks.spans import names
from threeclocks.store.queries.rows import fetch_records
from threeclocks.store.queries.run.arm_sums import CommandRow


@dataclass(frozen=True, slots=True)
class WeekTime:
    """Seconds on the critical path, for one arm, project, week and account."""

    arm: str
    task: str
    week: date  # its Monday
    agent: str | None
    phase: str
    kind: str | None
    seconds: float


@dataclass(frozen=True, slots=True)
class CallColumns:
    """The calls of one model in one arm, as an array for each figure. What is unknown is NaN."""

    arm: str
    is_main: bool
    provider: str
    model: str | None
    speed: str | None
    service_tier: str | None
    seconds: NDArray[np.float64]
    estimated_wait_s: NDArray[np.float64]
    input_tokens: NDArray[np.float64]
    cache_read_tokens: NDArray[np.float64]
    cache_write_tokens: NDArray[np.float64]
    cache_write_1h_tokens: NDArray[np.float64]
    output_tokens: NDArray[np.float64]
    is_lower_bound: NDArray[np.float64]  # 1 or 0, as is the next
    is_in_a_search: NDArray[np.float64]  # one of three or more in a row that only search and read
    cost_usd: NDArray[np.float64]
    idle_before_s: NDArray[np.float64]  # since the conversation's previous call
    previous_input_tokens: NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class LogsData:
    days: dict[str, date]  # on which each trial began, in UTC
    time: list[WeekTime]
    commands: list[CommandRow]  # the slowest first
    calls: list[CallColumns]


_REQUESTS = f"""
WITH requests AS (
    SELECT trial_id, task, make_timestamp(start_ns // 1000)::DATE AS day,
        attributes ->> '$."{names.LOG_THREAD}"' AS thread_id
    FROM _store.spans WHERE run_id = $1 AND operation = 'trial'
)"""
_TIME = f"""{_REQUESTS}
SELECT arm, task, date_trunc('week', day)::DATE AS week, agent, phase, kind,
    sum(duration_ns) / 1e9 AS seconds
FROM _store.ledger JOIN requests USING (trial_id) WHERE run_id = $1 GROUP BY ALL ORDER BY ALL
"""
_COMMANDS = f"""
SELECT coalesce(command, tool) AS command, kind, count(*) AS calls,
    sum(end_ns - start_ns) / 1e9 AS seconds
FROM _store.spans
WHERE run_id = $1 AND operation = 'execute_tool' AND agent = '{names.MAIN_AGENT}'
    AND (command IS NOT NULL OR kind <> 'agent')
GROUP BY ALL ORDER BY seconds DESC, command
"""
_LABELS = ("arm", "is_main", "provider", "model", "speed", "service_tier")
_FIGURES = [field.name for field in fields(CallColumns) if field.name not in _LABELS]
_CALLS = f"""{_REQUESTS}, own AS (
    SELECT *, agent = '{names.MAIN_AGENT}' AS is_main,
        coalesce(kind IN ('search', 'read'), false) AS looks,
        json_extract_string(attributes, [
            '$."{names.PROVIDER}"', '$."{names.SPEED}"', '$."{names.SERVICE_TIER}"',
            '$."{names.ESTIMATED_WAIT_S}"', '$."{names.CACHE_WRITE_1H_TOKENS}"']) AS more
    FROM _store.spans JOIN requests USING (trial_id) WHERE run_id = $1 AND operation = 'chat'
), figures AS (
    SELECT arm, is_main, more[1] AS provider, model, more[2] AS speed, more[3] AS service_tier,
        (end_ns - start_ns) / 1e9 AS seconds, more[4] AS estimated_wait_s, input_tokens,
        coalesce(cache_read_tokens, 0) AS cache_read_tokens,
        coalesce(cache_write_tokens, 0) AS cache_write_tokens,
        coalesce(more[5], '0') AS cache_write_1h_tokens, output_tokens,
        coalesce(cost_is_partial, false) AS is_lower_bound, cost_usd,
        looks AND (
            (lag(looks, 2) OVER turns AND lag(looks) OVER turns)
            OR (lag(looks) OVER turns AND lead(looks) OVER turns)
            OR (lead(looks) OVER turns AND lead(looks, 2) OVER turns)) AS is_in_a_search,
        (start_ns - lag(end_ns) OVER turns) / 1e9 AS idle_before_s,
        if(lag(model) OVER turns = model, lag(input_tokens) OVER turns, NULL)
            AS previous_input_tokens
    FROM own WINDOW turns AS (PARTITION BY thread_id, is_main ORDER BY start_ns)
)
SELECT {", ".join(_LABELS)},
    {", ".join(f"list(coalesce({name}::DOUBLE, 'nan')) AS {name}" for name in _FIGURES)}
FROM figures GROUP BY ALL ORDER BY {", ".join(_LABELS)}
"""


def logs_data(connection: DuckDBPyConnection, run_id: str) -> LogsData:
    days = connection.execute(f"{_REQUESTS} SELECT trial_id, day FROM requests", [run_id])
    return LogsData(
        days=dict(days.fetchall()),
        time=fetch_records(connection, WeekTime, _TIME, [run_id]),
        commands=fetch_records(connection, CommandRow, _COMMANDS, [run_id]),
        calls=_call_columns(connection, run_id),
    )


def _call_columns(connection: DuckDBPyConnection, run_id: str) -> list[CallColumns]:
    columns = connection.execute(_CALLS, [run_id]).fetchnumpy()
    labels = zip(*(columns[name].tolist() for name in _LABELS), strict=True)
    return [
        CallColumns(*label, *(np.asarray(columns[name][row], float) for name in _FIGURES))
        for row, label in enumerate(labels)
    ]
