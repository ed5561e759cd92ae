"""A run's conditions, as lists of names and values."""

from collections.abc import Mapping
from typing import Any

from threeclocks.analysis import units
from threeclocks.report.strings import as_text
from threeclocks.spans.conditions import Conditions, flattened

# What has a place of its own on the page, or is only there for resuming the run.
_NOT_IN_THE_RUNS_LIST = {"arms", "host", "versions", "command", "tasks", "source", "identity"}


def condition_lists(conditions: Conditions) -> list[tuple[str, list[tuple[str, str]]]]:
    """The title of each list, and its names and values. An empty list is left out.

    The run's and the arms' lists show every key that was stored, whichever release wrote it.
    """
    stored = conditions.stored
    sections = [
        ("The run", {key: stored[key] for key in stored if key not in _NOT_IN_THE_RUNS_LIST}),
        ("Host", conditions.host),
        ("Versions", conditions.versions),
    ]
    for arm, keys in zip(conditions.arms, stored.get("arms", ()), strict=True):
        sections.append((f"Arm {arm.name}", {key: keys[key] for key in keys if key != "name"}))
    return [(title, pairs) for title, keys in sections if (pairs := _names_and_texts(keys))]


def _names_and_texts(keys: Mapping[str, Any]) -> list[tuple[str, str]]:
    pairs = []
    for key, value in flattened(keys).items():
        if key.endswith("_bytes") and isinstance(value, int):
            pairs.append((key.removesuffix("_bytes"), f"{units.number(value / 2**30)} GiB"))
        elif isinstance(value, list):
            pairs.append((key, ", ".join(map(as_text, value))))
        else:
            pairs.append((key, as_text(value)))
    return pairs
