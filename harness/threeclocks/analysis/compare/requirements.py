"""Reading `--require`. The text is matched against one pattern, and never evaluated."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from threeclocks.errors import BadInput, nearest
from threeclocks.store.queries.compare import CALL_CLOCKS

Kind = Literal["ratio", "difference", "share", "seconds", "usd"]
Command = Literal["compare", "report"]

TRIAL_CLOCKS = (
    "task_s",
    "agent_s",
    "all_task_s",
    "submit_to_output_s",
    "first_output_sum_s",
    "generation_sum_s",
)
CLOCKS = (*TRIAL_CLOCKS, *CALL_CLOCKS)
FIGURES: Mapping[Command, Mapping[str, Kind]] = {
    "compare": {
        "task_ratio": "ratio",
        "agent_ratio": "ratio",
        "time_per_accepted_ratio": "ratio",
        "agent_per_accepted_ratio": "ratio",
        "cost_per_accepted_ratio": "ratio",
        "accepted_rate_diff": "difference",
    },
    "report": {
        "accepted_rate": "share",
        "time_per_accepted_s": "seconds",
        "cost_per_accepted_usd": "usd",
        **dict.fromkeys(CLOCKS, "seconds"),
    },
}

_EXAMPLES = {"compare": "task_ratio <= 0.9", "report": "task_s.p90 <= 60"}
_SIGNS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SPELLINGS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-"})
_FORM = re.compile(
    r"(?P<figure>[a-z_]\w{0,60})(?:\.(?P<part>[\w.]{1,12}))? ?(?P<sign>[<>]=?) ?"
    r"(?P<number>[-+]?(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})) ?(?P<unit>[%s])?",
    re.ASCII,
)


class _Range(NamedTuple):
    """The thresholds that make sense for one kind of figure."""

    above: float
    below: float
    unit: str | None  # that may follow the number
    hint: str


_RANGES: Mapping[Kind, _Range] = {
    "ratio": _Range(0, math.inf, None, "a ratio above 0: 0.9 is 10% less"),
    "difference": _Range(-1, 1, "%", "between -1 and 1: -0.05 or -5% is 5 points worse"),
    "share": _Range(0, 1, "%", "between 0 and 1, such as 0.8 or 80%"),
    "seconds": _Range(0, math.inf, "s", "in seconds, above 0"),
    "usd": _Range(0, math.inf, None, "in USD, above 0"),
}


@dataclass(frozen=True, slots=True)
class Requirement:
    """One `--require`, such as "task_ratio <= 0.9"."""

    text: str
    figure: str
    kind: Kind
    sign: str
    threshold: float
    share: float | None  # of an objective: how much of a clock's distribution must meet it

    def holds(self, value: float) -> bool:
        return bool(_SIGNS[self.sign](value, self.threshold))


def parse_all(texts: str | Iterable[str], command: Command) -> list[Requirement]:
    if isinstance(texts, str):
        texts = [texts]
    return [parse(text, command) for text in texts]


def parse(typed: str, command: Command) -> Requirement:
    """The requirement that the user typed. Raises BadInput if `command` cannot check it."""

    def refusal(hint: str) -> BadInput:
        return BadInput(f"--require '{typed[:80]}': {hint}")

    text = " ".join(typed.translate(_SPELLINGS).lower().split())
    if not (match := _FORM.fullmatch(text)):
        raise refusal(
            "should be one figure, one of <= < >= > and a number, in quotes: "
            f"'{_EXAMPLES[command]}'. Repeat --require for more."
        )
    figure, part, sign, unit = match["figure"], match["part"], match["sign"], match["unit"]
    if figure not in FIGURES[command]:
        other = next((name for name in FIGURES if figure in FIGURES[name]), None)
        elsewhere = f" That is one of `threeclocks {other}`." if other else ""
        raise refusal(
            f"`{command}` has no figure '{figure}'.{elsewhere} {nearest(figure, FIGURES[command])}"
        )
    kind, threshold = FIGURES[command][figure], float(match["number"])
    if unit == "%":
        threshold /= 100
    allowed = _RANGES[kind]
    if unit not in (None, allowed.unit) or not allowed.above < threshold < allowed.below:
        raise refusal(f"the number should be {allowed.hint}.")
    if figure not in CLOCKS:
        if part:
            raise refusal(f"leave out '.{part}'. The whole interval of {figure} is tested.")
        return Requirement(text, figure, kind, sign, threshold, None)
    if not part or not re.fullmatch(r"p[1-9]\d?(\.\d)?", part):
        raise refusal(
            "say what share must meet it, from p1 to p99.9: "
            f"'{figure}.p90 <= {threshold:g}' for 90%."
        )
    if sign.startswith(">"):
        raise refusal("an objective is the most that a clock may take. Use <= or <.")
    return Requirement(text, figure, kind, sign, threshold, float(part[1:]) / 100)
