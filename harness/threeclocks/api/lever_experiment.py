"""The experiment that checks the levers of `threeclocks logs`."""

import json
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path

from threeclocks.analysis.logs.levers import COMPACT_AT_TOKENS, arm_name
from threeclocks.analysis.logs.results import HistoryLever
from threeclocks.errors import BadInput

_QUICK_MODELS = {
    "anthropic": "anthropic/claude-haiku-5-5",
    "openai": "openai/gpt-6-luna",
    "gemini": "gemini/gemini-2.5-flash",
}
_OPENING = """\
# The levers that `threeclocks logs` found, each as an arm beside the model that you use now.
#   threeclocks run FILE --dry-run    checks it, and shows the plan
#   threeclocks run FILE              runs it, and prints the report
# Each arm is threeclocks' own agent, so that arms differ in their lever alone. Delete those that
# you do not want, or have no key for.

# These small tasks only show that the arms work. For a decision, mine tasks from your repository
# with `threeclocks tasks mine`, and name their folder here.
tasks = ["tag:smoke"]
repeats = 3

[limits]
budget_usd = 20
"""


def check_new(path: Path) -> None:
    if os.path.lexists(os.path.expanduser(path)):
        raise BadInput(f"{path}: exists already. Give --experiment another file.")


def write_experiment(path: Path, levers: Sequence[HistoryLever]) -> None:
    """Writes an arm for each lever that has one, after the arms to compare them with."""
    testable = [lever for lever in levers if lever.arm and lever.model and lever.base_model]
    if not testable:
        raise BadInput(
            "--experiment: these logs show no lever that a run could check. Select more of them "
            "with --since all, or start from `threeclocks init`."
        )
    bases = [str(lever.base_model) for lever in testable]
    tables = [
        f"[arms.{arm_name(model)}]\nmodel = {_quoted(model)}\n"
        for model in sorted(dict.fromkeys(bases), key=bases.count, reverse=True)
    ]
    tables += map(_arm, testable)
    try:
        with open(os.path.expanduser(path), "x", encoding="utf-8") as file:
            file.write("\n".join([_OPENING, *tables]))
    except OSError as error:
        raise BadInput(
            f"{path}: cannot be written ({error.strerror}). Give --experiment another file."
        ) from None


def _arm(lever: HistoryLever) -> str:
    comment = f"# Compare it with {arm_name(str(lever.base_model))}."
    table = f"[arms.{lever.arm}]\nmodel = {_quoted(str(lever.model))}\n{_own_keys(lever)}"
    if lever.name == "other-provider":
        comment += " It needs that provider's key: remove the # below if you have one."
        table = textwrap.indent(table, "# ")
    return f"{comment}\n{table}"


def _own_keys(lever: HistoryLever) -> str:
    if lever.name == "fast-mode":
        return 'speed = "fast"\n'
    if lever.name == "context":
        return f"context = {{ compact_at = {COMPACT_AT_TOKENS} }}\n"
    if lever.name == "search":
        provider = str(lever.model).partition("/")[0]
        return f"search = {{ model = {_quoted(_QUICK_MODELS[provider])} }}\n"
    return ""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
