"""Each arm's time, tokens and money by agent, tool and attempt, over the trials that count.

To give the report a new sum for each arm, add a field to `ArmSums`, and a query to `_TOTALS` that
selects `arm_name`, `level` and a column with the field's name. `analysis/run/arm.py` receives it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.store.queries.run.counted import Group, fetch_with_groups

_MOST_LISTED = 5  # commands and slow calls, for each arm


@dataclass(frozen=True, slots=True)
class TimeRow:
    """Seconds on the critical path, for one agent, phase and kind of tool."""

    agent: str | None
    phase: str
    kind: str | None
    is_rework: bool  # in an attempt after the first
    seconds: float


@dataclass(frozen=True, slots=True)
class AgentRow:
    """The calls of one agent."""

    agent: str
    trials: int  # in which it made a call
    calls: int
    input_tokens: int | None
    output_tokens: int | None
    first_context_tokens: float | None  # this and the next are means for a trial
    peak_context_tokens: float | None
    repeated_tokens: int | None  # of input that an earlier call of the trial had sent
    priced_usd: float
    rework_usd: float
    # Unlike `unpriced`, this includes calls paid by the hour: their trial has a cost, but it
    # cannot be divided between agents or attempts.
    calls_without_own_cost: int


@dataclass(frozen=True, slots=True)
class CommandRow:
    """The calls of one shell command, such as "git diff"."""

    command: str
    kind: str
    calls: int
    seconds: float


@dataclass(frozen=True, slots=True)
class SlowRow:
    """One slow call of a model or a tool."""

    trial_id: str
    task: str
    what: str
    seconds: float


@dataclass(frozen=True, slots=True)
class ReviewRow:
    """How often the reviewer gave one verdict on work that the criteria passed, or did not."""

    verdict: str
    work_passed: bool | None
    reviews: int


@dataclass(frozen=True, slots=True)
class ArmSums:
    """The sums of one arm at one level of concurrency."""

    # From _LISTS
    time: Sequence[TimeRow] = ()
    agents: Sequence[AgentRow] = ()
    commands: Sequence[CommandRow] = ()
    slowest: Sequence[SlowRow] = ()
    reviews: Sequence[ReviewRow] = ()
    # From _TOTALS
    searches: int = 0
    revision_s: float = 0  # the main agent's time on work that a reviewer sent back
    failed_calls: int = 0
    busy_s: float = 0  # with at least one of the trials running or being torn down
    trial_s: float = 0  # the same, summed over the trials
    peak_memory_bytes: int | None = None


_TIME = """
SELECT arm_name, level, agent, phase, kind, coalesce(attempt > 1, false) AS is_rework,
    sum(duration_ns) / 1e9 AS seconds
FROM _store.ledger JOIN counted_trials USING (trial_id)
WHERE run_id = $1 GROUP BY ALL ORDER BY ALL
"""
_AGENTS = """
, per_trial AS (
    SELECT arm_name, level, trial_id, coalesce(agent, '') AS agent, count(*) AS calls,
        if(bool_or(ok AND input_tokens IS NULL), NULL, coalesce(sum(input_tokens), 0)) AS input,
        if(bool_or(ok AND output_tokens IS NULL), NULL, coalesce(sum(output_tokens), 0)) AS output,
        arg_min(input_tokens, start_ns) AS first, max(input_tokens) AS peak,
        coalesce(sum(cost_usd::DECIMAL(38, 15)), 0) AS usd,
        coalesce(sum(cost_usd::DECIMAL(38, 15)) FILTER (attempt > 1), 0) AS rework_usd,
        count(*) FILTER (cost_usd IS NULL OR cost_is_partial) AS without_cost
    FROM counted_spans WHERE operation = 'chat' GROUP BY ALL
)
SELECT arm_name, level, agent,
    count(*) AS trials,
    sum(calls) AS calls,
    if(count(input) = count(*), sum(input), NULL) AS input_tokens,
    if(count(output) = count(*), sum(output), NULL) AS output_tokens,
    avg(first) AS first_context_tokens,
    avg(peak) AS peak_context_tokens,
    sum(input - peak) AS repeated_tokens,
    sum(usd)::DOUBLE AS priced_usd,
    sum(rework_usd)::DOUBLE AS rework_usd,
    sum(without_cost) AS calls_without_own_cost
