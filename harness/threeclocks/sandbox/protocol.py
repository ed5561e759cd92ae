"""What every kind of sandbox offers. One conformance suite tests them all against it."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal, Protocol

from threeclocks.errors import BadInput
from threeclocks.sandbox.permissions import Permissions
from threeclocks.spec.external_agent import ExternalAgentSpec
from threeclocks.spec.task import Task

SHORT_COMMAND_S = 60  # the time limit on a command of our own that should end at once


class SandboxBroke(Exception):
    """The harness failed, not the agent: the engine is gone, or a sandbox would not start."""


class SandboxDied(Exception):
    """A sandbox that had started is gone, because of what ran in it. The message says why."""


@contextmanager
def explaining_failed_start(task: Task) -> Iterator[None]:
    """Raises BadInput if a sandbox fails while `task` is prepared, before any trial."""
    try:
        yield
    except (SandboxBroke, SandboxDied) as error:
        raise BadInput(
            f"{task.file}: its sandbox does not start ({error}). Try `threeclocks doctor`."
        ) from None


class FileError(Exception):
    """A file operation failed. The message is written for the model."""


@dataclass(frozen=True)
class CommandResult:
    """How a command ended, and what it printed."""

    exit_code: int | None  # None: killed at the time limit
    output: str  # stdout and stderr as they came; when long, head and tail and how much was cut

    def failure(self, limit_s: float) -> str | None:
        """How the command failed, as the rest of a sentence. None if it succeeded."""
        if self.exit_code is None:
            return f"did not end within {limit_s:g} s"
        return f"failed with exit status {self.exit_code}" if self.exit_code else None


@dataclass(frozen=True)
class Launched:
    """A command with no time limit. Once killed, it still gives its output."""

    ended: asyncio.Task[CommandResult]
    kill: Callable[[], None]


@dataclass(frozen=True)
class Entry:
    """A file or link of the workspace, or a whole folder that is as it started."""

    path: str  # relative, with forward slashes
    kind: Literal["file", "executable", "link", "other", "untouched"]
    size: int
    blob_id: str | None  # git's id for its content; None where it was not read (see `scan`)


@dataclass(frozen=True)
class File:
    """A file or link, with its content."""

    path: str
    kind: Literal["file", "executable", "link"]
    data: bytes  # of a link: its target


class Sandbox(Protocol):
    """A running sandbox. Relative paths start at the workspace. Calls may overlap."""

    workspace: str  # absolute, as commands see it
    tests: str  # absolute, outside the workspace, and empty until the criteria fill it

    def check_alive(self) -> None:
        """Raises SandboxDied or SandboxBroke if the sandbox is known to be gone. No I/O."""

    async def run(
        self, command: str, seconds: float, env: Mapping[str, str] | None = None
    ) -> CommandResult:
        """Runs `command` in a fresh shell in the workspace, with no standard input."""

    def start_shell_ahead(self) -> None:
        """Lets the next command's shell start now, and returns at once. It only saves time."""

    def drop_shell_ahead(self) -> None:
        """Ends that shell if it still waits, and returns at once."""

    def launch(self, command: str, env: Mapping[str, str] | None = None) -> Launched:
        """Starts `command` as `run` does, but with no time limit, and returns at once."""

    def attached(
        self, command: str, env: Mapping[str, str], peer: asyncio.Protocol
    ) -> AbstractAsyncContextManager[Launched]:
        """Launches `command` with `peer` on its standard input and output, until the block ends.

        The result's output is its standard error.
        """

    def forwarding(self, serve: Callable[[], asyncio.Protocol]) -> AbstractAsyncContextManager[int]:
        """Yields a port on the sandbox's loopback. `serve` handles each connection to it."""

    async def read(self, path: str, max_bytes: int) -> bytes:
        """A regular file's bytes. FileError if it is missing, of another kind or larger."""

    async def write(self, path: str, data: bytes) -> None:
        """Writes a file. Makes missing folders, and keeps the mode of a file that exists."""

    async def grep(self, pattern: str, path: str, seconds: float) -> CommandResult:
        """`path:line:text` for a Python regular expression, in text files. Exit 1: no match."""

    async def glob(self, pattern: str, seconds: float) -> CommandResult:
        """Sorted paths, one to a line. Exit 1: no match."""

    async def scan(
        self,
        skip_names: Collection[str],
        skip_paths: Collection[str],
        *,
        everything: bool = False,
        fold: bool = False,
    ) -> list[Entry]:
        """Lists the workspace without following links or entering the skipped folders.

        `blob_id` is given for what may have changed since the sandbox started, or for
        `everything`. A file too large to be fetched has the id "".

        With `fold`, a folder under which nothing has changed may be given as one entry of the kind
        "untouched", in place of its files. That needs an overlay file system.
        """

    async def fetch(self, paths: Sequence[str]) -> list[File]:
        """Files and links of the workspace as they are; links are not followed.

        What is gone, unreadable, too large or of another kind is left out.
        """

    async def place(self, top: str, files: Sequence[File], remove: Sequence[str] = ()) -> None:
        """Removes paths under `top`, then puts `files` there. Never writes through a link."""

    async def start_services(self, task: Task) -> None:
        """For a sandbox started without them: runs the task's `start`, and waits for `ready`."""

    def as_user(self, user: str | None) -> AbstractAsyncContextManager["Sandbox"]:
        """The same files and processes, as another user. None is the image's own."""

    def expanded(self, env: Mapping[str, str], where: str) -> dict[str, str]:
        """`env` with Harbor's ${NAME} filled in. BadInput for one that the user has not allowed."""

    async def peak_memory_bytes(self) -> int | None:
        """The most memory that the sandbox has used, where that is known."""

    def stop(self) -> None:
        """Starts to end every process, and returns at once. Leaving the context waits for it."""


class Image(Protocol):
    """A task's starting state, made before any clock runs: workspace loaded, `setup` done."""

    id: str  # the same id means the same files
    recipe: str  # a fingerprint of how it was made, the same on every host
    source_paths: frozenset[str]  # the workspace's files as the task gave them, before `setup`
    has_network: bool
    is_isolated: bool  # whether its sandboxes are out of one another's reach
    emulation: str | None  # such as "amd64 on arm64", if it is not for the engine's processor
    agent_folder: str  # where an external agent was installed: its $AGENT_DIR

    def start(self, *, services: bool = True) -> AbstractAsyncContextManager[Sandbox]:
        """A fresh sandbox, with the task's `start` run and its `ready` passed."""


class Backend(Protocol):
    """One kind of sandbox, opened for one run by `sandbox.backends.open_backend`."""

    facts: Mapping[str, str | int]  # engine version, CPUs, memory: stored with the run
    permissions: Permissions

    async def check(self, task: Task) -> None:
        """BadInput if the task cannot run here. Builds and fetches nothing."""

    async def is_prepared(self, task: Task) -> bool:
        """Whether the task's image exists already. Builds and fetches nothing."""

    async def recipe_of(self, task: Task) -> str:
        """The `recipe` that the task's image would have. Builds and fetches nothing."""

    async def warnings(self, tasks: Sequence[Task]) -> list[str]:
        """What would distort these tasks' times here. Builds and fetches nothing."""

    async def prepare(self, task: Task, agent: ExternalAgentSpec | None = None) -> Image:
        """Makes what is missing. BadInput, with the end of the log, if that fails.

        `agent` is installed below the task's own layers, so that tasks share that work.
        """
