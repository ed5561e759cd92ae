"""The arm against which a trick is judged: the same in all else, and without it."""

from collections.abc import Collection, Sequence

from threeclocks.spans.conditions import ArmConditions, ModelConditions
from threeclocks.spans.names import COMPACT_AGENT


def twin_of(
    arm: ArmConditions, without: Collection[str], arms: Sequence[ArmConditions]
) -> str | None:
    """The name of the arm that has the same agent, model and tricks, but none of `without`.

    Of several, it is the first that also has the same price, deployment and simulated script.
    """
    wanted = {trick: keys for trick, keys in _tricks(arm).items() if trick not in without}
    twins = [
        other
        for other in arms
        if _tricks(other) == wanted
        and other.external_agent == arm.external_agent
        and _model_identity(other.model) == _model_identity(arm.model)
    ]

    def differences(twin: ArmConditions) -> tuple[bool, bool]:
        return bool(how_served_otherwise(arm, twin)), twin.model.settings != arm.model.settings

    return min(twins, key=differences).name if twins else None


def how_served_otherwise(arm: ArmConditions, twin: ArmConditions) -> str | None:
    """What else would be credited to a trick: "price" or "deployment", of a model of both arms."""
    for agent, model in twin.models.items():
        if model.price != arm.models[agent].price:
            return "price"
        if model.deployment != arm.models[agent].deployment:
            return "deployment"
    return None


def _tricks(arm: ArmConditions) -> dict[str, object]:
    tricks: dict[str, object] = dict(arm.tricks)
    for agent, model in arm.sub_agents.items():
        if agent == COMPACT_AGENT:
            tricks["context"] = [arm.tricks.get("context"), _model_identity(model)]
        else:
            tricks[agent] = _model_identity(model)
    return tricks


def _model_identity(model: ModelConditions) -> list[object]:
    """What makes two models the same. A simulated one may need another script to use a trick."""
    settings = dict(model.settings)
    pace = {key: value for key, value in settings.pop("simulate", {}).items() if key != "script"}
    return [model.name, model.api, model.base_url, model.instructions_fingerprint, settings, pace]
