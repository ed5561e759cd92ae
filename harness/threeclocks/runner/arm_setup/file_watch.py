"""Telling whether the model used any of an arm's files."""

import re
from collections.abc import Sequence

from threeclocks.spans import names
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.given_files import GivenFile

_FRONT_MATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.DOTALL)


class FileWatch:
    """Whether the model met any of an arm's `files`: it was shown one's text, or named its path."""

    def __init__(self, files: Sequence[GivenFile]) -> None:
        self.was_used = False
        self._paths = [file.path for file in files]
        documents = [file for file in files if file.path.lower().endswith(".md")]
        self._lines = [line for file in documents if (line := _longest_line(file))]
        # Any other file, such as a tool's settings, may have its effect unseen.
        self._can_tell = len(documents) == len(files)

    def model_read(self, text: str) -> None:
        self.was_used = self.was_used or any(line in text for line in self._lines)

    def model_wrote(self, text: str) -> None:
        self.was_used = self.was_used or any(path in text for path in self._paths)

    def record(self, attempt: ActiveSpan) -> None:
        if self._paths and (self.was_used or self._can_tell):
            attempt.set({names.FILES_USED: self.was_used})


def _longest_line(file: GivenFile) -> str:
    """The line to recognise a file by. A skill's front matter is shown even if never used."""
    text = _FRONT_MATTER.sub("", file.data.decode("utf-8-sig", errors="replace"))
    return max((line.strip() for line in text.splitlines()), key=len, default="")
