"""What changed around an arm from one run to the next."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from threeclocks.analysis.decide.terms import runs_on
from threeclocks.analysis.history.results import SettingChange
from threeclocks.analysis.history.sharing import ArmInRun
from threeclocks.spans.conditions import flattened

_HOST_KEYS = ("name", "machine", "cpus")


def setting_changes(arm: str, before: ArmInRun, after: ArmInRun) -> list[SettingChange]:
    """The user's own changes first. Of another harness's run, only the model is known."""
    if not (before.run.conditions.is_experiment and after.run.conditions.is_experiment):
        was, now = (runs_on(run.run.conditions, arm) for run in (before, after))
        return [SettingChange("model", was, now, is_own=True)] if was and now and was != now else []
    own = list(_differences(_arm_settings(arm, before), _arm_settings(arm, after), is_own=True))
    if not own:
        own += _by_fingerprint("arm", "other settings of the arm", before, after, is_own=True)
    own += _differences(_run_settings(before), _run_settings(after), is_own=True)
    return [
        *own,
        *_differences(_surroundings(before), _surroundings(after), is_own=False),
        *_by_fingerprint("tools", "the agent's tools", before, after, is_own=False),
    ]


def in_words(change: SettingChange) -> str:
    """Such as "effort: low → high"."""
    if change.key.endswith("fingerprint"):
        return f"{change.key.removesuffix('fingerprint').rstrip('._ ')} changed"
    return f"{change.key}: {change.before or 'not set'} → {change.after or 'not set'}"


def _arm_settings(arm: str, run: ArmInRun) -> dict[str, str]:
    return _as_texts(run.run.conditions.stored_arm(arm))


def _run_settings(run: ArmInRun) -> dict[str, str]:
    conditions = run.run.conditions
    limits = {key: value for key, value in conditions.limits.items() if key != "budget_usd"}
    keys = {
        "attempts": conditions.attempts,
        "concurrency": run.trials[0].concurrency,
        "limits": limits,
    }
    return _as_texts(keys)


def _surroundings(run: ArmInRun) -> dict[str, str]:
    conditions = run.run.conditions
    keys = {
        "answered by": ", ".join(run.answering_models) or None,
        "host": {key: conditions.host.get(key) for key in _HOST_KEYS},
        "threeclocks": conditions.versions.get("threeclocks"),
    }
    return _as_texts(keys)


def _differences(
    before: Mapping[str, str], after: Mapping[str, str], *, is_own: bool
) -> Iterator[SettingChange]:
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            yield SettingChange(key, before.get(key), after.get(key), is_own)


def _by_fingerprint(
    key: str, what: str, before: ArmInRun, after: ArmInRun, *, is_own: bool
) -> Iterator[SettingChange]:
    was, now = before.fingerprint(key), after.fingerprint(key)
    if was and now and was != now:
        yield SettingChange(f"{what} fingerprint", was, now, is_own)


def _as_texts(keys: Mapping[str, Any]) -> dict[str, str]:
    texts = {}
    for key, value in flattened(keys).items():
        if isinstance(value, str):
            texts[key] = value
        elif isinstance(value, float):
            texts[key] = f"{value:.12g}"
        else:
            texts[key] = json.dumps(value, ensure_ascii=False)
    return texts
