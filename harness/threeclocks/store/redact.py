"""What may leave the database unasked: nothing that a prompt, a model or a tool said."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from threeclocks.spans import names
from threeclocks.spans.names import Op
from threeclocks.spans.span import Span

_WITHHELD = names.CONTENT | names.CHOSEN_NAMES | {names.DETAIL}
# Of an arm, any other key may hold a prompt or a command.
_SAFE_KEYS = {
    *("name", "model", "api", "base_url", "region", "mode"),
    *("effort", "thinking", "speed", "service_tier", "cache", "cache_ttl"),
    *("weights", "precision", "hardware", "interconnect", "runtime"),
    *("version", "fingerprint", "instructions_fingerprint", "body_fingerprint"),
}


def span_without_content(span: Span) -> Span:
    """The span without anything that may quote a prompt, an output or a command."""
    kept = {key: value for key, value in span.attributes.items() if key not in _WITHHELD}
    if span.operation == Op.TRIAL:
        kept.pop(names.REASON, None)  # it may quote the output of a test or an agent
    elif span.operation == Op.RUN:
        kept[names.KEEPS_CONTENT] = False
        if conditions := kept.get(names.CONDITIONS):
            stored = json.loads(str(conditions))
            kept[names.CONDITIONS] = json.dumps(conditions_without_content(stored))
    return replace(span, attributes=kept)


def conditions_without_content(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's stored conditions, without its source or any free text of its arms."""
    conditions = {key: value for key, value in stored.items() if key != "source"}
    conditions["arms"] = [_without_free_text(arm) for arm in conditions.get("arms", ())]
    if "judge" in conditions:
        conditions["judge"] = _without_free_text(conditions["judge"])
    if " -- " in (command := conditions.get("command") or ""):  # another program's own words
        conditions["command"] = f"{command.partition(' -- ')[0]} -- …"
    return conditions


def _without_free_text(table: Mapping[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for key, value in table.items():
        if key == "extra_body":  # arms that differ only in it must still differ
            digest = hashlib.sha256(json.dumps(value, sort_keys=True).encode())
            kept["body_fingerprint"] = digest.hexdigest()[:16]
        elif isinstance(value, Mapping):
            kept[key] = _without_free_text(value)
        elif key in _SAFE_KEYS or isinstance(value, int | float | None):
            kept[key] = value
    return kept
