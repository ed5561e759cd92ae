"""A commit that may make a task, and the files of that task."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from threeclocks.authoring.audit.change import PATCH, MinedChange
from threeclocks.authoring.audit.tokens import is_code, tokens
from threeclocks.authoring.check import CheckFailed
from threeclocks.authoring.mining import only
from threeclocks.authoring.mining.history import Commit, FileChange, GitHistory
from threeclocks.authoring.mining.instructions import instruction
from threeclocks.authoring.mining.options import DEFAULT_BASE, MiningOptions
from threeclocks.authoring.mining.projects.base import Build, Project, Tree, carried_file
from threeclocks.authoring.mining.projects.custom import CustomProject
from threeclocks.authoring.mining.projects.detect import projects_for
from threeclocks.authoring.task_toml import toml_table
from threeclocks.sandbox.protocol import File
from threeclocks.text import printable

JUDGING_SEED = 1  # the PYTHONHASHSEED of every verdict, so that the same work gets the same one
SOLVE = b'set -eu\ngit apply --whitespace=nowarn "$(dirname "$0")/change.patch"\n'
_MAX_FILES = 200
_REGULAR, _SUBMODULE = (0o100644, 0o100755), 0o160000
_LINT_SETTING = re.compile(r"#!?\[(?:allow|warn|deny|expect)\([^]]*\]")
_NOTE = """\
# Mined from a commit. Before you trust it, see that instruction.md states all that the tests in
# tests/behaviour.json demand, and does not give the answer away. Then set reviewed = true.
#
# only.py lays tests/files/ over the workspace, runs the command, and counts only the listed tests:
# those that the commit made pass (behaviour), and those that passed before too (regression).
"""


@dataclass(frozen=True)
class Candidate:
    """A commit that changes both tests and source, before any of its tests has been run."""

    commit: Commit
    project: Project
    instruction: str
    changed_paths: Sequence[str]
    changed_tests: Sequence[str]  # those that can be run
    suite: Sequence[str]  # what the regression check runs
    files: Sequence[File]  # all but task.toml, the lists of tests and the project's carried files

    def command(self, name: str, tests: Sequence[str], seed: int = JUDGING_SEED) -> str:
        """The command of the criterion `name`, which runs `tests` through only.py."""
        inner = self.project.command(tests)
        if self.project.has_hash_seed:
            inner = f"export PYTHONHASHSEED={seed}; {inner}"
        return f'python3 -I "$TESTS/only.py" {name} "$RESULTS" {shlex.quote(inner)}'

    def change(self) -> MinedChange:
        """The commit for a first audit, which knows only the files that the commit changes."""
        tree = self.project.tree
        parent = {path: tree.text(path) for path in self.changed_paths if path in tree.paths}
        return MinedChange.of(self.files, parent)

    def task_file(
        self,
        source: str,
        build: Build,
        accept: Mapping[str, str],
        unstated_names: Sequence[str] = (),
    ) -> File:
        """The task.toml. `source` is the repository's path from the task's folder."""
        project, options = self.project, self.project.options
        metadata = {"tags": ["mined"], "mined": True, "reviewed": False, "commit": self.commit.id}
        tables: dict[str, Mapping[str, object]] = {
            "metadata": {**metadata, "unstated_names": unstated_names}
        }
        base = {}
        if options.image:
            tables["environment"] = {"docker_image": options.image}
        elif options.dockerfile:
            base["dockerfile"] = options.dockerfile.path
        else:
            base["sandbox"] = project.sandbox if options.base == DEFAULT_BASE else options.base
        tables["workspace"] = {
            **base,
            "git": source,
            "commit": self.commit.parents[0],
            **build.keys,
        }
        tables["accept"] = {**accept, "protect": project.protect, "seconds": options.seconds}
        text = _NOTE + "".join(toml_table(name, keys) for name, keys in tables.items())
        return File("task.toml", "file", text.encode())


def folder_name(commit: Commit) -> str:
    words = re.findall(r"[a-z0-9]+", commit.subject.lower())[:5]
    return "-".join([commit.id[:8], *words])[:48].rstrip("-")


def list_file(name: str, items: Sequence[str]) -> File:
    """The file tests/NAME.json, which holds a list for only.py or listed.py."""
    return File(f"tests/{name}.json", "file", f"{json.dumps(list(items), indent=0)}\n".encode())


def tree_of(history: GitHistory, commit: str) -> Tree:
    return Tree(frozenset(history.paths(commit)), cache(partial(history.read, commit)))


def read_candidate(
    history: GitHistory, commit: Commit, text: str, options: MiningOptions
) -> Candidate:
    """Reads a commit as a candidate. Raises CheckFailed if its files alone rule it out."""
    changes = history.changes(commit)
    if len(changes) > _MAX_FILES:
        raise CheckFailed(f"it changes more than {_MAX_FILES} files")
    parent = tree_of(history, commit.parents[0])
    written = [change.path for change in changes if change.mode in _REGULAR]
    covered = [path for path in written if options.covers(path)]
    # With --path, a commit's tests may well lie outside it.
    projects = [*projects_for(parent, covered, options), *projects_for(parent, written, options)]
    first_failure = None
    for project in projects:
        try:
            return _as_candidate(history, commit, text, changes, project)
        except CheckFailed as failure:
            first_failure = first_failure or failure
    if first_failure:
        raise first_failure
    # No project was found. If the commit lacks tests or source anyway, this raises to say so.
    _changed_tests(history, commit, changes, CustomProject(parent, "", options))
    raise CheckFailed("it changes no test file of a known runner (for another, give --test)")


def _changed_tests(
    history: GitHistory, commit: Commit, changes: Sequence[FileChange], project: Project
) -> list[str]:
    """The files in which a commit writes tests. Raises CheckFailed unless it changes source too."""
    tests, only_tidied, changes_source = [], [], False
    for change in changes:
        path = change.path
        if project.is_test(path):
            if change.mode:
                tests.append(path)
                if change.mode in _REGULAR and path in project.tree.paths:
                    after = history.read(commit.id, path).decode(errors="replace")
                    if _is_same_code(path, project.tree.text(path), after):
                        only_tidied.append(path)
        elif is_code(path) and project.options.covers(path):
            if change.mode in _REGULAR and project.may_hold_tests(path):
                after = history.read(commit.id, path).decode(errors="replace")
                old_code, old_tests = project.split(project.tree.text(path))
                new_code, new_tests = project.split(after)
                if new_tests.strip() and not _is_same_code(path, old_tests, new_tests):
                    tests.append(path)
                if _is_same_code(path, old_code, new_code):
                    continue
            changes_source = True
    if not tests:
        raise CheckFailed("it changes no tests")
    if not changes_source:
        raise CheckFailed(f"it changes no source{' under --path' if project.options.paths else ''}")
    if tests == only_tidied:
        raise CheckFailed("it changes only the comments or layout of its tests")
    return tests


def _is_same_code(path: str, before: str, after: str) -> bool:
    """Whether two texts differ at most in comments, spaces and Rust's settings for lints."""
    if not path.endswith((".py", ".rs", ".go", ".js", ".ts")):
        return False
    old, new = (tokens(path, _LINT_SETTING.sub("", text)) for text in (before, after))
    return [token.text for token in old] == [token.text for token in new]


