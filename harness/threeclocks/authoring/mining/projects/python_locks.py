"""The versions in a lock file of uv, Poetry or PDM, in pip's words."""

import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from threeclocks.authoring.mining.projects.base import Tree

_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")

Package = Mapping[str, Any]


def package_name(requirement: str) -> str:
    """The normalized name at the start of a requirement."""
    name = re.match(r"\s*([\w.-]*)", requirement)
    return re.sub(r"[-_.]+", "-", name[1] if name else "").lower()


@dataclass(frozen=True)
class LockFile:
    """A lock file's packages by name. One has several entries if its version depends on Python."""

    path: str
    packages: Mapping[str, list[Package]]

    def needed_by(self, requirements: Iterable[str]) -> list[str]:
        """The names of the locked packages that these requirements bring in, at any depth."""
        needed, waiting = set(), [package_name(requirement) for requirement in requirements]
        while waiting:
            name = waiting.pop()
            if name in self.packages and name not in needed:
                needed.add(name)
                for package in self.packages[name]:
                    waiting += _dependencies(package)
        return sorted(needed)

    def constraints(self, name: str) -> list[str]:
        """The lines of a pip constraints file that pin one package."""
        lines, packages = [], self.packages[name]
        for package in packages:
            marker = _marker(package)
            if url := _git_url(package):
                lines.append(f"{name} @ {url}")
            elif self.folder(name) is not None or "version" not in package:
                continue
            elif len(packages) == 1:
                lines.append(f"{name}=={package['version']}")
            elif marker:
                lines.append(f"{name}=={package['version']} ; {marker}")
        return lines

    def folder(self, name: str) -> str | None:
        """Where a package is in the repository, if it is one of its own."""
        source = self.packages[name][0].get("source", {})
        path = source.get("editable") or source.get("directory") or source.get("virtual")
        if source.get("type") == "directory":
            path = source.get("url")
        if not path:
            return None
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.path), path))


def read_lock(root: str, tree: Tree) -> LockFile | None:
    """The lock file at or above `root`. None if there is none, or it cannot be understood."""
    for folder in tree.folders_with(_LOCK_FILES, [root]):
        for path in (posixpath.join(folder, name) for name in _LOCK_FILES):
            packages = defaultdict(list)
            try:
                for package in tomllib.loads(tree.text(path)).get("package", ()):
                    packages[package_name(package["name"])].append(package)
            except (ValueError, TypeError, KeyError, RecursionError):
                continue
            if packages:
                return LockFile(path, dict(packages))
    return None


def _dependencies(package: Package) -> list[str]:
    """uv lists tables, PDM lists requirements, and Poetry has a table by name."""
    entries = list(package.get("dependencies", ()))
    for extra in package.get("optional-dependencies", {}).values():
        entries += extra
    return [package_name(entry if isinstance(entry, str) else entry["name"]) for entry in entries]


def _marker(package: Package) -> str:
    markers = package.get("resolution-markers") or package.get("markers") or ()
    if isinstance(markers, str):
        return markers
    if isinstance(markers, Mapping):  # Poetry's, by group
        markers = sorted(set(markers.values()))
    return " or ".join(f"({marker})" for marker in markers)


def _git_url(package: Package) -> str | None:
    source = package.get("source", {})
    if source.get("type") == "git":
        return f"git+{source.get('url')}@{source.get('resolved_reference')}"
    if url := source.get("git"):
        return f"git+{re.split('[?#]', url)[0]}@{url.rpartition('#')[2]}"
    return None
