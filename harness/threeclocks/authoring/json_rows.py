"""Reads the rows of a file of JSON or JSON Lines, such as pull requests or SWE-bench's."""

import json
import re
from pathlib import Path
from typing import Any

from threeclocks.errors import BadInput

EXPORT_HINT = "Export the rows as JSON or JSON Lines."
_NOT_SPACE = re.compile(r"\S")


def read_json_rows(file: Path) -> list[Any]:
    """The values in the file. A list at the top stands for its items."""
    text, decoder = _read(file), json.JSONDecoder()
    rows, position = [], 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            problem = f"line {error.lineno} is not JSON ({error.msg})"
            raise BadInput(f"{file}: {problem}. {EXPORT_HINT}") from None
        except ValueError:  # Python reads no integer of more than 4,300 digits
            raise BadInput(f"{file}: holds a number with too many digits. {EXPORT_HINT}") from None
        except RecursionError:
            raise BadInput(f"{file}: is nested too deeply. {EXPORT_HINT}") from None
        rows += value if isinstance(value, list) else [value]
    return rows


def _read(file: Path) -> str:
    """The file's text. An export may be larger than `read_text` lets a typed file be."""
    try:
        data = file.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise BadInput(f"{file}: cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{file}: is not text. {EXPORT_HINT}") from None
