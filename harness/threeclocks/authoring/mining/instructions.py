"""A mined task's instruction, from a commit or a pull request."""

import json
import re
from pathlib import Path
from typing import Any

from threeclocks.authoring.audit.flags import CLOSING
from threeclocks.authoring.mining.history import Commit
from threeclocks.errors import BadInput
from threeclocks.spec.files import read_text, refuse_deep_nesting, too_deep
from threeclocks.text import well_formed

_TRAILER = re.compile(r"^([\w-]+-by|change-id|cc): .*\n?", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")


class PullRequests:
    """The texts of pull requests, by commit and by number, from `gh pr list --json`."""

    def __init__(self, file: Path | None) -> None:
        self._texts: dict[str, str] = {}
        self._numbers: dict[str, str] = {}
        for number, row in enumerate(_rows(file) if file else (), 1):
            row = row if isinstance(row, dict) else {}
            parts = [row.get("title"), row.get("body")]
            text = "\n\n".join(
                part.strip() for part in parts if isinstance(part, str) and part.strip()
            )
            commit = row.get("commit") or row.get("mergeCommit") or row.get("merge_commit_sha")
            commit = str(commit.get("oid", "") if isinstance(commit, dict) else commit).lower()
            has_commit = re.fullmatch("[0-9a-f]{7,64}", commit)
            if not text or not (has_commit or row.get("number")):
                raise BadInput(
                    f"{file}: entry {number}: needs a 'title' or a 'body', and a 'number' or a "
                    "'commit' of at least 7 digits."
                )
            if has_commit:
                self._texts[commit] = text
            if row.get("number"):
                self._numbers[str(row["number"])] = text

    def text_of(self, commit: Commit) -> str | None:
        """The text of the pull request that a commit's id or subject names, if there is one."""
        starts = (commit.id[:length] for length in range(7, len(commit.id) + 1))
        if text := next(filter(None, map(self._texts.get, starts)), None):
            return text
        named = _NUMBER.search(commit.subject)
        return self._numbers.get(named[1] or named[2]) if named else None


def _rows(file: Path) -> list[Any]:
    try:
        rows = _parsed(read_text(file), file)
    except RecursionError:
        raise too_deep(file) from None
    refuse_deep_nesting(rows, file)
    return rows


def _parsed(text: str, file: Path) -> list[Any]:
    try:
        value = json.loads(text)
    except ValueError as error:
        try:
            return [json.loads(line) for line in text.split("\n") if line.strip()]
        except ValueError:
            raise BadInput(f"{file}: is neither JSON nor JSON Lines ({error}).") from None
    return value if isinstance(value, list) else [value]


def instruction(text: str) -> str | None:
    """The instruction for a commit's or a pull request's text. None if that says nothing."""
    text = re.sub(r"<!--.*?-->", "", well_formed(text).replace("\r\n", "\n"), flags=re.DOTALL)
    subject, _, body = text.strip().partition("\n")
    text = f"{subject}\n{_TRAILER.sub('', body)}".strip()
    return f"{text}\n\n{CLOSING}\n" if text else None
