"""Reads the user's repository, with git commands that write nothing to it."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from threeclocks.accept.workspace.repository import gitpython
from threeclocks.errors import BadInput
from threeclocks.sandbox.images.urls import is_git_url, redacted

_COMMITS_PER_CALL = 500


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    message: str

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0]


@dataclass(frozen=True)
class FileChange:
    path: str
    mode: int  # git's file mode after the change; 0 for a deleted file


def is_url(repository: str) -> bool:
    """Whether the user named a URL. A folder such as `app:v2` only looks like one."""
    return is_git_url(repository) and not os.path.isdir(repository)


class GitHistory:
    """The commits and files of a repository. Raises BadInput if it cannot be mined."""

    def __init__(self, repository: str | Path) -> None:
        self._module = git = gitpython()
        if is_url(str(repository)):
            raise BadInput(f"{redacted(str(repository))}: is a URL. Clone it, and name the folder.")
        given = Path(os.path.realpath(os.path.expanduser(repository)))
        try:
            self._repo = git.Repo(given, expand_vars=False, search_parent_directories=True)
        except git.GitError:
            raise BadInput(f"{repository}: is not a git repository. Name its folder.") from None
        self.top = Path(os.path.realpath(self._repo.working_tree_dir or self._repo.git_dir))
        self._repo.git.update_environment(GIT_OPTIONAL_LOCKS="0", GIT_LITERAL_PATHSPECS="1")
        if given != self.top and given != Path(os.path.realpath(self._repo.git_dir)):
            relative = os.path.relpath(given, self.top)
            raise BadInput(
                f"{repository}: is only a folder of the repository {self.top}. "
                f"Name that, with --path {relative}."
            )
        self.is_shallow = self._git("rev_parse", "--is-shallow-repository").strip() == b"true"
        if not self._resolve("HEAD"):
            raise BadInput(f"{repository}: has no commits, so there is nothing to mine.")
        if self._git_or_empty("config", "--get-regexp", r"^remote\..*\.promisor$", "true"):
            raise BadInput(
                f"{repository}: is a partial clone, and reading it would fetch into it. "
                "Clone it without --filter."
            )

    def close(self) -> None:
        self._repo.close()

    def _git(self, command: str, *arguments: str) -> bytes:
        try:
            run = getattr(self._repo.git, command)
            return bytes(run(*arguments, stdout_as_string=False, strip_newline_in_stdout=False))
        except self._module.GitCommandError as error:
            stderr = " ".join(error.stderr.split())
            raise BadInput(f"{self.top}: git cannot read it. {stderr}") from None

    def _git_or_empty(self, command: str, *arguments: str) -> bytes:
        """Runs a command that fails when it finds nothing."""
        run = getattr(self._repo.git, command)
        return bytes(run(*arguments, stdout_as_string=False, with_exceptions=False))

    def _resolve(self, name: str) -> str:
        arguments = ("--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        return self._git_or_empty("rev_parse", *arguments).decode().strip()

    def relative_path(self, given: str) -> str:
        """A `--path` from the top of the repository, as git writes it. The top itself is ''."""
        path = given.strip().replace("\\", "/")
        if os.path.isabs(path):
            path = os.path.relpath(os.path.realpath(path), self.top)
        if (path := posixpath.normpath(path)) == ".":
            return ""
        if path.split("/")[0] == ".." or not self._git("rev_list", "-1", "HEAD", "--", path):
            raise BadInput(f"--path: no commit changes '{given}'. Give it from {self.top}.")
        return path

    def since_argument(self, since: str) -> str:
        """The argument of `git rev-list` for `--since`.

        git reads any text as some date, so only the forms that it reads correctly are accepted.
        """
        if re.fullmatch(r"\d{4}-\d\d-\d\d", since):
            try:
                return f"--since={date.fromisoformat(since)} 00:00:00"
            except ValueError:
                pass
        elif re.fullmatch(r"\d+[ .](hour|day|week|month|year)s?([ .]ago)?", since.lower()):
            return f"--since={since}"
        elif commit := self._resolve(since):
            return f"^{commit}"
        raise BadInput(
            f"--since: '{since}' is neither a date nor a revision. "
            "Give one as 2025-01-31, '6 months ago' or v1.2."
        )

    def commits(self, paths: Sequence[str], since_argument: str | None) -> Iterator[Commit]:
        """The commits, newest first, and a merge before the commits that it brings in."""
        revisions = [self._resolve("HEAD")]
        if since_argument:
            revisions.append(since_argument)
        arguments = ("--date-order", "--full-history", *revisions, "--", *paths)
        ids = self._git("rev_list", *arguments).decode().split()
        for at in range(0, len(ids), _COMMITS_PER_CALL):
            arguments = ("--no-walk=unsorted", "--encoding=UTF-8", "--format=%P%x00%B%x00")
            listing = self._git("rev_list", *arguments, *ids[at : at + _COMMITS_PER_CALL], "--")
            fields = listing.decode(errors="replace").split("\0")
            for header, message in zip(fields[::2], fields[1::2], strict=False):
                _, id, *parents = header.split()
                yield Commit(id, tuple(parents), message)

    def brought_by(self, merge: Commit) -> list[str]:
        return self._git("rev_list", merge.id, f"^{merge.parents[0]}", "--").decode().split()

    def changes(self, commit: Commit) -> list[FileChange]:
        arguments = ("-r", "-z", "--no-renames", commit.parents[0], commit.id)
        fields = self._git("diff_tree", *arguments).split(b"\0")
        pairs = zip(fields[::2], fields[1::2], strict=False)
        return [FileChange(os.fsdecode(path), int(header.split()[1], 8)) for header, path in pairs]

    def patch(self, commit: Commit, paths: Sequence[str]) -> bytes:
        arguments = ("-p", "--binary", "--full-index", "--no-renames", commit.parents[0], commit.id)
        return self._git("diff_tree", *arguments, "--", *paths)

    def paths(self, commit: str) -> list[str]:
        listing = self._git("ls_tree", "-rz", "--name-only", commit)
        return [os.fsdecode(name) for name in listing.split(b"\0") if name]

    def read(self, commit: str, path: str) -> bytes:
        return self._git("cat_file", "blob", f"{commit}:{path}")
