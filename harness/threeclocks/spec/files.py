"""Reading the files that users type, and saying what is wrong with them."""

import codecs
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from threeclocks.errors import BadInput, nearest

MAX_FILE_BYTES = 16 * 2**20
MAX_DEPTH = 64  # of tables and lists; the code that copies and stores them is recursive


def key_error(key: str, message: str) -> PydanticCustomError:
    """An error about one key of the table that is being validated."""
    return PydanticCustomError("mistake", "{message}", {"key": key, "message": message})


class TomlTable(BaseModel):
    """A TOML table whose keys are all known."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        return cls.only_known(data)

    @classmethod
    def only_known(cls, data: Any) -> Any:
        """Returns `data`, or raises for an unknown key. A subclass may add rules of its own."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise key_error(key, f"unknown key. {nearest(key, cls.model_fields)}")
            if isinstance(data[key], str) and "\0" in data[key]:
                raise key_error(key, "holds a NUL character. Remove it.")
        return data


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _as_word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def not_blank(text: str) -> str:
    """`text` without the space around it. Raises ValueError if nothing is left."""
    if not text.strip():
        raise ValueError("is empty. Give it a value.")
    return text.strip()


def check_variable(name: str, value: str, where: str) -> None:
    """Raises BadInput for an environment variable that no process can be given."""
    if not name or "=" in name or "\0" in name + value:
        raise BadInput(f"{where}: {name!r} cannot be a variable. Rename it.")


OneOrMany = BeforeValidator(_as_list)
AnyCase = BeforeValidator(_as_word)
Number = BeforeValidator(_not_a_flag)
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], OneOrMany]
Count = Annotated[int, Field(ge=1), Number]
Positive = Annotated[float, Field(gt=0), Number]
NotNegative = Annotated[float, Field(ge=0), Number]

T = TypeVar("T", bound=BaseModel)


def read_text(path: Path) -> str:
    """The text of `path`, whatever byte-order mark and line ends its editor gave it."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{path}: is larger than {MAX_FILE_BYTES >> 20} MiB. Make it smaller.")
    return text_of(data, path)


def text_of(data: bytes, path: Path | str) -> str:
    """A file's bytes as `read_text` gives them. `path` begins the message if they are no text."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's keys. Raises BadInput, with the likely fix, if it cannot be read."""
    text = read_text(path)
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: is not valid TOML: {error}. {_toml_hint(text, error)}") from None
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError:  # Python reads no integer of more than 4,300 digits
        raise BadInput(f"{path}: holds a number with too many digits. Shorten it.") from None
    refuse_deep_nesting(data, path)
    return data


def _too_deep(origin: Path | str) -> BadInput:
    return BadInput(f"{origin}: is nested too deeply. Keep to {MAX_DEPTH} levels.")


def refuse_deep_nesting(data: object, origin: Path | str) -> None:
    """Raises BadInput past MAX_DEPTH. A parser may read more levels than its callers can."""
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        tables = [value.values() for value in level if isinstance(value, Mapping)]
        lists = [value for value in level if isinstance(value, list | tuple)]
        # Each value is kept once, by identity, since one that is given in Python may hold itself.
        level = list(
            {id(child): child for values in (*tables, *lists) for child in values}.values()
        )
        if not level:
            return
    raise _too_deep(origin)


def _toml_hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    # The line itself is never shown: it may hold a key.
    at = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(at[1]) - 1] if at else ""
    if re.search("[“”‘’]", line):
        return 'Replace the curly quotes with straight ones (").'
    if "\u00a0" in line:
        return "Replace the non-breaking space with an ordinary one."
    if "\\" in line:
        return "Put text that holds backslashes in single quotes."
    return 'Write each setting once, as key = "text" or key = 1.5.'


def validate(table: type[T], data: Mapping[str, Any], origin: Path | str) -> T:
    """`data` as a `table`, or an error that names `origin`, the key and the fix."""
    refuse_deep_nesting(data, origin)
    try:
        return table.model_validate(data)
    except ValidationError as error:
        lines = dict.fromkeys(f"{origin}: {_explain(details)}" for details in error.errors())
        raise BadInput("\n".join(lines)) from None


def _explain(error: ErrorDetails) -> str:
    """One of pydantic's errors as the key and a sentence."""
    # Values are never echoed: any of them may be a pasted key.
    context = error.get("ctx", {})
    where = [*error["loc"], *([context["key"]] if "key" in context else [])]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in where)
    match error["type"]:
        case "missing":
            message = "is missing. Add it."
        case "model_type" | "dict_type":
            message = 'should be a table, such as { key = "value" } or a [section].'
        case "too_short" | "string_too_short":
            message = "is empty. Give it a value."
        case _:
            message = re.sub(r"^(Value error, |Input )|, unable to parse.*", "", error["msg"])
    return f"{key.lstrip('.')}: {message}" if key else message
