"""Which of an agent's changes reach the commands. What could sway them stays as it started."""

import json
import posixpath
import re
import sys
import tomllib
from dataclasses import dataclass

import iniconfig

from threeclocks.accept.workspace.baseline import Baseline
from threeclocks.accept.workspace.patterns import Patterns, folders_of
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.sandbox.protocol import File
from threeclocks.spec.task import Task

_ANYWHERE = (
    # Tests
    *("tests", "test", "__tests__", "__mocks__", "__snapshots__", "testdata"),
    *("test_*.py", "*_test.py", "tests.py", "test.py", "*_test.go", "*_test.rb", "*_spec.rb"),
    *("*.test.*", "*.spec.*", "*Test.java", "*Test.kt", "*Test.php", "*.bats"),
    *("*_test.c", "*_test.cc", "*_test.cpp", "test_*.c", "test_*.sh", "*_test.sh"),
    # Their runners' configuration
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("jest.config.*", "vitest.config.*", ".mocharc.*", ".rspec", "phpunit.xml*"),
    # What Python and pytest load unasked
    *("sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "*.pth"),
    *("*.dist-info", "*.egg-info", "*.egg-link", "*.egg", "pyvenv.cfg"),
)
PROTECTED = Patterns(f"**/{name}" for name in _ANYWHERE)
_RUNNER_MODULES = frozenset(
    {
        *sys.stdlib_module_names,
        *("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "attr"),
        *("exceptiongroup", "tomli", "colorama", "xdist", "org"),  # 3.11's `copy` tries `org`
    }
)
# They can name the program that `npm test` runs. They are no tests, so mining must not hide them.
_LAUNCHER_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml")
_SHARED_CONFIGURATION = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_SKIPS = re.compile(rb"SkipTest|skipTest|Skipped\b|importorskip|xfail|pytest\b.{0,20}\bskip")
_COMMENT_OR_STRING = re.compile(
    rb"""#[^\n]*|"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*'""", re.DOTALL
)


@dataclass(frozen=True)
class CarriedChanges:
    """The part of an agent's changes that reaches the commands, and what does not."""

    files: tuple[File, ...]
    removed: tuple[str, ...]
    held_back: tuple[str, ...]
    links_out: tuple[str, ...]  # those of `held_back` that no key can free
    skippers: tuple[str, ...]  # carried code that has gained a way to skip a test
    rewrites_tests: bool  # the task has freed tests, and they were changed


class Protection:
    """Keeps the tests and their settings as they started, whatever the agent did to them."""

    def __init__(self, task: Task, baseline: Baseline) -> None:
        self._baseline = baseline
        self._task_patterns = Patterns(task.accept.protect)
        self._roots = {
            root for root in _import_roots(task) if f"{root}__init__.py" not in baseline.entries
        } | {""}
        self._modules = {
            module
            for path in baseline.entries
            if path.endswith(".py")
            for module in self._top_modules(path)
        }

    def carry(self, snapshot: Snapshot) -> CarriedChanges:
        """Divides a snapshot into what is carried to the commands and what is held back."""
        removed = [path for path in snapshot.removed if not self._protects(path, None)]
        kept = set(snapshot.removed) - set(removed)
        kept_folders = {folder for path in kept for folder in folders_of(path)}
        files = [
            file
            for path, file in snapshot.files.items()
            # A file may not take the place of a protected one's folder, nor the reverse.
            if path not in kept_folders
            and kept.isdisjoint(folders_of(path))
            and not _leads_out(file)
            and not self._protects(path, file)
        ]
        held_back = kept | (snapshot.files.keys() - {file.path for file in files})
        skippers = (file.path for file in files if self._gains_skips(file))
        rewrites_tests = any(PROTECTED.match(file.path) for file in files)
        return CarriedChanges(
            files=tuple(files),
            removed=tuple(removed),
            held_back=tuple(sorted(held_back)),
            links_out=tuple(path for path, file in snapshot.files.items() if _leads_out(file)),
            skippers=tuple(skippers),
            rewrites_tests=rewrites_tests,
        )

    def to_restore(self, snapshot: Snapshot) -> tuple[list[str], list[File]]:
        """The protected paths that differ from the start, and the files that started there."""
        unread = [path for path in snapshot.unread if self._protects(path, None)]
        touched = [*self.carry(snapshot).held_back, *unread]
        starts = (self._baseline.entries.get(path) for path in touched)
        originals = [
            File(start.path, start.kind, self._baseline.read(start.path) or b"")
            for start in starts
            if start and start.kind != "other" and start.kind != "untouched" and start.blob_id
        ]
        return touched, originals

    def _protects(self, path: str, now: File | None) -> bool:
        """Whether `path` stays as it started. `now` is its new content, or None if it is gone."""
        if (task_says := self._task_patterns.match(path)) is not None:
            return task_says
        if PROTECTED.match(path) or posixpath.basename(path) in _LAUNCHER_SETTINGS:
            return True
        if now is not None and self._shadows(now):
            return True
        if posixpath.basename(path) in _SHARED_CONFIGURATION:
            if now and now.kind == "link":
                return True
            before = _test_settings(path, self._baseline.read(path))
            return before != _test_settings(path, now.data if now else None)
        return False

    def _shadows(self, file: File) -> bool:
        """Whether it is part of a new module that would be imported in place of the runner's."""
        if file.kind != "link" and not file.path.endswith((".py", ".so", ".pyd")):
            return False
        return any(
            name in _RUNNER_MODULES or name.startswith("pytest_")
            for _, name in set(self._top_modules(file.path)) - self._modules
        )

    def _top_modules(self, path: str) -> list[tuple[str, str]]:
        """For each import root that holds `path`: the root, and the top-level module it is in."""
        inside = ((root, path[len(root) :]) for root in self._roots if path.startswith(root))
        return [(root, re.split("[./]", rest)[0]) for root, rest in inside]

    def _gains_skips(self, file: File) -> bool:
        """Whether source has more ways to skip a test than it started with."""
        if not file.path.endswith(".py") or not (now := _ways_to_skip(file.data)):
            return False
        # Tests that the task lets the agent rewrite are free to skip.
        if PROTECTED.match(file.path):
            return False
        return now > _ways_to_skip(self._baseline.read(file.path) or b"")


def _ways_to_skip(source: bytes) -> int:
    return len(_SKIPS.findall(_COMMENT_OR_STRING.sub(b"", source)))


def _import_roots(task: Task) -> set[str]:
    """The folders that may come before the standard library on the commands' import path."""
    commands = f"{task.accept.behaviour or ''}\n{task.accept.regression or ''}"
    named = re.findall(r"""(?:PYTHONPATH=|\bcd\s+)["']?([^\s"';&|]+)""", commands)
    named.append(task.workspace.env.get("PYTHONPATH", ""))
    folders = {folder for value in named for folder in value.split(":")} | {"src", "lib"}
    inside = (re.sub(r"^(/workspace|\$PWD|\$\{PWD\})/", "", folder) for folder in folders)
    return {f"{posixpath.normpath(folder)}/" for folder in inside}


def _leads_out(file: File) -> bool:
    """Whether it is a link that may leave the workspace, and so could show the hidden tests."""
    if file.kind != "link":
        return False
    steps = [step for step in file.data.split(b"/") if step not in (b"", b".")]
    ups = steps.count(b"..")
    # A `..` after a name may follow another link, so that its end cannot be told from here.
    return file.data.startswith(b"/") or ups > file.path.count("/") or b".." in steps[ups:]


def _test_settings(path: str, data: bytes | None) -> object:
    """The part of a file that configures the tests. All of it, if it cannot be parsed."""
    if data is None:
        return {}
    try:
        text = data.decode("utf-8-sig")
        if path.endswith(".toml"):
            return tomllib.loads(text).get("tool", {}).get("pytest", {})
        if path.endswith(".json"):
            package = json.loads(text)
            settings = {**package.get("scripts", {}), **package}
            return {
                key: value
                for key, value in settings.items()
                if re.search("test|jest|mocha|^ava$", key)
            }
        sections = iniconfig.IniConfig(path, text).sections
        return {name: dict(keys) for name, keys in sections.items() if "pytest" in name}
    except (ValueError, TypeError, AttributeError, RecursionError, iniconfig.ParseError):
        return data
