"""What every kind of project has in common."""

import fnmatch
import posixpath
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from threeclocks.accept.workspace.patterns import Patterns, folders_of
from threeclocks.accept.workspace.protection import PROTECTED
from threeclocks.authoring.carried import to_junit
from threeclocks.authoring.mining.options import DEFAULT_BASE, MiningOptions, is_under
from threeclocks.sandbox.protocol import File

NAMED_AS_TEST = re.compile(r"(?i:^tests?[_.-]|[_.-](tests?|spec)\.)|Tests?\.\w+$|\.bats$")
_TEST_FOLDERS = Patterns(f"**/{name}/" for name in ("spec", "fixtures"))
_DEPENDENCY_FILES = (
    *("*requirements*.txt", "constraints*.txt", "pyproject.toml", "setup.cfg", "Pipfile", "*.lock"),
    *("package.json", "package-lock.json", "pnpm-*.yaml", ".npmrc", "go.mod", "go.sum"),
    *("Cargo.toml", "Gemfile", "*.gemspec", "pom.xml", "*.gradle", "*.gradle.kts", "composer.json"),
)
# A task's scripts need Python, and its solution git. Other people's images may have neither.
_ADD_TOOLS = (
    "{ { command -v python3 && command -v git; } >/dev/null"
    " || { apt-get update -qq && apt-get install -qq -y python3 git; } || apk add python3 git; }"
)


@dataclass(frozen=True)
class Tree:
    """The files of one commit."""

    paths: Collection[str]
    read: Callable[[str], bytes]

    def text(self, *parts: str) -> str:
        """A file's text, which is empty if there is no such file."""
        path = posixpath.normpath(posixpath.join(*parts))
        return self.read(path).decode("utf-8-sig", errors="replace") if path in self.paths else ""

    def folders_with(self, names: Collection[str], below: Sequence[str]) -> list[str]:
        """The folders that hold one of `names` and lie above all of `below`, the nearest first."""
        shared = posixpath.commonpath(below) if below else ""
        folders = dict.fromkeys(reversed(["", *folders_of(shared), shared]))
        return [
            folder
            for folder in folders
            if any(posixpath.join(folder, name) in self.paths for name in names)
        ]

    def named(self, names: Collection[str], under: str = "") -> list[str]:
        """The paths of the files with one of these names, in or below the folder `under`."""
        inside = (path for path in self.paths if is_under(path, under))
        return sorted(path for path in inside if posixpath.basename(path) in names)


@dataclass(frozen=True)
class Build:
    """The keys of `[workspace]` that make a project ready for its tests."""

    install: str | None = None
    install_files: tuple[str, ...] = ()
    setup: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    warning: str | None = None  # how it differs from what the project asks for

    @property
    def keys(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ("install", "install_files", "setup", "env")}


