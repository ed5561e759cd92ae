"""`like`: an arm that starts from the keys of another."""

from typing import Any

from threeclocks.errors import nearest
from threeclocks.spec.files import key_error
from threeclocks.spec.providers import Json

# A price is replaced as a whole, so that it does not keep another model's rate for the cache.
_NOT_MERGED = ("price",)


def with_copied_keys(arms: Any) -> Any:
    """The `[arms]` table, in which each arm with `like` has that arm's keys under its own.

    What is not a table is left for the validation that follows.
    """
    if not isinstance(arms, dict):
        return arms
    return {name: _keys_of(arms, [name]) for name in arms}


def _keys_of(arms: Json, chain: list[str]) -> Any:
    """The keys of the last arm of `chain`, in which each arm is like the next."""
    name = chain[-1]
    own = arms[name]
    if not isinstance(own, dict) or not isinstance(own.get("like"), str | int):
        return own
    other = str(own["like"])
    if other in chain:
        circle = " is like ".join([*chain[chain.index(other) :], other])
        raise key_error(f"{name}.like", f"goes in a circle ({circle}). Remove one 'like'.")
    if other not in arms:
        others = [arm for arm in arms if arm != name]
        raise key_error(f"{name}.like", f"there is no such arm. {nearest(other, others)}")
    copied = _keys_of(arms, [*chain, other])
    if not isinstance(copied, dict):
        return own
    if isinstance(copied.get("agent"), str):  # which stands for a table
        copied = {**copied, "agent": {"name": copied["agent"]}}
    return _laid_over(copied, own)


def _laid_over(copied: Json, own: Json) -> Json:
    """Tables are merged key by key, and `false` removes one."""
    keys = dict(copied)
    for key, value in own.items():
        was_a_table = isinstance(copied.get(key), dict)
        if was_a_table and value is False:
            del keys[key]
        elif was_a_table and isinstance(value, dict) and key not in _NOT_MERGED:
            keys[key] = _laid_over(copied[key], value)
        else:
            keys[key] = value
    return keys
