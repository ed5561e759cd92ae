"""What comparisons and gates read, beyond a report's records."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans.names import MAIN_AGENT
from threeclocks.store.queries.records import RunData, TrialRecord
from threeclocks.store.queries.rows import fetch_dicts, token_sum

CALL_CLOCKS = ("first_output_s", "generation_s", "ttft_s")


@dataclass(frozen=True, slots=True)
class Work:
    """What one trial did. Tokens are unknown if a call that succeeded reported none."""

    tags: tuple[str, ...]
    fingerprints: Mapping[str, str]
    phases_ns: Mapping[str, int]
    turns: int  # replies of the main agent
    input_tokens: int | None
    output_tokens: int | None


@dataclass(frozen=True, slots=True)
class Side:
    """One side of a comparison: one arm of one run."""

    arm: str
    data: RunData
    live: bool
    trials: list[TrialRecord]  # those that count
    work: Mapping[str, Work]  # by trial id
    levels: tuple[int, ...] = ()  # of concurrency, that are compared

    @property
    def run(self) -> str:
        return self.data.run.run_id


_WORK = f"""
SELECT trial_id, tags, fingerprints, phases, turns, input_tokens, output_tokens
FROM (SELECT trial_id, tags, fingerprints FROM trials WHERE run_id = $1 AND arm = $2 AND counts)
LEFT JOIN (
    SELECT trial_id, map(list(phase), list(ns)) AS phases FROM (
        SELECT trial_id, phase, sum(duration_ns)::BIGINT AS ns FROM _store.ledger
        WHERE run_id = $1 AND arm = $2 GROUP BY ALL
    ) GROUP BY trial_id
) USING (trial_id)
LEFT JOIN (
    SELECT trial_id, count(*) FILTER (ok AND agent = '{MAIN_AGENT}') AS turns,
        {token_sum("input_tokens")} AS input_tokens,
        {token_sum("output_tokens")} AS output_tokens
    FROM calls WHERE run_id = $1 AND arm = $2 GROUP BY trial_id
) USING (trial_id)
"""


def work(connection: DuckDBPyConnection, run_id: str, arm: str) -> dict[str, Work]:
    """For the id of each of an arm's trials that counts, what the trial did."""
    return {
        row["trial_id"]: Work(
            tags=tuple(row["tags"] or ()),
            fingerprints=json.loads(row["fingerprints"] or "{}"),
            phases_ns=row["phases"] or {},
            turns=row["turns"] or 0,
            input_tokens=row["input_tokens"],
            output_tokens=row["output_tokens"],
        )
        for row in fetch_dicts(connection, _WORK, [run_id, arm])
    }


def call_clock(connection: DuckDBPyConnection, run_id: str, clock: str) -> dict[str, list[float]]:
    """For each trial's id, one of CALL_CLOCKS in each successful call of the main agent."""
    if clock not in CALL_CLOCKS:  # it becomes part of the SQL
        raise ValueError(f"{clock!r} is not a clock of a call")
    return dict(
        connection.execute(
            f"SELECT trial_id, list({clock}) FROM calls WHERE run_id = ? AND ok "
            f"AND agent = '{MAIN_AGENT}' AND {clock} IS NOT NULL GROUP BY trial_id",
            [run_id],
        ).fetchall()
    )


def answering_models(connection: DuckDBPyConnection, run_id: str, arm: str) -> list[str]:
    """The models that the replies to an arm's main agent say they came from."""
    rows = connection.execute(
        "SELECT DISTINCT response_model FROM calls WHERE run_id = ? AND arm = ? "
        f"AND agent = '{MAIN_AGENT}' AND response_model IS NOT NULL ORDER BY ALL",
        [run_id, arm],
    ).fetchall()
    return [model for (model,) in rows]


def arms(connection: DuckDBPyConnection) -> list[tuple[str, str]]:
    """Each run's id with each of its arms that has a trial, the newest first."""
    return connection.execute(
        "SELECT run_id, arm FROM _store.spans WHERE operation = 'trial' AND arm IS NOT NULL "
        "GROUP BY run_id, arm ORDER BY max(start_ns) DESC"
    ).fetchall()
