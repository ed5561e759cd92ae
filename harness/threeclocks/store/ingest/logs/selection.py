"""Which of the stored requests a report is about.

Those that are chosen make the run `logs`, so that every other command sees the same ones. The
others wait in the run `logs-rest`.
"""

import re
from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from threeclocks.store.ingest.ids import digest
from threeclocks.store.ingest.logs.gemini_cli import HASHED_FOLDER
from threeclocks.text import well_formed

RUN, REST_RUN = "logs", "logs-rest"

_HOME = re.compile(r"(/Users|/home|[A-Za-z]:\\Users)[/\\][^/\\]+|/root")
_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\].*")
_NAME_CHARS = 60


@dataclass(frozen=True, slots=True)
class Selection:
    thread_ids: Set[str]  # of the logs that are, or were, in the places that were named
    since_ns: int
    project_folder: str | None  # its digest
    project_name: str | None

    def run_of(self, thread_id: str, start_ns: int, folders: str, project: str) -> str:
        """The run that a request belongs in. `folders` is from `folder_digests`."""
        is_in_project = (
            self.project_folder is None
            or self.project_folder in folders
            or self.project_name == project
        )
        is_chosen = thread_id in self.thread_ids and start_ns >= self.since_ns and is_in_project
        return RUN if is_chosen else REST_RUN


@lru_cache(maxsize=4096)
def folder_digests(folder: str) -> str:
    """A digest of the path and of each folder above it, by which it can be found but not read."""
    if folder.startswith(HASHED_FOLDER):  # Gemini CLI hashes a path as `digest` does
        return well_formed(folder.removeprefix(HASHED_FOLDER)[:16])
    path = _pure(folder)
    return " ".join(digest(str(place)) for place in (path, *path.parents))


def project_name(folder: str) -> str:
    """The last part of a project's path, which never is the user's own name."""
    if folder.startswith(HASHED_FOLDER):
        return f"project {folder_digests(folder)[:8]}"
    if _HOME.fullmatch(folder.rstrip("/\\")):
        return "~"
    return well_formed(_pure(_WORKTREE.sub("", folder)).name[:_NAME_CHARS]) or "unknown"


def _pure(folder: str) -> PurePath:
    return PureWindowsPath(folder) if folder[1:3] == ":\\" else PurePosixPath(folder)
