"""The path patterns of a task file, and the ignore rules of its starting workspace."""

import contextlib
import fnmatch
import re
from collections.abc import Iterable, Iterator, Mapping

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

# What tools leave behind. It counts for nothing even where the task itself came with it:
# a compiled file could stand in for the source beside it.
LITTER_FOLDERS = frozenset(
    {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"}
)
_LITTER_FILES = re.compile(r".*\.py[co]|\.coverage(\..*\.\w+)?|\.DS_Store", re.DOTALL)


def is_litter(path: str) -> bool:
    """Whether `path` is something that tools leave behind, such as a cache."""
    parts = path.split("/")
    in_folder = any(part.lower() in LITTER_FOLDERS for part in parts)
    return in_folder or bool(_LITTER_FILES.fullmatch(parts[-1]))


def folders_of(path: str) -> Iterator[str]:
    """The folders above a path: `a`, then `a/b`, for `a/b/c`."""
    return (path[:at] for at, letter in enumerate(path) if letter == "/")


class Patterns:
    """Patterns as in .gitignore, except that a plain name means the one at the top."""

    def __init__(self, patterns: Iterable[str]) -> None:
        anchored = (re.sub(r"^(!?)([^/*?\[]+/?)$", r"\1/\2", pattern) for pattern in patterns)
        self._patterns = _compiled(anchored)

    def match(self, path: str) -> bool | None:
        """What the last pattern that fits says: True, or False if it has `!`. None if none fits."""
        fitting = (pattern for pattern in reversed(self._patterns) if pattern.match_file(path))
        return next((pattern.include for pattern in fitting), None)


class Ignores:
    """Whether git would ignore a path, given the text of each folder's .gitignore."""

    def __init__(self, by_folder: Mapping[str, str]) -> None:
        self._lines = {
            folder: re.split(r"\r?\n", text.removeprefix("\ufeff"))
            for folder, text in by_folder.items()
        }
        self._rules = {
            folder: [_Rule(pattern) for pattern in reversed(_compiled(lines))]
            for folder, lines in self._lines.items()
        }
        self._folders: dict[str, bool] = {}

    def file(self, path: str) -> bool:
        """Whether a file is ignored, by a rule of its own or by one for a folder above it."""
        return any(map(self.folder, folders_of(path))) or self._is_ignored(path, is_folder=False)

    def folder(self, path: str) -> bool:
        """Whether a rule names this very folder."""
        if path not in self._folders:
            self._folders[path] = self._is_ignored(path, is_folder=True)
        return self._folders[path]

    def names_everywhere(self) -> set[str]:
        """Names of folders that are ignored wherever they lie, even if they are made later."""
        exceptions = [
            line[1:].rstrip("/ ").rpartition("/")[2]
            for lines in self._lines.values()
            for line in lines
            if line.startswith("!")
        ]
        plain = (re.fullmatch(r"([\w.-]+)/?", line) for line in self._lines.get("", ()))
        return {
            match[1]
            for match in plain
            if match
            and not any(fnmatch.fnmatchcase(match[1], exception) for exception in exceptions)
        }

    def _is_ignored(self, path: str, *, is_folder: bool) -> bool:
        for folder in reversed(["", *folders_of(path)]):
            inside = path[len(folder) :].lstrip("/")
            for rule in self._rules.get(folder, ()):
                if rule.matches(inside, is_folder):
                    return rule.ignores
        return False


class _Rule:
    """A line of a .gitignore. pathspec also matches what lies under a match, where git does not."""

    def __init__(self, pattern: GitIgnoreSpecPattern) -> None:
        self.ignores = bool(pattern.include)
        self._whole = pattern
        line = str(pattern.pattern).rstrip().removeprefix("!")
        steps = line.strip("/").split("/")
        self._last = _compiled([f"/{'*' if steps[-1] == '**' else steps[-1]}"])
        self._folders_only = line.endswith("/")
        self._depth = len(steps) - steps[:-1].count("**")
        self._any_depth = "**" in steps or "/" not in line.rstrip("/")

    def matches(self, path: str, is_folder: bool) -> bool:
        if self._folders_only and not is_folder:
            return False
        if not self._whole.match_file(f"{path}/" if is_folder else path):
            return False
        steps = path.split("/")
        deep_enough = len(steps) >= self._depth if self._any_depth else len(steps) == self._depth
        return deep_enough and all(pattern.match_file(steps[-1]) for pattern in self._last)


def _compiled(lines: Iterable[str]) -> list[GitIgnoreSpecPattern]:
    patterns = []
    for line in lines:
        # Like git, pass over a line that is no pattern.
        with contextlib.suppress(ValueError, re.error):
            patterns.append(GitIgnoreSpecPattern(line))
    return [pattern for pattern in patterns if pattern.include is not None]
