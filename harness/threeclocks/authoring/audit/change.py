"""A mined task as the audit sees it: what its solution and its tests change in the parent."""

import ast
import difflib
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from threeclocks.authoring.audit.tokens import CodeToken, is_code, tokens
from threeclocks.authoring.carried import inline_tests
from threeclocks.sandbox.folder import read_folder
from threeclocks.sandbox.images import upstream
from threeclocks.sandbox.protocol import File
from threeclocks.spec.task import Task

PATCH = "solution/change.patch"
_HIDDEN = "tests/files/"
_PATCHED_FILE = re.compile(r"^--- (?:a/)?(.*?)\t?\n\+\+\+ (?:b/)?(.*?)\t?$", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+ \\].*\n)*)", re.MULTILINE)
_FUNCTION = re.compile(
    r"\s*(?:pub(?:\(\w+\))? |export |async )*(?:def|fn|func|function) (?:\(.*?\) )?(\w+)"
)
# Type tests, examples and benchmarks change with the source, and are no part of a solution.
_BESIDE_THE_SOURCE = re.compile(
    r"(^|/)(_?examples?|bench\w*|fuzz|typings?)/|\.(test-)?d\.ts$|\.(toml|cfg|ini|mod|sum)$"
    r"|(^|/)package(-lock)?\.json$"
)


@dataclass(frozen=True)
class ChangedFile:
    """A file's text before and after a commit."""

    path: str
    before: str
    after: str
    ignored_lines: Collection[int] = ()  # of `after`: tests that decide no verdict

    @cached_property
    def _changed_lines(self) -> tuple[set[int], set[int]]:
        """The numbers of the lines that it removes, and of those that it adds."""
        old, new = (
            [line.strip() for line in text.split("\n")] for text in (self.before, self.after)
        )
        removed: set[int] = set()
        added: set[int] = set()
        opcodes = difflib.SequenceMatcher(None, old, new).get_opcodes()
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag != "equal":
                removed.update(range(old_start, old_end))
                added.update(range(new_start, new_end))
        return removed, added.difference(self.ignored_lines)

    @cached_property
    def old_tokens(self) -> list[CodeToken]:
        return list(tokens(self.path, self.before))

    @cached_property
    def added(self) -> list[CodeToken]:
        lines = self._changed_lines[1]
        return [
            token for token in tokens(self.path, self.after) if not lines.isdisjoint(token.lines)
        ]

    @cached_property
    def removed(self) -> list[CodeToken]:
        lines = self._changed_lines[0]
        return [token for token in self.old_tokens if not lines.isdisjoint(token.lines)]

    @cached_property
    def added_code(self) -> str:
        """The added code with a space after each token, and each string emptied."""
        return "".join(
            '"" ' if token.kind == "string" else f"{token.text} " for token in self.added
        )

    @property
    def edited_functions(self) -> set[str]:
        """The names of the functions in which it adds or removes code."""
        names = set()
        for text, changed in ((self.before, self.removed), (self.after, self.added)):
            changed_lines = {token.lines[0] for token in changed}
            function = None
            for number, line in enumerate(text.split("\n")):
                if header := _FUNCTION.match(line):
                    function = header[1]
                if function and number in changed_lines:
                    names.add(function)
        return names

    @property
    def size(self) -> int:
        """How many lines of code it adds or removes, whichever is more."""
        return max(len({token.lines[0] for token in side}) for side in (self.added, self.removed))

    @property
    def diff(self) -> str:
        old, new = self.before.split("\n"), self.after.split("\n")
        return "\n".join(difflib.unified_diff(old, new, self.path, self.path, n=8, lineterm=""))


@dataclass(frozen=True)
class MinedChange:
    """The source and the tests that a commit changes, and the texts of the commit before it."""

    source: Sequence[ChangedFile]
    tests: Sequence[ChangedFile]
    parent: Mapping[str, str]
    behaviour: Sequence[str]  # the ids of the tests that count; empty before any has been run

    @property
    def size(self) -> int:
        return sum(file.size for file in self.source)

    @cached_property
    def parent_text(self) -> str:
        return "\n".join([*self.parent, *self.parent.values()])

    @classmethod
    def of_task(cls, task: Task) -> "MinedChange":
        pin = upstream.pin(task)
        return cls.of(read_folder(task.folder), texts_of(upstream.files(pin) if pin else ()))

    @classmethod
    def of(cls, task_files: Sequence[File], parent: Mapping[str, str]) -> "MinedChange":
        texts = texts_of(task_files)
        behaviour: list[str] = []
        with suppress(ValueError, TypeError):  # `tasks check` says what is wrong with the list
            behaviour = list(map(str, json.loads(texts.get("tests/behaviour.json", "[]"))))
        source, tests = [], []
        for path, after in _patched(texts.get(PATCH, ""), parent):
            before = parent.get(path, "")
            if path.endswith(".rs"):
                (before, old_tests), (after, new_tests) = map(inline_tests.split, (before, after))
                if new_tests != old_tests:
                    tests.append(ChangedFile(path, old_tests, new_tests))
            if is_code(path) and not _BESIDE_THE_SOURCE.search(path):
                source.append(ChangedFile(path, before, after))
        for name, after in texts.items():
            if name.startswith(_HIDDEN):
                path = name.removeprefix(_HIDDEN)
                ignored = _other_tests(after, behaviour) if path.endswith(".py") else ()
                tests.append(ChangedFile(path, parent.get(path, ""), after, ignored))
        return cls(source, tests, parent, behaviour)


def texts_of(files: Sequence[File]) -> dict[str, str]:
    """The text of each file that is not binary, by its path."""
    return {
        file.path: file.data.decode(errors="replace") for file in files if b"\0" not in file.data
    }


def _patched(patch: str, parent: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The path and the new text of each text file that a git patch changes."""
    for section in re.split(r"^diff --git .*\n", patch, flags=re.MULTILINE):
        if not (names := _PATCHED_FILE.search(section)):
            continue
        path = names[1] if names[2] == "/dev/null" else names[2]
        lines = parent.get(path, "").split("\n")
        for start, length, body in reversed(_HUNK.findall(section)):
            old_lines = int(length or 1)
            first = int(start) - 1 if old_lines else int(start)
            new = [line[1:] for line in body.split("\n") if line.startswith((" ", "+"))]
            lines[first : first + old_lines] = new
        yield path, "\n".join(lines)


def _other_tests(module: str, behaviour: Sequence[str]) -> set[int]:
    """The lines of pytest's test functions that are not among `behaviour`."""
    counted = {test_id.partition("[")[0].rpartition("::")[2] for test_id in behaviour}
    try:
        nodes = list(ast.walk(ast.parse(module)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return set()
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    if counted.isdisjoint(function.name for function in functions):
        return set()  # it may be a helper, or the tests may be named in another way
    lines: set[int] = set()
    for function in functions:
        if function.name.startswith("test") and function.name not in counted:
            first = min(node.lineno for node in (function, *function.decorator_list))
            lines.update(range(first - 1, function.end_lineno or first))
    return lines
