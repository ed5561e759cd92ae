"""A Node package that is tested with `node --test`, Jest, Vitest or Mocha."""

import json
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from threeclocks.authoring.mining.options import MiningOptions, is_under
from threeclocks.authoring.mining.projects.base import (
    NAMED_AS_TEST,
    Build,
    Project,
    Tree,
    in_folder,
    junit_command,
)

_MANIFEST = "package.json"
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_NO_TEST = re.compile(r"\.d\.[cm]?ts$|\.test-d\.|(^|/)(_*fixtures?_*|helpers?|support|__mocks__)/")
_PACKAGED_RUNNERS = ("vitest", "jest", "mocha")
_RUNS_SCRIPT = re.compile(r"\b(?:npm|yarn|pnpm)\s+(?:-\S+\s+)*(?:run(?:-script)?\s+)?([\w:.-]+)")
# The options that say how tests are loaded. Those for output and coverage are ours to choose.
_LOADING_OPTIONS = frozenset(
    {"-r", "--require", "--import", "--loader", "-c", "--config", "--env", "--environment"}
    | {"-u", "--ui", "-t", "--timeout", "--file", "--extension", "--conditions"}
)
_INSTALLERS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes corepack@0.34 pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes corepack@0.34 yarn install --frozen-lockfile",
}


@dataclass(frozen=True)
class NodeRunner:
    """A test runner, with the options and variables that the package's script gives it."""

    name: str
    options: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()


class NodeProject(Project):
    sandbox = "npm"
    protect = ("**/test.js", "**/test.mjs", "**/test.cjs", "*_test.js", "*-test.js")

    def __init__(self, tree: Tree, root: str, options: MiningOptions, runner: NodeRunner) -> None:
        super().__init__(tree, root, options)
        self.runner = runner

    @classmethod
    def find(cls, tree: Tree, changed: Sequence[str], options: MiningOptions) -> Self | None:
        scripts = [path for path in changed if _SCRIPT.search(path)]
        for root in tree.folders_with([_MANIFEST], scripts) if scripts else ():
            if runner := read_runner(_package(tree, root)):
                return cls(tree, root, options, runner)
        return None

    @classmethod
    def is_in(cls, tree: Tree) -> bool:
        folders = map(posixpath.dirname, tree.named([_MANIFEST]))
        return any(read_runner(_package(tree, folder)) for folder in folders)

    def runnable(self, tests: Collection[str]) -> list[str]:
        scripts = [path for path in tests if _SCRIPT.search(path) and not _NO_TEST.search(path)]
        inside = sorted(path for path in scripts if is_under(path, self.root))
        named = [path for path in inside if NAMED_AS_TEST.search(posixpath.basename(path))]
        return named or [path for path in inside if ".config." not in path]

    def suite(self, changed: Sequence[str], removed: Collection[str]) -> list[str]:
        if self.runner.name in ("node", "mocha") and self.options.whole_suite:
            return self.every_test_file(changed, removed)
        return super().suite(changed, removed)

    def command(self, tests: Sequence[str]) -> str:
        runner = self.runner
        command = junit_command(runner.name, runner.options, self.from_root(tests))
        return in_folder(self.root, " ".join([*runner.variables, command]))

    def detected_builds(self) -> list[Build]:
        top = next(iter(self.tree.folders_with(_INSTALLERS, [self.root])), self.root)
        locks = [name for name in _INSTALLERS if posixpath.join(top, name) in self.tree.paths]
        installer = _INSTALLERS[locks[0]] if locks else "npm install"
        names = (_MANIFEST, *locks, ".npmrc", ".yarnrc.yml", "pnpm-workspace.yaml")
        files = tuple(path for path in self.tree.named(names, top) if not self.is_test(path))
        # The package's own scripts need its source, which comes later.
        install = f"npm_config_ignore_scripts=true {installer}"
        setup = "npm rebuild || true"
        installed = Build(in_folder(top, install), files, in_folder(top, setup))
        if self.runner.name == "node" and not _package(self.tree, self.root).get("dependencies"):
            return [Build(), installed]  # its other packages are usually linters
        if self.runner.name in ("jest", "mocha"):
            warning = f"its packages did not install, so the sandbox's {self.runner.name} tests it"
            return [installed, Build(warning=warning)]
        return [installed]


def _package(tree: Tree, folder: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(package := json.loads(tree.text(folder, _MANIFEST)), dict):
            return package
    return {}


def read_runner(package: Mapping[str, Any]) -> NodeRunner | None:
    """The runner that a package's `test` script starts, or else the one that it depends on."""
    scripts = package.get("scripts")
    for words in _commands(scripts if isinstance(scripts, dict) else {}, "test", ()):
        programs = [re.sub(r"^_|\.[cm]?js$", "", posixpath.basename(word)) for word in words]
        variables = tuple(_variable(word) for word in words if re.match(r"[A-Z_]+=", word))
        if name := next((name for name in programs if name in _PACKAGED_RUNNERS), None):
            at = programs.index(name)
            if flags := [word for word in words[:at] if word.startswith("--experimental-")]:
                variables += (_variable(f"NODE_OPTIONS={' '.join(flags)}"),)
            return NodeRunner(name, _loading_options(words[at + 1 :]), variables)
        if "--test" in words and (name := next((n for n in ("node", "tsx") if n in words), None)):
            options = _loading_options(words[words.index(name) + 1 :])
            loader = ("--import", "tsx") if name == "tsx" else ()
            return NodeRunner("node", (*loader, *options), variables)
    needs = package.get("devDependencies") or ()
    return next((NodeRunner(name) for name in _PACKAGED_RUNNERS if name in needs), None)


def _commands(scripts: Mapping[str, Any], name: str, above: tuple[str, ...]) -> Iterator[list[str]]:
    """The words of each command of a script, and of the scripts that it runs."""
    if name in above:
        return
    for command in re.split(r"&&|\|\||;", str(scripts.get(name, ""))):
        if (other := _RUNS_SCRIPT.search(command)) and other[1] in scripts:
            yield from _commands(scripts, other[1], (*above, name))
        else:
            with suppress(ValueError):  # a quote that is not closed
                yield shlex.split(command)


def _variable(assignment: str) -> str:
    name, _, value = assignment.partition("=")
    # NODE_OPTIONS is added to, since the judge loads its guard through it.
    earlier = '"$NODE_OPTIONS "' if name == "NODE_OPTIONS" else ""
    return f"{name}={earlier}{shlex.quote(value)}"


def _loading_options(words: Sequence[str]) -> tuple[str, ...]:
    kept = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        is_experiment = word.startswith("--experimental-") and "coverage" not in word
        if word in _LOADING_OPTIONS and following and not following.startswith("-"):
            kept += [word, following]
        elif is_experiment or ("=" in word and word.partition("=")[0] in _LOADING_OPTIONS):
            kept.append(word)
    return tuple(kept)