FROM per_trial GROUP BY ALL ORDER BY ALL
"""
_COMMANDS = f"""
, per_command AS (
    SELECT arm_name, level, command, coalesce(kind, 'other') AS kind, count(*) AS calls,
        sum(end_ns - start_ns) / 1e9 AS seconds
    FROM counted_spans WHERE command IS NOT NULL GROUP BY ALL
)
SELECT * FROM per_command
QUALIFY row_number() OVER (PARTITION BY arm_name, level ORDER BY seconds DESC, command)
    <= {_MOST_LISTED}
ORDER BY seconds DESC, command
"""
# The hash settles ties, which would otherwise depend on the order of the rows.
_SLOWEST = f"""
SELECT arm_name, level, unnest(max_by(
    {{trial_id: trial_id, task: task_name, what: if(operation = 'chat', concat(agent, ' call'),
        coalesce(command, tool, '')), seconds: seconds}},
    end_ns - start_ns + hash(span_id) % 1000003 / 1000003, {_MOST_LISTED}), recursive := true)
FROM counted_spans WHERE operation IN ('chat', 'execute_tool') GROUP BY arm_name, level
"""
_REVIEWS = f"""
SELECT arm_name, level, attributes ->> '$."{names.REVIEW_VERDICT}"' AS verdict,
    (attributes ->> '$."{names.REVIEWED_WORK_PASSED}"')::BOOLEAN AS work_passed,
    count(*) AS reviews
FROM counted_spans WHERE operation = 'review' AND verdict IS NOT NULL GROUP BY ALL
"""
_SEARCHES = f"""
SELECT arm_name, level, count(*) AS searches FROM counted_spans
WHERE operation = 'invoke_agent' AND agent = '{names.SEARCH_AGENT}' GROUP BY ALL
"""
# Within an attempt, the main agent is invoked again only when a reviewer sends its work back.
_REVISIONS = f"""
SELECT arm_name, level, sum(seconds) AS revision_s FROM (
    SELECT arm_name, level, seconds FROM counted_spans
    WHERE operation = 'invoke_agent' AND agent IN ('{names.MAIN_AGENT}', '{names.ESCALATE_AGENT}')
    QUALIFY row_number() OVER (PARTITION BY trial_id, attempt, agent ORDER BY start_ns) > 1
) GROUP BY ALL
"""
_FAILED_CALLS = f"""
SELECT arm_name, level, count(*) AS failed_calls FROM counted_spans
WHERE operation = 'chat' AND error_type NOT IN {names.NO_FAILURE} GROUP BY ALL
"""
# `busy_s` is the union of the trials' times: each adds only what no earlier one covered.
_LOAD = f"""
, with_teardown AS (
    SELECT arm_name, level, start_ns, end_ns + (1e9 * coalesce(
            try_cast(attributes ->> '$."{names.TEARDOWN_S}"' AS DOUBLE), 0))::BIGINT AS until_ns,
        try_cast(attributes ->> '$."{names.PEAK_MEMORY_BYTES}"' AS BIGINT) AS memory
    FROM counted_spans WHERE operation = 'trial'
), in_order AS (
    SELECT *, max(until_ns) OVER (PARTITION BY arm_name, level ORDER BY start_ns
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_until_ns
    FROM with_teardown
)
SELECT arm_name, level,
    sum(greatest(until_ns - greatest(start_ns, covered_until_ns), 0)) / 1e9 AS busy_s,
    sum(until_ns - start_ns) / 1e9 AS trial_s,
    max(memory) AS peak_memory_bytes
FROM in_order GROUP BY ALL
"""

# Each of these gives any number of rows for an arm, which become a list in the named field.
_LISTS: dict[str, tuple[type, str]] = {
    "time": (TimeRow, _TIME),
    "agents": (AgentRow, _AGENTS),
    "commands": (CommandRow, _COMMANDS),
    "slowest": (SlowRow, _SLOWEST),
    "reviews": (ReviewRow, _REVIEWS),
}
# Each of these gives at most one row for an arm, and its columns fill the fields of their names.
_TOTALS = (_SEARCHES, _REVISIONS, _FAILED_CALLS, _LOAD)


def arm_sums(connection: DuckDBPyConnection, run_id: str) -> dict[Group, ArmSums]:
    """The sums of each arm that has a trial which counts."""
    values: defaultdict[Group, dict[str, Any]] = defaultdict(dict)
    for field_name, (row_type, sql) in _LISTS.items():
        for group, row in fetch_with_groups(connection, sql, run_id):
            values[group].setdefault(field_name, []).append(row_type(**row))
    for sql in _TOTALS:
        for group, row in fetch_with_groups(connection, sql, run_id):
            values[group].update(row)
    return {group: ArmSums(**fields) for group, fields in values.items()}
