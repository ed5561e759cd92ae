"""A Python project that is tested with pytest."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Self

from threeclocks.authoring.mining.options import MiningOptions, is_under
from threeclocks.authoring.mining.projects.base import Build, Project, Tree, in_folder
from threeclocks.authoring.mining.projects.python_locks import read_lock
from threeclocks.authoring.mining.projects.python_packages import detect_build
from threeclocks.sandbox.protocol import File

PYTEST = "python3 -m pytest -q --maxfail=0 --continue-on-collection-errors"
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py")
_NEEDS_NEWER_PYTHON = re.compile(
    r"""^(?:requires-)?python\s*=\s*["'](?:>=?|\^|~=?|==)?\s*3\.(?:1[2-9])""", re.MULTILINE
)
_MAX_NAMED_TESTS = 40


class PythonProject(Project):
    has_hash_seed = True

    def __init__(self, tree: Tree, root: str, options: MiningOptions) -> None:
        super().__init__(tree, root, options)
        if _NEEDS_NEWER_PYTHON.search(tree.text(root, "pyproject.toml")):
            self.sandbox = "python3.13"

    @classmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self | None:
        if not (tests := [path for path in changed if _TEST_FILE.fullmatch(path)]):
            return None
        # The nearest project at or above the `--path`s, or else above the tests.
        roots = tree.folders_with(_PROJECT_FILES, options.paths)
        nearer = tree.folders_with(("pyproject.toml",), tests)
        # In a workspace, the packages are the members, and the top only lists them.
        if not roots or "[tool.uv.workspace]" in tree.text(roots[0], "pyproject.toml"):
            roots = nearer or tree.folders_with(_PROJECT_FILES, tests)
        return cls(tree, roots[0] if roots else "", options)

    @classmethod
    def is_in(cls, tree: Tree) -> bool:
        return any(map(_TEST_FILE.fullmatch, tree.paths))

    def runnable(self, tests: Collection[str]) -> list[str]:
        return sorted(
            path for path in tests if is_under(path, self.root) and _TEST_FILE.fullmatch(path)
        )

    def narrowed(self, files: Sequence[str], ids: Collection[str]) -> list[str]:
        """pytest's node ids, so that a long file is not run for one test. Or else `files`."""
        modules = {
            name.removesuffix(".py").replace("/", "."): path
            for name, path in zip(self.from_root(files), files, strict=True)
        }
        nodes = set()
        for test_id in ids:
            owner, _, name = test_id.partition("::")
            module = next(
                (module for module in modules if f"{owner}.".startswith(f"{module}.")), None
            )
            if not module or not (function := name.partition("[")[0]).isidentifier():
                return list(files)
            classes = filter(None, owner[len(module) :].split("."))
            nodes.add("::".join((modules[module], *classes, function)))
        return sorted(nodes) if len(nodes) <= _MAX_NAMED_TESTS else list(files)

    def command(self, tests: Sequence[str]) -> str:
        # pytest-randomly would give each verdict another order of tests.
        command = f"{PYTEST} -p no:randomly {shlex.join(self.from_root(tests))}"
        return in_folder(self.root, command.strip())

    def carried_files(self, after: Tree) -> list[File]:
        return []

    def detected_builds(self) -> list[Build]:
        has_pytest = self.sandbox == "python" and not self.options.has_own_image
        unlocked = detect_build(self.root, self.tree, needs_pytest=not has_pytest)
        if not (lock := read_lock(self.root, self.tree)):
            return [unlocked]
        warning = f"the versions in {lock.path} did not work, so it has today's"
        return [
            detect_build(self.root, self.tree, lock, needs_pytest=True),
            replace(unlocked, warning=warning),
        ]
