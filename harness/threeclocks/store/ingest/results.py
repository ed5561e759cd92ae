"""Another harness's results as a run: trials with a verdict, a time and a cost, and no more."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

from duckdb import DuckDBPyConnection

from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.names import Op, Outcome
from threeclocks.spans.span import Span, Value
from threeclocks.store import tables
from threeclocks.store.ingest.ids import derived_id
from threeclocks.store.ingest.otlp.merging import Merged
from threeclocks.store.ingest.runs import conditions_json, start_and_end
from threeclocks.store.queries import lookup


@dataclass(frozen=True, slots=True)
class TrialResult:
    """One trial, as another harness gives it. None is unknown."""

    task: str
    arm: str
    repeat: int
    accepted: bool
    seconds: float | None
    cost_usd: float | None
    model: str | None = None


def add_results(
    connection: DuckDBPyConnection, results: Sequence[TrialResult], name: str
) -> Merged:
    """Stores the results as one run, whose base is the first arm, unless they are there already."""
    rows = sorted(json.dumps(astuple(result)) for result in results)
    digest = derived_id(results[0].arm, "\n".join(rows))
    run_id = f"results-{digest[:8]}"
    if lookup.span_count(connection, run_id):
        return Merged(known_runs=[run_id], known_spans=len(results))
    at_ns = now_ns()
    trials = [_trial(result, run_id, at_ns + row) for row, result in enumerate(results)]
    tables.add_many(connection, run_id, [*run_spans(run_id, name, results, at_ns), *trials])
    return Merged(runs=[run_id], spans=len(results), trials=len(results))


def run_spans(run_id: str, name: str, results: Sequence[TrialResult], at_ns: int) -> list[Span]:
    """The start and the end of a complete run of these results."""
    models: dict[str, set[str]] = {result.arm: set() for result in results}
    for result in results:
        if result.model:
            models[result.arm].add(result.model)
    models_by_arm = {arm: " and ".join(sorted(of_arm)) or None for arm, of_arm in models.items()}
    tasks = [result.task for result in results]
    repeats = round(len(results) / len({(result.task, result.arm) for result in results}))
    start: Mapping[str, Value] = {
        names.RUN_ID: run_id,
        names.RUN_NAME: name,
        names.RUN_KIND: names.INGEST,
        names.CONDITIONS: conditions_json(models_by_arm, tasks, repeats),
    }
    return start_and_end(derived_id(run_id, Op.RUN), start, at_ns)


def _trial(result: TrialResult, run_id: str, start_ns: int) -> Span:
    trial_id = derived_id(run_id, json.dumps([result.task, result.arm, result.repeat]))
    attributes: dict[str, Value] = {
        names.RUN_ID: run_id,
        names.TRIAL_ID: trial_id,
        names.ARM: result.arm,
        names.TASK: result.task,
        names.REPEAT: result.repeat,
        names.CONCURRENCY: 1,
        names.OUTCOME: str(Outcome.ACCEPTED if result.accepted else Outcome.REJECTED),
        names.UNSPLIT: True,
    }
    if result.seconds is None:
        attributes[names.UNTIMED] = True
    if result.cost_usd is None:
        attributes[names.COST_IS_PARTIAL] = True
    else:
        attributes[names.COST_USD] = result.cost_usd
    end_ns = start_ns + round((result.seconds or 0) * 1e9)
    return Span(trial_id * 2, trial_id, None, str(Op.TRIAL), start_ns, end_ns, attributes)
