"""Reads SWE-bench's rows from JSON or JSON Lines."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from threeclocks.authoring.json_rows import EXPORT_HINT, read_json_rows
from threeclocks.errors import BadInput
from threeclocks.spec.files import not_blank, validate
from threeclocks.spec.harbor import ImageName

_HEADER = re.compile(
    r'^diff --git "?a/(.+?)"? "?b/(.+?)"?$'
    r"|^--- (?:a/(.+?)|/dev/null)(?:\t.*)?\n\+\+\+ (?:b/(.+?)|/dev/null)(?:\t.*)?$",
    re.MULTILINE,
)


def paths_in(patch: str) -> list[str]:
    """The paths of the files that a patch changes."""
    return sorted({path for header in _HEADER.findall(patch) for path in header if path})


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value.strip(), re.ASCII):
            raise ValueError(f"should be {what}")
        return value.strip()

    return AfterValidator(check)


def _test_ids(value: Any) -> Any:
    if not value:
        return []
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise ValueError("should be a list of test ids, or that list as a JSON string") from None


def _patch(value: str) -> str:
    if value.strip() and not paths_in(value):
        raise ValueError("should be a patch as 'git diff' writes it")
    if any({"", "..", ".git"} & set(path.lower().split("/")) for path in paths_in(value)):
        raise ValueError("names a path outside the repository's files")
    # git treats a patch whose last line has no newline as corrupt.
    return value.removesuffix("\n") + "\n" if value.strip() else ""


def _test_id(value: str) -> str:
    not_blank(value)
    return value  # a space at either end may be a part of a test's parameters


Tests = Annotated[tuple[Annotated[str, AfterValidator(_test_id)], ...], BeforeValidator(_test_ids)]
Patch = Annotated[str, BeforeValidator(lambda value: value or ""), AfterValidator(_patch)]


class Row(BaseModel):
    """One SWE-bench instance. Other columns are ignored: hints_text often gives the answer away."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    instance_id: Annotated[
        str, _matching(r"\w[\w.-]{0,199}", "a plain name, such as 'org__app-12'")
    ]
    repo: Annotated[str, _matching(r"\w[\w.-]*(/\w[\w.-]*)*", "a repository, such as 'org/app'")]
    base_commit: Annotated[str, _matching(r"[0-9a-fA-F]{7,40}", "a commit's id")]
    problem_statement: Annotated[str, AfterValidator(not_blank)]
    patch: Patch = ""
    test_patch: Patch
    FAIL_TO_PASS: Annotated[Tests, Field(min_length=1)]
    PASS_TO_PASS: Tests = ()
    image: ImageName | None = Field(None, validation_alias=AliasChoices("image", "docker_image"))

    @property
    def prebuilt(self) -> str:
        """The name of the row's prebuilt image."""
        name = f"swebench/sweb.eval.x86_64.{self.instance_id}:latest"
        return self.image or name.lower().replace("__", "_1776_")


def read_rows(file: Path) -> dict[str, Row]:
    """The rows, by their place in the file. Raises BadInput for the first that is invalid."""
    rows: dict[str, Row] = {}
    seen = set()
    for number, value in enumerate(read_json_rows(file), 1):
        where = f"{file}: row {number}"
        if not isinstance(value, dict):
            raise BadInput(f"{where}: should be an object with instance_id, repo and the rest.")
        row = rows[where] = validate(Row, value, where)
        if row.instance_id.lower() in seen:
            raise BadInput(f"{where}: instance_id: an earlier row has it too. Remove one.")
        seen.add(row.instance_id.lower())
    if not rows:
        raise BadInput(f"{file}: has no rows. {EXPORT_HINT}")
    return rows
