"""Writing the TOML of a task file."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.spec.files import read_text
from threeclocks.text import well_formed


def toml_value(value: object) -> str:
    """A string, number, boolean, list or mapping as TOML on one line."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{key} = {toml_value(inner)}" for key, inner in value.items())
        return f"{{ {pairs} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_table(name: str, keys: Mapping[str, object]) -> str:
    """A table, after a blank line. Empty values are left out, but `false` is kept."""
    given = {key: value for key, value in keys.items() if value or value is False}
    return f"\n[{name}]\n" + "".join(
        f"{key} = {toml_value(value)}\n" for key, value in given.items()
    )


def set_metadata(file: Path, key: str, value: object) -> None:
    """Sets one key of a mined task's `[metadata]`, and leaves the rest of the file as it is."""
    line = well_formed(f"{key} = {toml_value(value)}\n")
    text = re.sub(rf"(?m)^{key} = .*\n", "", read_text(file))
    text, tables = re.subn(r"(?m)^\[metadata\].*\n", lambda table: table[0] + line, text)
    if tables != 1:
        raise BadInput(f"{file}: should have one line that reads [metadata]. Put it back.")
    file.write_text(text, "utf-8")
