"""A mined task's instruction, from a commit or a pull request."""

import re
from pathlib import Path

from threeclocks.authoring.audit.flags import CLOSING
from threeclocks.authoring.json_rows import read_json_rows
from threeclocks.authoring.mining.history import Commit
from threeclocks.errors import BadInput
from threeclocks.spec.files import refuse_deep_nesting
from threeclocks.text import well_formed

_TRAILER = re.compile(r"^([\w-]+-by|change-id|cc): .*\n?", re.IGNORECASE | re.MULTILINE)
_NUMBER = re.compile(r"^Merge pull request #(\d+)|\(#(\d+)\)$")


class PullRequests:
    """The texts of pull requests, by commit and by number, from `gh pr list --json`."""

    def __init__(self, file: Path | None) -> None:
        self._by_commit: dict[str, str] = {}
        self._by_number: dict[str, str] = {}
        if file is None:
            return
        rows = read_json_rows(file)
        refuse_deep_nesting(rows, file)
        for number, row in enumerate(rows, 1):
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
                self._by_commit[commit] = text
            if row.get("number"):
                self._by_number[str(row["number"])] = text

    def text_of(self, commit: Commit) -> str | None:
        """The text of the pull request that a commit's id or subject names, if there is one."""
        for length in range(7, len(commit.id) + 1):  # the file may abbreviate the id
            if text := self._by_commit.get(commit.id[:length]):
                return text
        named = _NUMBER.search(commit.subject)
        return self._by_number.get(named[1] or named[2]) if named else None


def instruction(text: str) -> str | None:
    """The instruction for a commit's or a pull request's text. None if that says nothing."""
    text = re.sub(r"<!--.*?-->", "", well_formed(text).replace("\r\n", "\n"), flags=re.DOTALL)
    subject, _, body = text.strip().partition("\n")
    text = f"{subject}\n{_TRAILER.sub('', body)}".strip()
    return f"{text}\n\n{CLOSING}\n" if text else None
