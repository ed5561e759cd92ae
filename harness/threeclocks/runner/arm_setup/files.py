"""Laying an arm's files in a sandbox, and taking them out before the work is judged."""

import asyncio
import posixpath
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from threeclocks.sandbox.protocol import (
    SHORT_COMMAND_S,
    File,
    FileError,
    Sandbox,
    SandboxBroke,
    SandboxDied,
)
from threeclocks.spec.experiment import Arm

_PRINT_NEW_FOLDER_AND_HOME = 'mktemp -d "${TMPDIR:-/tmp}/instruction.XXXXXX" && cd && pwd'
_WORKSPACE = "."


class ArmFiles:
    """The files of an arm and of its external agent, and what its MCP servers leave behind.

    Those in the workspace are no part of the agent's work. So they are taken out before it is
    judged, and what they covered is put back.
    """

    def __init__(self, sandbox: Sandbox, arm: Arm) -> None:
        self.folder = ""  # a new one outside the workspace, once they have been laid
        self._sandbox = sandbox
        self._where = arm.model.where
        self._files = (*(arm.external_agent.files if arm.external_agent else ()), *arm.tricks.files)
        self._left = [path for server in arm.tricks.mcp_servers for path in server.leaves]
        self._home = ""
        self._in_workspace: list[str] = []
        self._covered: list[File] | None = None  # None while they are not laid

    @asynccontextmanager
    async def laid(self) -> AsyncIterator[None]:
        """Lays the files for the length of the block.

        They are taken out however it ends, since work that was cut short may still be judged.
        """
        await self.lay()
        try:
            yield
        finally:
            # If the agent has broken its sandbox, the verdict will report that.
            with suppress(FileError, SandboxDied, SandboxBroke, TimeoutError):
                async with asyncio.timeout(SHORT_COMMAND_S):
                    await self._take_out()

    async def lay(self) -> None:
        if self._covered is not None:
            return
        if self.folder:
            await self._move_left_files(back=True)
        else:
            result = await self._sandbox.run(_PRINT_NEW_FOLDER_AND_HOME, SHORT_COMMAND_S)
            if result.exit_code != 0:
                raise SandboxBroke(f"{self._where}: needs /tmp and a home folder. {result.output}")
            self.folder, self._home = result.output.splitlines()[-2:]
        by_folder: defaultdict[str, list[File]] = defaultdict(list)
        for file in self._files:
            folder, name = self._locate(file.path)
            laid = File(name, "executable" if file.executable else "file", file.data)
            by_folder[folder].append(laid)
        self._in_workspace = [file.path for file in by_folder.get(_WORKSPACE, ())]
        self._covered = await self._sandbox.fetch(self._in_workspace)
        try:
            for folder, files in by_folder.items():
                await self._sandbox.place(folder, files)
        except FileError as error:
            raise SandboxBroke(f"{self._where}: its files could not be written ({error})") from None

    async def _take_out(self) -> None:
        covered, self._covered = self._covered or [], None
        await self._move_left_files(back=False)
        if self._in_workspace:
            await self._sandbox.place(_WORKSPACE, covered, remove=self._in_workspace)

    async def _move_left_files(self, *, back: bool) -> None:
        """Moves what the servers left out of the workspace, or back for a further attempt."""
        moves = []
        for number, path in enumerate(self._left):
            source, target = shlex.quote(f"./{path}"), shlex.quote(f"{self.folder}/left-{number}")
            if back:
                source, target = target, source
            moves.append(f"[ -e {source} ] && rm -rf {target} && mv {source} {target}")
        if moves:
            await self._sandbox.run("\n".join(moves), SHORT_COMMAND_S)

    def _locate(self, path: str) -> tuple[str, str]:
        """The folder in which to place a file, and the file's path from there."""
        if path.startswith("~/"):
            path = posixpath.join(self._home, path.removeprefix("~/"))
        path = path.removeprefix(f"{self._sandbox.workspace}/")
        if posixpath.isabs(path):
            return posixpath.split(path)
        return _WORKSPACE, path