def _as_candidate(
    history: GitHistory, commit: Commit, text: str, changes: Sequence[FileChange], project: Project
) -> Candidate:
    options = project.options
    written = _changed_tests(history, commit, changes, project)
    covered = [path for path in written if options.covers(path)]
    if not (runnable := project.runnable(covered) or project.runnable(written)):
        raise CheckFailed("it changes no test file that can be run")
    tests = [change for change in changes if project.is_test(change.path)]
    _refuse_unsupported(changes, tests)
    if not (task_instruction := instruction(text)):
        raise CheckFailed("it has no message")
    other_paths = [change.path for change in changes if not project.is_test(change.path)]
    removed = [change.path for change in tests if not change.mode]
    files = [
        File("instruction.md", "file", task_instruction.encode()),
        File("solution/solve.sh", "file", SOLVE),
        File(PATCH, "file", history.patch(commit, other_paths)),
        carried_file(only.__file__),
        list_file("removed", removed),
    ]
    for change in tests:
        if change.mode:
            data, path = history.read(commit.id, change.path), f"tests/files/{change.path}"
            files.append(File(path, "executable" if change.mode & 0o100 else "file", data))
    if (dockerfile := options.dockerfile) and dockerfile.path not in project.tree.paths:
        files.append(File(f"workspace/{dockerfile.path}", "file", dockerfile.data))
    changed_paths = [change.path for change in changes if change.mode != _SUBMODULE]
    suite = project.suite(runnable, removed)
    return Candidate(commit, project, task_instruction, changed_paths, runnable, suite, files)


def _refuse_unsupported(changes: Sequence[FileChange], tests: Sequence[FileChange]) -> None:
    if any(change.mode == _SUBMODULE for change in changes):
        raise CheckFailed("it changes a submodule")
    if any(change.mode and change.mode not in _REGULAR for change in tests):
        raise CheckFailed("one of its test files is a link")
    for path in (change.path for change in tests):
        # The hidden tests are written to the host under these names.
        if printable(path) != path or {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise CheckFailed("one of its test files has no plain name")
