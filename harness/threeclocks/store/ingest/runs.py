"""The spans and the conditions of a run that is made from ingested trials."""

import json
from collections.abc import Iterable, Mapping

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span, Value
from threeclocks.store.ingest.ids import derived_id


def conditions_json(
    models_by_arm: Mapping[str, str | None], tasks: Iterable[str], repeats: int | None = None
) -> str:
    """The run's conditions. Its first arm is the base, and a task may be given more than once."""
    conditions: dict[str, object] = {
        "arms": [{"name": arm, "model": model} for arm, model in models_by_arm.items()],
        "tasks": list(dict.fromkeys(tasks)),
        "concurrency": [1],
    }
    if repeats is not None:
        conditions["repeats"] = repeats
    return json.dumps(conditions)


def start_and_end(start_id: str, attributes: Mapping[str, Value], at_ns: int) -> list[Span]:
    """The first and the last span of a complete run. The first has that id and those attributes."""
    trace_id, end_id = start_id * 2, derived_id(start_id, Op.RUN_END)
    end_attributes = {names.RUN_ID: attributes[names.RUN_ID], names.STATUS: "complete"}
    return [
        Span(trace_id, start_id, None, str(Op.RUN), at_ns, at_ns, attributes),
        Span(trace_id, end_id, start_id, str(Op.RUN_END), at_ns, at_ns, end_attributes),
    ]
