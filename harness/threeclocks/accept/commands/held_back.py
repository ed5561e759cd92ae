"""Words for the changes that did not reach the commands, since a right fix may be among them."""

import asyncio
import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from threeclocks.accept.workspace.baseline import Baseline
from threeclocks.accept.workspace.patterns import LITTER_FOLDERS, is_litter
from threeclocks.accept.workspace.protection import PROTECTED, CarriedChanges
from threeclocks.accept.workspace.snapshot import Snapshot
from threeclocks.sandbox.protocol import Entry, FileError, Sandbox, SandboxDied
from threeclocks.text import listed

_DEPENDENCY_FOLDERS = ("node_modules", "site-packages", ".venv", "venv")
_BUILD_OUTPUTS = (".o", ".a", ".d", ".so", ".class", ".rlib", ".rmeta", ".log", ".pid")
_NAMED_IN_A_REASON = 3


@dataclass(frozen=True)
class HeldBack:
    """The changed paths that the commands did not see, by the reason for each."""

    protected: Sequence[str] = ()
    links: Sequence[str] = ()  # that may lead out of the workspace
    ignored: Sequence[str] = ()
    too_large: Sequence[str] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, carried: CarriedChanges, ignored: Sequence[str]) -> "HeldBack":
        protected = [path for path in carried.held_back if path not in carried.links_out]
        return cls(protected, carried.links_out, ignored, snapshot.unread)

    @property
    def paths(self) -> list[str]:
        return [*self.protected, *self.links, *self.ignored, *self.too_large]

    def for_the_user(self) -> str:
        """Each file with the key that frees it. Empty if only ordinary tests were held back."""
        protected = sorted(
            (path for path in self.protected if not _is_ordinary_test(path)), key=_in_test_folder
        )
        groups = (
            (protected, f"protected; {_key_for(protected)}"),
            (self.ignored, f"ignored by .gitignore; {_key_for(self.ignored)}"),
            (self.too_large, "past the size limits; have the command build what it needs"),
            (self.links, "a link that may lead out of the workspace"),
        )
        parts = [f"{listed(paths, _NAMED_IN_A_REASON)} ({why})" for paths, why in groups if paths]
        return f"the checks ran without {', '.join(parts)}" if parts else ""


def _key_for(paths: Sequence[str]) -> str:
    patterns = [json.dumps(f"!{path}", ensure_ascii=False) for path in paths[:_NAMED_IN_A_REASON]]
    return f"accept.protect = [{listed(patterns)}] frees {'it' if len(paths) == 1 else 'them'}"


def _in_test_folder(path: str) -> bool:
    return path.startswith(("tests/", "test/"))


def _is_ordinary_test(path: str) -> bool:
    """Whether it is a test such as most agents add. Naming those would bury what matters."""
    return _in_test_folder(path) and bool(PROTECTED.match(posixpath.basename(path)))


async def ignored_changes(sandbox: Sandbox, baseline: Baseline) -> list[str]:
    """Ignored files that were written in the agent's sandbox, those most like source first."""
    if not baseline.has_ignore_rules:
        return []
    try:
        entries = await sandbox.scan({*LITTER_FOLDERS, *_DEPENDENCY_FOLDERS}, (), fold=True)
    except (FileError, SandboxDied):  # the verdict stands without them
        return []
    return await asyncio.to_thread(_ignored_among, entries, baseline)


def _ignored_among(entries: Sequence[Entry], baseline: Baseline) -> list[str]:
    written = (entry.path for entry in entries if entry.blob_id is not None)
    ignored = [
        path
        for path in written
        if not (is_litter(path) or path.endswith(_BUILD_OUTPUTS))
        and baseline.ignores(path)
        and not baseline.frees(path)
    ]

    def likeliest_first(path: str) -> tuple[bool, int]:
        return posixpath.splitext(path)[1] not in baseline.suffixes, path.count("/")

    return sorted(ignored, key=likeliest_first)
