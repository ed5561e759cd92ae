"""What an arm's tricks left in the spans of its trials, and each trial's attempts."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.conditions import Conditions
from threeclocks.spans.ledger import AROUND_THE_AGENT
from threeclocks.store.queries.rows import exact_sum, fetch_records, token_sum
from threeclocks.store.queries.run.counted import Group, fetch_with_groups

CallKind = Literal["mcp", "skill", "sub-agent"]


@dataclass(frozen=True, slots=True)
class TrickSigns:
    """The signs of its tricks in one trial."""

    trial_id: str
    agents: list[str]  # that made a call
    agents_at_a_limit: list[str]  # one entry each time that an agent's work ended at one
    agents_done: list[str]  # whose work ended otherwise at least once
    input_tokens: int | None  # of all agents; None if a call did not say
    cache_read_tokens: int | None
    output_tokens: int | None
    files_used: bool | None
    cleared_results: int  # the most that one request lacked
    cut_results: int
    compactions: int
    failed_compactions: int
    escalation: str | None
    mcp_index_s: float | None
    mcp_start_s: float | None
    mcp_checked_start_s: float | None
    mcp_failed_starts: int


@dataclass(frozen=True, slots=True)
class NamedCallRow:
    """One trial's calls of one MCP tool, skill or sub-agent."""

    trial_id: str
    kind: CallKind
    name: str
    calls: int
    errors: int
    unanswered: int  # of the errors: the server hung, or had died
    seconds: float  # calls that shared a span share its time evenly


