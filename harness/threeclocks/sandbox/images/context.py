"""A Dockerfile and the files around it, as the archive that an engine builds from."""

import io
import os
import tarfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.utils.build import PatternMatcher

from threeclocks.errors import BadInput, nearest
from threeclocks.sandbox.folder import fingerprint, read_folder
from threeclocks.sandbox.images import dockerfile
from threeclocks.sandbox.protocol import File

REWRITTEN = ".threeclocks.Dockerfile"


@dataclass(frozen=True)
class BuildContext:
    """A Docker build context."""

    where: str  # the Dockerfile, as messages name it
    path: str  # the Dockerfile, among the files
    files: Sequence[File]
    empty_folders: Sequence[str] = ()

    @classmethod
    def of_folder(cls, top: Path) -> "BuildContext":
        empty = [Path(path) for path, folders, files in os.walk(top) if not folders and not files]
        names = sorted(folder.relative_to(top).as_posix() for folder in empty)
        return cls(str(top / "Dockerfile"), "Dockerfile", read_folder(top, whole=True), names)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._text(self.path), self.empty_folders, files=self._not_ignored())

    def version(self, predefined: Mapping[str, str]) -> str:
        """The tag of its image, which also depends on the predefined arguments that it uses."""
        used = dockerfile.mentioned(self._text(self.path) or "", predefined)
        return fingerprint(self.fingerprint, used) if used else self.fingerprint

    def rewritten(self, secrets: Collection[str], predefined: Mapping[str, str]) -> str:
        if (text := self._text(self.path)) is None:
            paths = [file.path for file in self.files]
            raise BadInput(f"{self.where}: there is no such file. {nearest(self.path, paths)}")
        return dockerfile.rewrite(text, secrets, self.where, predefined)

    def archive(self, secrets: Collection[str], predefined: Mapping[str, str]) -> io.BytesIO:
        added = [
            File(REWRITTEN, "file", self.rewritten(secrets, predefined).encode()),
            # The engine takes these two out before any COPY, since they are listed.
            File(".dockerignore", "file", f"{REWRITTEN}\n.dockerignore\n".encode()),
        ]
        given = [file for file in self._not_ignored() if file.path != ".dockerignore"]
        return _tar([*given, *added], self.empty_folders)

    def _not_ignored(self) -> list[File]:
        rules = self._text(f"{self.path}.dockerignore") or self._text(".dockerignore") or ""
        lines = [line.strip() for line in rules.splitlines()]
        ignored = PatternMatcher([line for line in lines if line and not line.startswith("#")])
        is_ignored: Callable[[Any], bool] = ignored.matches  # it takes text, whatever its stub says
        return [file for file in self.files if not is_ignored(file.path)]

    def _text(self, path: str) -> str | None:
        data = next((file.data for file in self.files if file.path == path), None)
        return None if data is None else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _tar(files: Sequence[File], folders: Sequence[str]) -> io.BytesIO:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for folder in folders:
            member = tarfile.TarInfo(folder)
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member)
        for file in files:
            member = tarfile.TarInfo(file.path)
            member.mode = 0o755 if file.kind == "executable" else 0o644
            if file.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            tar.addfile(member, io.BytesIO(file.data))
    archive.seek(0)
    return archive
