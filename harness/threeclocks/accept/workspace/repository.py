"""Bare git repositories on the host. With no work tree, no path or link of an agent's is made."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, Any, Literal

from threeclocks.errors import BadInput
from threeclocks.sandbox.protocol import File

MAX_DIFF_BYTES = 2**20

_START = "refs/heads/start"
_KINDS: dict[bytes, Literal["file", "executable", "link"]] = {
    b"100644": "file",
    b"100755": "executable",
    b"120000": "link",
}
_MODES = {kind: mode for mode, kind in _KINDS.items()}
# Files past the threshold are shown as binary, which bounds the time that a diff takes.
_CONFIG = f"""\
[core]
repositoryformatversion = 0
bare = true
attributesFile = {os.devnull}
bigFileThreshold = 2m
compression = 1
fsync = none
protectHFS = false
protectNTFS = false
quotePath = false
[fastimport]
unpackLimit = 0
"""


def blob_id(data: bytes) -> str:
    """The id that git gives a file's bytes."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def gitpython() -> ModuleType:
    """The GitPython module, which is slow to import and fails where git is missing."""
    try:
        import git
    except ImportError:
        raise BadInput("git: not found, and verdicts need it. Install git.") from None
    return git


class Repository:
    """A workspace as it started. Once made it is only read, so processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def create(self, files: Iterable[File]) -> None:
        self._lay_out()
        self._commit(_START, None, files, ())

    def read(self, blob: str) -> bytes:
        return self._output("cat-file", "blob", blob)

    def diff(self, files: Sequence[File], removed: Sequence[str]) -> str:
        """Commits the changes beside the start, in a repository that is gone afterwards."""
        if not files and not removed:
            return ""
        with self._scratch() as scratch:
            scratch._commit("refs/heads/attempt", _START, files, removed)
            with scratch._git("diff-tree", "-p", "--no-renames", _START, "attempt") as process:
                data: bytes = process.stdout.read(MAX_DIFF_BYTES + 1)
                if len(data) <= MAX_DIFF_BYTES:
                    process.wait()
        text = data[:MAX_DIFF_BYTES].decode(errors="replace")
        if len(data) > MAX_DIFF_BYTES:
            return f"{text}\n[The diff is cut here, at {MAX_DIFF_BYTES >> 20} MiB.]\n"
        return text

    def apply(self, diff: str) -> tuple[list[File], list[str]] | None:
        """The files and the removed paths that `diff` was made of. None if it does not apply."""
        files: list[File] = []
        removed: list[str] = []
        if not diff:
            return files, removed
        with self._scratch() as scratch:
            patch = scratch.folder.absolute() / "attempt.diff"
            patch.write_bytes(diff.encode())
            try:
                scratch._output("read-tree", _START)
                scratch._output("apply", "--cached", "--whitespace=nowarn", str(patch))
            except gitpython().GitCommandError:
                return None
            fields = scratch._output("diff-index", "--cached", "-z", _START).split(b"\0")[:-1]
            for change, name in zip(fields[::2], fields[1::2], strict=True):
                _, mode, _, blob, _ = change.split()
                path = name.decode(errors="surrogateescape")
                if mode in _KINDS:
                    files.append(File(path, _KINDS[mode], scratch.read(blob.decode())))
                else:
                    removed.append(path)
        return files, removed

    @contextmanager
    def _scratch(self) -> Iterator["Repository"]:
        """A repository with the same start, which is gone afterwards."""
        with tempfile.TemporaryDirectory(prefix="threeclocks-") as folder:
            scratch = Repository(Path(folder))
            scratch._lay_out()
            objects = os.fsencode(self.folder.absolute() / "objects")
            (scratch.folder / "objects/info/alternates").write_bytes(objects + b"\n")
            shutil.copyfile(self.folder / _START, scratch.folder / _START)
            yield scratch

    def _output(self, *arguments: str) -> bytes:
        with self._git(*arguments) as process:
            data: bytes = process.stdout.read()
            process.wait()
        return data

    def _lay_out(self) -> None:
        # In place of `git init`, which takes a process and copies the user's templates and hooks.
        (self.folder / "objects/info").mkdir(parents=True)
        (self.folder / "refs/heads").mkdir(parents=True)
        # HEAD has no commit, so that no version of git takes attributes from the workspace.
        (self.folder / "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (self.folder / "config").write_bytes(_CONFIG.encode())

    def _commit(
        self, ref: str, parent: str | None, files: Iterable[File], removed: Iterable[str]
    ) -> None:
        with tempfile.TemporaryFile() as stream:
            stream.write(f"commit {ref}\ncommitter threeclocks <> 0 +0000\ndata 0\n".encode())
            if parent:
                stream.write(f"from {parent}^0\n".encode())
            stream.writelines(b"D %b\n" % _quoted(path) for path in removed)
            for file in files:
                # Git refuses a link of this name.
                mode = _MODES["file" if ".gitmodules" in file.path.lower() else file.kind]
                head = b"M %b inline %b\n" % (mode, _quoted(file.path))
                stream.writelines((head, b"data %d\n" % len(file.data), file.data, b"\n"))
            stream.seek(0)
            with self._git("fast-import", "--quiet", stdin=stream) as process:
                process.wait()

    @contextmanager
    def _git(self, *arguments: str, stdin: IO[bytes] | None = None) -> Iterator[Any]:
        git = gitpython().Git(self.folder)
        variables = {
            "GIT_DIR": str(self.folder.absolute()),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "HOME": str(self.folder),
            "XDG_CONFIG_HOME": str(self.folder),
        }
        # GitPython can add to the environment but not take from it.
        inherited = [
            name for name in os.environ if name.startswith("GIT_") and name not in variables
        ]
        unset = [word for name in inherited for word in ("-u", name)]
        without = ["env", *unset] if unset and shutil.which("env") else []
        command = [*without, git.GIT_PYTHON_GIT_EXECUTABLE, *arguments]
        process = git.execute(command, istream=stdin, env=variables, as_process=True)
        with process.proc as child:
            try:
                yield process
            finally:
                child.kill()


def _quoted(path: str) -> bytes:
    return b'"%b"' % b"".join(b"\\%03o" % byte for byte in path.encode(errors="surrogateescape"))
