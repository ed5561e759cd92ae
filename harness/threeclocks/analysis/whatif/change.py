"""A change to a recorded run: what `whatif` predicts and `replay` measures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from threeclocks.analysis.results import Result
from threeclocks.errors import BadInput, nearest
from threeclocks.spans.kinds import TOOL_KINDS
from threeclocks.spans.ledger import Account
from threeclocks.spans.names import Phase

_TARGETS = (*map(str, Phase), *(f"{Phase.TOOLS}.{kind}" for kind in TOOL_KINDS))
_MOST = 1e9


@dataclass(frozen=True, slots=True)
class Change(Result):
    """A change of speed or price, for all arms and agents or for the one named.

    `faster` acts on top of `tokens_per_s` and `ttft_s`. Its keys are phases or `tools.KIND`.
    """

    faster: Mapping[str, float] = field(default_factory=dict)
    tokens_per_s: float | None = None
    ttft_s: float | None = None
    price_factor: float | None = None
    review_s: float | None = None
    time_unknown: bool = False  # as with a batch, which comes back when the provider likes
    profile: str | None = None
    arm: str | None = None
    agent: str | None = None

    @property
    def sets_pace(self) -> bool:
        """Whether it gives calls a speed or a first token's time, and not only factors."""
        return self.tokens_per_s is not None or self.ttft_s is not None

    @property
    def alters_spans(self) -> bool:
        return bool(self.faster) or self.sets_pace

    @property
    def is_empty(self) -> bool:
        others = self.time_unknown or self.price_factor is not None or self.review_s is not None
        return not (self.alters_spans or others)

    @property
    def ratio_bounds(self) -> tuple[float, float]:
        """The lowest and highest that predicted ÷ measured time can be, for any task."""
        lowest, highest = 0.0, math.inf
        if self.sets_pace or self.review_s is not None:
            return lowest, highest
        if all(factor <= 1 for factor in self.faster.values()):
            lowest = 1.0
        if all(factor >= 1 for factor in self.faster.values()):
            highest = 1.0
        return lowest, highest

    def for_arm(self, arm: str) -> "Change":
        """This change, or an empty one if it is for another arm."""
        return self if self.arm in (None, arm) else Change()

    def reaches(self, agent: str | None) -> bool:
        """Whether it applies to that agent."""
        return self.agent in (None, agent)

    def factor(self, account: Account) -> float:
        """How many times faster the account's time passes."""
        if not (self.faster and self.reaches(account.agent)):
            return 1
        return math.prod(self.faster.get(target, 1) for target in targets_of(account))


def targets_of(account: Account) -> tuple[str, ...]:
    """The keys of `faster` that act on an account."""
    if account.phase is None:
        return ()
    if account.kind:
        return account.phase, f"{account.phase}.{account.kind}"
    return (account.phase,)


def factors(typed: Mapping[str, object]) -> dict[str, float]:
    """The factor for each target of `--faster`. Raises BadInput for one that makes no sense."""
    by_target: dict[str, float] = {}
    for key, value in typed.items():
        target = str(key).strip().lower()
        if target not in _TARGETS:
            raise BadInput(f"--faster: there is no phase '{key}'. {nearest(target, _TARGETS)}")
        factor = value.strip().rstrip("xX×") if isinstance(value, str) else value
        by_target[target] = amount(f"--faster {target}", factor, least=1 / _MOST)
    return by_target


def amount(option: str, value: object, *, least: float = 0) -> float:
    """An option's value as a number. Raises BadInput if it is none, or is out of range."""
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not least <= number <= _MOST:
        lowest = "above 0" if least else "from 0"
        raise BadInput(f"{option}: '{value}' will not do. Give a number {lowest}, up to {_MOST:g}.")
    return number