class Project(ABC):
    """A project in the folder `root`, at the commit where a task would start."""

    sandbox = DEFAULT_BASE
    protect: tuple[str, ...] = ()  # its tests that are not protected by default
    has_hash_seed = False  # whether PYTHONHASHSEED may sway its tests

    def __init__(self, tree: Tree, root: str, options: MiningOptions) -> None:
        self.tree, self.root, self.options = tree, root, options
        self._also_protected = Patterns(self.protect)

    @classmethod
    @abstractmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self | None:
        """The project of this kind that the `changed` paths would be tested by, if there is one."""

    @classmethod
    @abstractmethod
    def is_in(cls, tree: Tree) -> bool:
        """Whether there is a project of this kind anywhere in the tree."""

    @abstractmethod
    def runnable(self, tests: Collection[str]) -> list[str]:
        """The files among `tests` that can be given to `command`."""

    @abstractmethod
    def command(self, tests: Sequence[str]) -> str:
        """The shell command that runs these tests, and writes JUnit XML to $RESULTS."""

    @abstractmethod
    def detected_builds(self) -> list[Build]:
        """The ways to install it that its files suggest, the best first."""

    def is_test(self, path: str) -> bool:
        """Whether a file is a test or supports one. A deeper `testing/` is often source."""
        in_testing = is_under(path, posixpath.join(self.root, "testing"))
        # Other languages keep tests in these folders. In Python they are packages like any other.
        in_test_folder = _TEST_FOLDERS.match(path) and not path.endswith(".py")
        is_protected = PROTECTED.match(path) or self._also_protected.match(path)
        return in_testing or bool(is_protected or in_test_folder)

    def may_hold_tests(self, path: str) -> bool:
        """Whether a source file may have tests inside it."""
        return False

    def split(self, text: str) -> tuple[str, str]:
        """A source file's code, and the tests that are inside it."""
        return text, ""

    def carried_files(self, after: Tree) -> list[File]:
        """What its command needs in a task's tests/. `after` is the commit that is mined."""
        return [carried_file(to_junit.__file__)]

    def suite(self, changed: Sequence[str], removed: Collection[str]) -> list[str]:
        """What the regression check runs. Given no files, the runner finds them all itself."""
        if not self.options.whole_suite:
            return list(changed)
        if all(is_under(self.root, folder) for folder in self.options.paths):
            return []
        return self.every_test_file(changed, removed)

    def every_test_file(self, changed: Sequence[str], removed: Collection[str]) -> list[str]:
        """The test files under the `--path`s that are of the same languages as `changed`."""
        suffixes = {posixpath.splitext(path)[1] for path in changed}
        alike = (path for path in self.tree.paths if posixpath.splitext(path)[1] in suffixes)
        others = {path for path in alike if self.is_test(path) and self.options.covers(path)}
        return sorted({*changed, *self.runnable({*others.difference(removed), *changed})})

    def narrowed(self, files: Sequence[str], ids: Collection[str]) -> list[str]:
        """What to give `command` so that it runs at least the tests `ids`, which are in `files`."""
        return list(files)

    def builds(self) -> list[Build]:
        """The ways to install it, to be tried in order: as the options say, or as its files do."""
        options = self.options
        if options.install:
            files = options.install_files or self._dependency_files()
            builds = [Build(options.install, files, options.setup)]
        elif options.setup:
            builds = [Build(setup=options.setup)]
        else:
            builds = self.detected_builds()
            if options.has_own_image and builds[-1].install:
                builds.append(Build(warning="it has only the packages of its image"))
        if not options.has_own_image:
            return builds
        return [
            replace(build, install=" && ".join(filter(None, (_ADD_TOOLS, build.install))))
            for build in builds
        ]

    def from_root(self, paths: Sequence[str]) -> list[str]:
        """Paths as arguments of a command that runs in the project's folder."""
        inside = (path.removeprefix(posixpath.join(self.root, "")) for path in paths)
        return [f"./{path}" if path.startswith("-") else path for path in inside]

    def _dependency_files(self) -> tuple[str, ...]:
        above = {"", *(folder for path in self.options.paths for folder in folders_of(path))}
        files = []
        for path in sorted(self.tree.paths):
            folder, name = posixpath.split(path)
            known = posixpath.basename(folder) == "requirements" or any(
                fnmatch.fnmatchcase(name, pattern) for pattern in _DEPENDENCY_FILES
            )
            if known and (self.options.covers(path) or folder in above) and not self.is_test(path):
                files.append(path)
        return tuple(files)


def in_folder(root: str, command: str) -> str:
    return f"cd {shlex.quote(root)} && {command}" if root else command


def carried_file(script: str) -> File:
    """One of our scripts, as a file of a task's tests/."""
    return File(f"tests/{Path(script).name}", "file", Path(script).read_bytes())


def junit_command(runner: str, options: Sequence[str], tests: Sequence[str]) -> str:
    """The command that runs tests through to_junit.py."""
    return f'python3 -I "$TESTS/to_junit.py" {shlex.join([runner, *options, "--", *tests])}'
