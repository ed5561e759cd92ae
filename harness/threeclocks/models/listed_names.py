"""Which models the installed SDKs name, and which of those they say will be shut down.

Their files are read and not imported, since importing an SDK takes a second or two.
"""

import ast
import functools
import importlib.util
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

SdkName = Literal["anthropic", "openai"]

_MODEL_TYPES = {
    "anthropic": ("types/model.py",),
    "openai": ("types/shared/chat_model.py", "types/shared/responses_model.py"),
}
_ANTHROPICS_DATES = "_data/deprecated_models.py"
# An item of the list that follows the names: - "a", "b": Announced shutdown date: 2026-12-11.
_OPENAIS_NOTE = re.compile(r'^- ((?:"[^"]+",?\s*)+):\s+([^.]+)\.', re.MULTILINE)


@functools.cache
def listed_names(sdk: SdkName) -> frozenset[str]:
    """The model names in the SDK's types. Empty if this release keeps them somewhere else."""
    return frozenset(
        node.value
        for file in _MODEL_TYPES[sdk]
        for literal in ast.walk(ast.parse(_source(sdk, file)))
        if isinstance(literal, ast.Subscript) and ast.unparse(literal.value) == "Literal"
        for node in ast.walk(literal.slice)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


@functools.cache
def deprecations(sdk: SdkName) -> Mapping[str, str]:
    """For each name that the SDK marks as deprecated, what it says, such as the last date."""
    if sdk == "anthropic":
        dated = re.findall(r'"([^"]+)":\s*"([^"]+)"', _source(sdk, _ANTHROPICS_DATES))
        return {name: f"end of life: {date}" for name, date in dated}
    notes = {}
    for file in _MODEL_TYPES[sdk]:
        for quoted, note in _OPENAIS_NOTE.findall(_source(sdk, file)):
            for name in re.findall(r'"([^"]+)"', quoted):
                notes[name] = " ".join((note[0].lower() + note[1:]).split())
    return notes


def _source(sdk: SdkName, file: str) -> str:
    spec = importlib.util.find_spec(sdk)
    path = Path(spec.origin).parent / file if spec and spec.origin else None
    return path.read_text(encoding="utf-8") if path and path.is_file() else ""
