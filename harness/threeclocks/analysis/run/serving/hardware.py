"""What memory and its bandwidth allow. Each token of one stream reads every active weight once."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from threeclocks.analysis.results import Result
from threeclocks.analysis.run.arm import ArmSummary
from threeclocks.spans.conditions import Conditions

# These formats keep a scale beside each block of weights. A K-quant mixes several, so needs `bits`.
_BLOCK_FORMATS = {
    "q8_0": 8.5,
    "q5_1": 6,
    "q5_0": 5.5,
    "q4_1": 5,
    "q4_0": 4.5,
    "mxfp4": 4.25,
    "nvfp4": 4.5,
}
_PLAIN = re.compile(r"(?:bf|fp|f|b?float|int|w)(32|16|8|6|4|2)(?:a\d+|_e\dm\d)?|(\d+)-?bit")


@dataclass(frozen=True, slots=True)
class HardwareLimit(Result):
    """What an arm's memory and its bandwidth allow, beside what was measured."""

    arm: str
    concurrency: int
    weights_gb: float | None  # all of them, active or not
    kv_cache_gb: float | None  # what is left at most; below 0 the weights do not fit
    ceiling_tokens_per_s: float | None  # of one stream
    measured_tokens_per_s: float | None
    measured_share: float | None
    note: str | None


def bits_of(precision: str) -> float | None:
    """The bits for each weight in a precision such as "fp8" or "q4_0". None if it is unknown."""
    name = precision.strip().lower()
    plain = _PLAIN.fullmatch(name)
    return float(plain[1] or plain[2]) if plain else _BLOCK_FORMATS.get(name)


def hardware_limits(conditions: Conditions, arms: Sequence[ArmSummary]) -> Iterator[HardwareLimit]:
    """One for each arm whose deployment gives the size of both its model and its hardware."""
    for arm in arms:
        planned = conditions.arm(arm.arm)
        deployment = planned.model.deployment if planned else {}
        has_model_size = "parameters_b" in deployment or "active_parameters_b" in deployment
        has_hardware_size = "memory_gb" in deployment or "bandwidth_gb_per_s" in deployment
        if has_model_size and has_hardware_size:
            yield _limit(arm, deployment)


def _limit(arm: ArmSummary, deployment: Mapping[str, Any]) -> HardwareLimit:
    bits = deployment.get("bits") or bits_of(deployment.get("precision", ""))
    parameters_b = deployment.get("parameters_b")
    active_b = deployment.get("active_parameters_b", parameters_b)
    memory_gb = deployment.get("memory_gb")
    bandwidth = deployment.get("bandwidth_gb_per_s")
    weights_gb = parameters_b * bits / 8 if parameters_b and bits else None
    left_gb = memory_gb - weights_gb if memory_gb and weights_gb else None
    ceiling = bandwidth / (active_b * bits / 8) if bandwidth and bits else None
    measured = arm.output_tokens_per_s.p50
    share = measured / ceiling if measured and ceiling else None
    note = None
    if not bits:
        note = "the size of a weight is unknown: give deployment.bits"
    elif left_gb is not None and left_gb < 0:
        note = "the weights do not fit in that memory, so part of them must lie elsewhere"
    elif share is not None and share > 1:
        note = "it passes the ceiling: speculative decoding can, or a figure in 'deployment' is off"
    return HardwareLimit(
        arm.arm, arm.concurrency, weights_gb, left_gb, ceiling, measured, share, note
    )
