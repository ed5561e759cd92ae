"""A project of any kind, whose tests run as `--test` says."""

import posixpath
import shlex
from collections.abc import Collection, Sequence
from typing import Self

from threeclocks.authoring.audit.tokens import is_code
from threeclocks.authoring.mining.options import PLACEHOLDER, MiningOptions
from threeclocks.authoring.mining.projects.base import NAMED_AS_TEST, Build, Project, Tree
from threeclocks.sandbox.protocol import File


class CustomProject(Project):
    has_hash_seed = True

    @classmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self:
        return cls(tree, "", options)

    @classmethod
    def is_in(cls, tree: Tree) -> bool:
        return True

    def runnable(self, tests: Collection[str]) -> list[str]:
        code = sorted(filter(is_code, tests))
        return [path for path in code if NAMED_AS_TEST.search(posixpath.basename(path))] or code

    def suite(self, changed: Sequence[str], removed: Collection[str]) -> list[str]:
        return self.every_test_file(changed, removed) if self.options.whole_suite else list(changed)

    def command(self, tests: Sequence[str]) -> str:
        assert self.options.test
        return self.options.test.replace(PLACEHOLDER, shlex.join(self.from_root(tests))).strip()

    def carried_files(self, after: Tree) -> list[File]:
        return []

    def detected_builds(self) -> list[Build]:
        return [Build()]
