"""A Go module."""

import posixpath
from collections.abc import Collection, Sequence
from typing import Self

from threeclocks.accept.workspace.patterns import folders_of
from threeclocks.authoring.mining.options import MiningOptions, is_under
from threeclocks.authoring.mining.projects.base import (
    Build,
    Project,
    Tree,
    in_folder,
    junit_command,
)

_MODULE_FILES = ("go.mod", "go.sum", "go.work", "go.work.sum")
# The caches are filled by root, and then used by the agent.
_SHARED = "umask 0"


class GoProject(Project):
    sandbox = "go"

    @classmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self | None:
        tests = [path for path in changed if path.endswith("_test.go") or "testdata/" in path]
        roots = tree.folders_with(["go.mod"], tests) if tests else []
        return cls(tree, roots[0], options) if roots else None

    @classmethod
    def is_in(cls, tree: Tree) -> bool:
        return bool(tree.named(["go.mod"]))

    def is_test(self, path: str) -> bool:
        # A package named test or testing is source, unless it is protected all the same.
        if is_under(path, posixpath.join(self.root, "testing")) and path.endswith(".go"):
            return path.endswith("_test.go")
        return super().is_test(path)

    def runnable(self, tests: Collection[str]) -> list[str]:
        """Test files. Changed test data stands for those of the package that it belongs to."""
        files = {path for path in tests if path.endswith("_test.go") and "testdata/" not in path}
        owners = {
            posixpath.dirname(folder)
            for path in tests
            for folder in folders_of(path)
            if posixpath.basename(folder) == "testdata"
        }
        files.update(
            path
            for path in self.tree.paths
            if path.endswith("_test.go") and posixpath.dirname(path) in owners
        )
        return sorted(
            path for path in files if self.tree.folders_with(["go.mod"], [path])[:1] == [self.root]
        )

    def command(self, tests: Sequence[str]) -> str:
        packages = sorted({f"./{posixpath.dirname(path)}" for path in self.from_root(tests)})
        return in_folder(self.root, junit_command("go", (), packages))

    def detected_builds(self) -> list[Build]:
        # Compiling now what the tests import spares every sandbox that work.
        compile_tests = f"{_SHARED} && {{ go test -vet=off -exec=true ./... || true; }}"
        setup = in_folder(self.root, compile_tests)
        if posixpath.join(self.root, "vendor/modules.txt") in self.tree.paths:
            return [Build(setup=setup)]
        files = [path for path in self.tree.named(_MODULE_FILES) if "testdata/" not in path]
        install = in_folder(self.root, f"{_SHARED} && go mod download")
        return [Build(install, tuple(files), setup)]