@dataclass(frozen=True, slots=True)
class TrickData:
    """Over the trials that count."""

    signs: dict[Group, list[TrickSigns]] = field(default_factory=dict)
    named_calls: dict[Group, list[NamedCallRow]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AttemptRow:
    """The time and the calls of an attempt after a trial's first."""

    trial_id: str
    attempt: int
    task_s: float
    agent_s: float
    calls: int
    priced_usd: float
    unpriced_calls: int


def _attribute(key: str, kind: str) -> str:
    return f"""try_cast(attributes ->> '$."{key}"' AS {kind})"""


_SIGNS = f"""
SELECT arm_name, level, trial_id,
    coalesce(list(DISTINCT agent) FILTER (operation = 'chat'), []) AS agents,
    coalesce(list(agent) FILTER (operation = 'invoke_agent' AND at_a_limit), [])
        AS agents_at_a_limit,
    coalesce(list(DISTINCT agent) FILTER (operation = 'invoke_agent' AND NOT at_a_limit), [])
        AS agents_done,
    {token_sum("input_tokens")} AS input_tokens,
    {token_sum("cache_read_tokens")} AS cache_read_tokens,
    {token_sum("output_tokens")} AS output_tokens,
    bool_or(if(operation = 'attempt', {_attribute(names.FILES_USED, "BOOLEAN")}, NULL))
        AS files_used,
    coalesce(max(if(operation = 'chat', {_attribute(names.CLEARED_RESULTS, "INTEGER")}, NULL)), 0)
        AS cleared_results,
    count(if(operation = 'execute_tool', {_attribute(names.CUT_CHARS, "BIGINT")}, NULL))
        AS cut_results,
    count(*) FILTER (compacted) AS compactions,
    count(*) FILTER (NOT compacted) AS failed_compactions,
    max(if(operation = 'attempt', {_attribute(names.ESCALATION, "VARCHAR")}, NULL)) AS escalation,
    sum(end_ns - start_ns) FILTER (operation = 'mcp_index') / 1e9 AS mcp_index_s,
    sum(end_ns - start_ns) FILTER (operation = 'mcp_start') / 1e9 AS mcp_start_s,
    max(if(operation = 'setup', {_attribute(names.MCP_CHECKED_START_S, "DOUBLE")}, NULL))
        AS mcp_checked_start_s,
    count(*) FILTER (operation IN ('mcp_index', 'mcp_start')
        AND error_type <> '{names.CANCELLED}') AS mcp_failed_starts
FROM (
    SELECT *, if(operation = 'invoke_agent', {_attribute(names.COMPACTED, "BOOLEAN")}, NULL)
        AS compacted, error_type IS NOT DISTINCT FROM 'LimitReached' AS at_a_limit
    FROM counted_spans WHERE operation NOT IN ('wait', 'thinking', 'generation')
) GROUP BY ALL ORDER BY trial_id
"""
_NAMED_CALLS = f"""
, listed AS (
    SELECT arm_name, level, trial_id, error_type, seconds, lists.call_kind,
        try_cast(try_cast(attributes ->> lists.path AS JSON) AS VARCHAR[]) AS called
    FROM counted_spans, (VALUES
        ('mcp', '$."{names.MCP_CALLS}"'),
        ('skill', '$."{names.SKILL_CALLS}"'),
        ('sub-agent', '$."{names.SUB_AGENT_CALLS}"')
    ) lists(call_kind, path)
    WHERE operation = 'execute_tool' AND contains(attributes, '_calls"')
)
SELECT arm_name, level, trial_id, call_kind AS kind, called_name AS name, count(*) AS calls,
    count(*) FILTER (error_type <> '{names.CANCELLED}') AS errors,
    count(*) FILTER (error_type IN ('{names.MCP_HUNG}', '{names.MCP_DIED}')) AS unanswered,
    {exact_sum("share_s")} AS seconds
FROM (SELECT *, unnest(called) AS called_name, seconds / len(called) AS share_s FROM listed)
GROUP BY ALL ORDER BY ALL
"""
_UNANSWERED = f"""
SELECT 1 FROM _store.spans
WHERE run_id = ? AND error_type IN ('{names.MCP_HUNG}', '{names.MCP_DIED}') LIMIT 1
"""
# `Ledger.agent_ns`, as a condition on a row of the ledger.
_IS_AGENT_TIME = (
    f"phase NOT IN {tuple(map(str, AROUND_THE_AGENT))} OR agent = '{names.REVIEW_AGENT}'"
)
_LATER_ATTEMPTS = f"""
SELECT trial_id, attempt, task_s, agent_s, coalesce(calls, 0) AS calls,
    coalesce(priced_usd, 0) AS priced_usd, coalesce(unpriced_calls, 0) AS unpriced_calls
FROM (
    SELECT trial_id, attempt, sum(duration_ns) / 1e9 AS task_s,
        coalesce(sum(duration_ns) FILTER ({_IS_AGENT_TIME}), 0) / 1e9 AS agent_s
    FROM _store.ledger WHERE run_id = $1 AND attempt > 1 GROUP BY ALL
) LEFT JOIN (
    SELECT trial_id, attempt, count(*) AS calls, {exact_sum("cost_usd")} AS priced_usd,
        count(*) FILTER (unpriced) AS unpriced_calls
    FROM calls WHERE run_id = $1 AND attempt > 1 GROUP BY ALL
) USING (trial_id, attempt)
"""


def trick_data(
    connection: DuckDBPyConnection, run_id: str, conditions: Conditions, *, lists_calls: bool
) -> TrickData:
    """Its queries read the attributes of most spans, so a run with no trick is spared them.

    Such a run's named calls are still read with `lists_calls`, or if a task's own server failed.
    """
    has_tricks = any(arm.tricks for arm in conditions.arms)
    if not (has_tricks or lists_calls or connection.execute(_UNANSWERED, [run_id]).fetchall()):
        return TrickData()
    signs: defaultdict[Group, list[TrickSigns]] = defaultdict(list)
    named_calls: defaultdict[Group, list[NamedCallRow]] = defaultdict(list)
    if has_tricks:
        for group, row in fetch_with_groups(connection, _SIGNS, run_id):
            signs[group].append(TrickSigns(**row))
    for group, row in fetch_with_groups(connection, _NAMED_CALLS, run_id):
        named_calls[group].append(NamedCallRow(**row))
    return TrickData(dict(signs), dict(named_calls))


def later_attempts(connection: DuckDBPyConnection, run_id: str) -> list[AttemptRow]:
    return fetch_records(connection, AttemptRow, _LATER_ATTEMPTS, [run_id])
