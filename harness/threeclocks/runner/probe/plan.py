"""What a probe will send to whom, and what that may cost."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from threeclocks.errors import BadInput
from threeclocks.models.model_warnings import model_warnings
from threeclocks.models.prices import cost_usd
from threeclocks.models.reply import Reply, Usage
from threeclocks.results.plans import ProbedArm, ProbePlan
from threeclocks.runner.probe.prompts import IMAGE_TOKENS, WORKLOADS, Workload
from threeclocks.spec.arm import ArmTable, Simulation
from threeclocks.spec.files import Count, Texts, TomlTable, read_toml, validate
from threeclocks.spec.model import Model, resolve
from threeclocks.spec.tricks.like import with_copied_keys

Arms = str | os.PathLike[str] | Mapping[str, Any]
_MOST_STREAMS = 1000


class _Arms(TomlTable):
    arms: Annotated[dict[str, ArmTable], BeforeValidator(with_copied_keys), Field(min_length=1)]


class _ProbeOptions(TomlTable):
    input: Annotated[Texts, Field(min_length=1)]
    concurrency: Annotated[list[Annotated[Count, Field(le=_MOST_STREAMS)]], Field(min_length=1)]
    samples: Count
    output_tokens: Count | None


@dataclass(frozen=True)
class Target:
    """One arm, set up for one size of input."""

    arm: str
    workload: Workload
    model: Model


def plan(
    source: Arms,
    inputs: str | Iterable[str],
    concurrency: int | str | Iterable[int],
    samples: int,
    output_tokens: int | None,
) -> tuple[ProbePlan, list[Target]]:
    """A probe's plan, and its targets in the order in which they run: for each input, each arm."""
    given = {
        "input": _as_list(inputs),
        "concurrency": _as_list(concurrency),
        "samples": samples,
        "output_tokens": output_tokens,
    }
    options = validate(_ProbeOptions, given, "probe")
    workloads = list(dict.fromkeys(_workload(typed, options) for typed in options.input))
    levels = tuple(sorted(set(options.concurrency)))
    name, models = _models(source)
    targets = [
        Target(arm, workload, _for_probing(model, workload))
        for workload in workloads
        for arm, model in models.items()
    ]
    calls_per_target = sum(levels) * options.samples
    arms = []
    for arm, model in models.items():
        its_targets = [target for target in targets if target.arm == arm]
        arms.append(_probed_arm(arm, model, its_targets, calls_per_target))
    planned = ProbePlan(
        name=name,
        output_tokens={workload.name: workload.output_tokens for workload in workloads},
        concurrency=levels,
        samples=options.samples,
        calls=calls_per_target * len(targets),
        estimated_usd=_total_usd([arm.estimated_usd for arm in arms]),
        arms=tuple(arms),
        warnings=_warnings(targets, arms),
    )
    return planned, targets


def _warnings(targets: list[Target], arms: list[ProbedArm]) -> tuple[str, ...]:
    warnings = [
        f"{target.arm}: {warning}"
        for target in targets
        for warning in model_warnings(target.model, own_agent=False)
    ]
    for arm in arms:
        if arm.estimated_usd is None and arm.per_hour_usd is None:
            warnings.append(
                f"{arm.name}: {arm.model} has no known price, so no cost is shown. In an "
                "experiment file, give it price = { input = …, output = … }, in USD for a "
                "million tokens."
            )
    return tuple(dict.fromkeys(warnings))


def _total_usd(costs_usd: list[float | None]) -> float | None:
    """The sum, or None if any cost is unknown."""
    known = [cost for cost in costs_usd if cost is not None]
    return sum(known, 0.0) if len(known) == len(costs_usd) else None


def _as_list(given: object) -> list[object]:
    """An option that may be one value, several, or a text with commas."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",")]
    return list(given) if isinstance(given, Iterable) else [given]


def _workload(typed: str, options: _ProbeOptions) -> Workload:
    """The workload that --input names. Another size takes the output cap of the nearest one."""
    name = typed.strip().lower()
    if size := re.fullmatch(r"([1-9]\d{0,2})(k|000)", name):
        name, tokens = f"{size[1]}k", int(size[1]) * 1000
        nearest = min(WORKLOADS.values(), key=lambda known: abs(known.input_tokens - tokens))
        workload = replace(nearest, name=name, input_tokens=tokens)
    elif name in WORKLOADS:
        workload = WORKLOADS[name]
    else:
        raise BadInput("probe: input: should be 1k, 10k, 100k, another size up to 999k, or vision.")
    return replace(workload, output_tokens=options.output_tokens or workload.output_tokens)


def _models(source: Arms) -> tuple[str, dict[str, Model]]:
    """The probe's name, and the model of each arm. An experiment's other keys are ignored."""
    if isinstance(source, Mapping):
        data, name, base, origin = source, "probe", Path.cwd(), "probe"
    else:
        file = Path(source)
        data, name, base, origin = read_toml(file), file.stem, file.absolute().parent, str(file)
    arms = validate(_Arms, {key: data[key] for key in data if key == "arms"}, origin).arms
    models = {arm: resolve(table, base, f"{origin}: arms.{arm}") for arm, table in arms.items()}
    return str(data.get("name") or name), models


def _for_probing(model: Model, workload: Workload) -> Model:
    """The model with the probe's output cap, and with no cache, since no prompt comes again."""
    table = model.table
    thinking_tokens = table.thinking if isinstance(table.thinking, int) else 0
    changes = {
        "max_tokens": workload.output_tokens + thinking_tokens,
        "cache": "off",
        "cache_ttl": None,
    }
    changed = resolve(table.model_copy(update=changes), Path(), model.where)
    unscripted = None
    if model.simulation:
        unscripted = model.simulation.model_copy(update={"script": Simulation().script})
    return replace(changed, ca_bundle=model.ca_bundle, simulation=unscripted)


def _probed_arm(name: str, model: Model, targets: list[Target], calls: int) -> ProbedArm:
    one_call_each_usd = _total_usd([_call_usd(target) for target in targets])
    replaced = ("max_tokens", "cache", "cache_ttl")
    deployment = model.table.deployment
    return ProbedArm(
        name=name,
        model=model.name,
        api=model.api,
        base_url=model.base_url,
        settings={key: value for key, value in model.settings.items() if key not in replaced},
        deployment=deployment.model_dump(exclude_none=True) if deployment else {},
        simulated=model.provider.name == "simulated",
        calls=calls * len(targets),
        estimated_usd=None if one_call_each_usd is None else calls * one_call_each_usd,
        per_hour_usd=model.per_hour_usd,
    )


def _call_usd(target: Target) -> float | None:
    """What one call costs if its reply reaches the cap."""
    tokens = target.workload.input_tokens
    if target.workload.image:
        tokens += IMAGE_TOKENS
    usage = Usage(input_tokens=tokens, output_tokens=target.model.table.max_tokens or 0)
    return cost_usd(target.model, Reply(usage=usage))
