"""A Cargo package or workspace, whose tests may be inside its source files."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Self

from threeclocks.authoring.carried import inline_tests
from threeclocks.authoring.mining.options import MiningOptions, is_under
from threeclocks.authoring.mining.projects.base import (
    Build,
    Project,
    Tree,
    carried_file,
    in_folder,
    junit_command,
)
from threeclocks.sandbox.protocol import File

_MANIFEST = "Cargo.toml"
_WORKSPACE = re.compile(r"^\[workspace[].]", re.MULTILINE)
_TARGET_FOLDERS = {"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}
_ENV = {
    "CARGO_NET_OFFLINE": "true",
    "CARGO_PROFILE_DEV_DEBUG": "0",  # most of the time of linking
    "RUSTFLAGS": "--cap-lints=warn",  # today's lints would fail old commits that deny warnings
}
# The caches are filled by root, and then used by the agent.
_ONLINE = "umask 0 && export CARGO_NET_OFFLINE=false"


class CargoProject(Project):
    sandbox = "rust"
    protect = ("**/tests.rs", "**/test.rs", "*_test.rs", "*_tests.rs", "*.snap")

    @classmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self | None:
        files = [path for path in changed if path.endswith(".rs")]
        roots = tree.folders_with([_MANIFEST], files) if files else []
        return cls(tree, roots[0], options) if roots else None

    @classmethod
    def is_in(cls, tree: Tree) -> bool:
        return bool(tree.named([_MANIFEST]))

    def may_hold_tests(self, path: str) -> bool:
        return path.endswith(".rs")

    def split(self, text: str) -> tuple[str, str]:
        return inline_tests.split(text)

    def runnable(self, tests: Collection[str]) -> list[str]:
        return sorted(path for path in tests if path.endswith(".rs") and is_under(path, self.root))

    def suite(self, changed: Sequence[str], removed: Collection[str]) -> list[str]:
        return [] if self.options.whole_suite else list(changed)

    def command(self, tests: Sequence[str]) -> str:
        options = ["--workspace"] if self._is_workspace(self.root) else []
        run = in_folder(self.root, junit_command("cargo", options, self.from_root(tests)))
        return f'python3 -I "$TESTS/inline_tests.py" && {run}'

    def carried_files(self, after: Tree) -> list[File]:
        """Every inline test is carried, so that an agent's change to one counts for nothing."""
        sources = [path for path in self.runnable(after.paths) if not self.is_test(path)]
        tests = {path: inline_tests.split(after.text(path))[1] for path in sources}
        return [
            *super().carried_files(after),
            carried_file(inline_tests.__file__),
            File("tests/inline.json", "file", json.dumps(tests, indent=0).encode()),
        ]

    def detected_builds(self) -> list[Build]:
        """Compiles the dependencies against empty targets, so that commits can share that work."""
        above = self.tree.folders_with([_MANIFEST], [self.root])
        top = next(filter(self._is_workspace, above), self.root)
        manifests = self.tree.named([_MANIFEST])
        stubs = shlex.join(sorted({path for file in manifests for path in self._targets(file)}))
        build = "cargo build --tests --profile=test --keep-going --quiet"
        if top == self.root and self._is_workspace(top):
            build += " --workspace"
        install = (
            f"{_ONLINE} && set -- {stubs} && "
            'for stub; do mkdir -p "$(dirname "$stub")" && echo "fn main() {}" > "$stub"; done && '
            f"({in_folder(self.root, f'cargo fetch && {{ {build} || true; }}')}) && "
            'rm "$@" && find . -mindepth 1 -type d -empty -delete'
        )
        settings = [path for path in self.tree.paths if path.endswith(".cargo/config.toml")]
        files = (*manifests, *self.tree.named(["Cargo.lock"], top), *sorted(settings))
        # Otherwise Cargo might take what it compiled from the stubs for the real thing.
        touch = "find . -name '*.rs' -exec touch {} +"
        setup = f"{_ONLINE} && {touch} && {in_folder(self.root, 'cargo fetch')}"
        return [Build(install, files, setup, _ENV), Build(setup=setup, env=_ENV)]

    def _is_workspace(self, folder: str) -> bool:
        return bool(_WORKSPACE.search(self.tree.text(folder, _MANIFEST)))

    def _targets(self, manifest: str) -> Iterator[str]:
        """The files without which Cargo would refuse a manifest."""
        names = ["src/lib.rs", "src/main.rs", "build.rs"]
        # A manifest that cannot be understood is left for Cargo to complain of.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            tables = tomllib.loads(self.tree.text(manifest))
            names += [tables.get("lib", {}).get("path"), tables.get("package", {}).get("build")]
            for kind, folder in _TARGET_FOLDERS.items():
                for target in tables.get(kind, ()):
                    stem = f"{folder}/{target.get('name')}"
                    names += [target.get("path"), f"{stem}.rs", f"{stem}/main.rs"]
        for name in names:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(manifest), str(name)))
            if path in self.tree.paths:
                yield path
