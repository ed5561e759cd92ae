"""A second sandbox for the commands: the image, plus those changes that may be carried over."""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from threeclocks.accept.commands import untouched
from threeclocks.accept.commands.criteria import Command, commands_of
from threeclocks.accept.commands.hidden_tests import read_hidden_tests
from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.accept.workspace.baseline import Baseline
from threeclocks.accept.workspace.protection import CarriedChanges, Protection
from threeclocks.accept.workspace.snapshot import take_snapshot
from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.protocol import (
    SHORT_COMMAND_S,
    File,
    FileError,
    Image,
    Sandbox,
    SandboxBroke,
    SandboxDied,
)
from threeclocks.spans.names import Op
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.task import Task
from threeclocks.text import listed


@dataclass(frozen=True)
class FreshSandbox:
    """Runs a task's commands on the agent's changes, where the agent has never been."""

    task: Task
    image: Image
    baseline: Baseline
    protection: Protection
    commands: Sequence[Command]
    hidden_tests: Sequence[File]

    @classmethod
    async def prepare(cls, task: Task, image: Image, baseline: Baseline) -> "FreshSandbox":
        """Reads the hidden tests, and learns what the commands do in the untouched workspace."""

        def without_untouched_results() -> FreshSandbox:
            hidden_tests = read_hidden_tests(task.folder)
            commands = commands_of(task, hidden_tests, baseline)
            return cls(task, image, baseline, Protection(task, baseline), commands, hidden_tests)

        fresh = await asyncio.to_thread(without_untouched_results)
        commands = []
        for command in fresh.commands:
            if command.is_compared:
                command = replace(command, untouched=await fresh._untouched(command))
            commands.append(command)
        return replace(fresh, commands=commands)

    async def _untouched(self, command: Command) -> untouched.UntouchedResult:
        hidden = fingerprint(files=self.hidden_tests if command.hidden else ())
        setting = (self.task.workspace.model_dump_json(), self.task.harbor.model_dump_json())
        file = untouched.cache_file(
            self.image.id, self.image.has_network, setting, command.line, command.seconds, hidden
        )
        if cached := await asyncio.to_thread(untouched.load, file):
            return cached
        try:
            async with self.image.start() as sandbox:
                await self._place_tests(sandbox, command)
                result = await command.run_untouched(sandbox)
        except (FileError, SandboxDied):  # which may be the very fault that the task is about
            return untouched.UntouchedResult()
        await asyncio.to_thread(untouched.save, file, result)
        return result

    async def start_spare(self, cleanup: AsyncExitStack) -> Sandbox | None:
        """A sandbox for one later `check`. None if an agent could reach it in the meantime."""
        return await self._start(cleanup) if self.image.is_isolated else None

    async def _start(self, cleanup: AsyncExitStack) -> Sandbox:
        return await cleanup.enter_async_context(self.image.start(services=False))

    async def check(
        self,
        carried: CarriedChanges,
        verify: ActiveSpan,
        cleanup: AsyncExitStack,
        spare: Sandbox | None,
    ) -> list[Finding]:
        """One finding for each command that ran. The sandbox is removed when `cleanup` closes."""
        with verify.child(Op.FRESH_SANDBOX):
            sandbox = spare if spare and _is_alive(spare) else await self._start(cleanup)
        findings: list[Finding] = []
        try:
            for command in self.commands:
                is_first = not findings
                try:
                    with verify.child(Op.FRESH_SANDBOX):
                        await self._set_up(sandbox, command, carried if is_first else None)
                except (FileError, SandboxDied) as error:
                    hint = "not run, as the changed workspace could not be set up"
                    finding = Finding(command.name, False, f"{hint}: {listed([str(error)])}", hint)
                    with criterion_span(verify, command.name) as span:
                        return [*findings, record(span, finding)]
                try:
                    findings.append(await command.check(sandbox, verify, carried))
                except SandboxDied as death:
                    return [*findings, command.died(death)]
        finally:
            sandbox.stop()
        return findings

    async def _set_up(
        self, sandbox: Sandbox, command: Command, carried: CarriedChanges | None
    ) -> None:
        """Lays the `carried` changes in for the first command, or cleans up for a later one."""
        if carried:
            await sandbox.place(sandbox.workspace, carried.files, carried.removed)
            await self._start_services(sandbox, carried)
        else:
            await self._undo_tampering(sandbox)
        await self._place_tests(sandbox, command)

    async def _place_tests(self, sandbox: Sandbox, command: Command) -> None:
        await command.guards.place(sandbox)
        if command.hidden and self.hidden_tests:
            await sandbox.place(sandbox.tests, self.hidden_tests)

    async def _start_services(self, sandbox: Sandbox, carried: CarriedChanges) -> None:
        """Starts the services only now, since one may be the very code that was changed."""
        try:
            await sandbox.start_services(self.task)
        except SandboxBroke as error:
            sandbox.check_alive()
            if not carried.files and not carried.removed:
                raise
            # They started for the agent, so its changes are what stops them.
            raise SandboxDied(str(error).partition("\n")[0]) from None

    async def _undo_tampering(self, sandbox: Sandbox) -> None:
        """Undoes whatever the code under test has done to protected paths and to $TESTS."""
        empty_tests = f"find {shlex.quote(sandbox.tests)}/ -mindepth 1 -delete"
        if (await sandbox.run(empty_tests, SHORT_COMMAND_S)).exit_code != 0:
            raise FileError("$TESTS cannot be emptied")
        snapshot = await take_snapshot(sandbox, self.baseline)
        touched, originals = await asyncio.to_thread(self.protection.to_restore, snapshot)
        if touched:
            await sandbox.place(sandbox.workspace, originals, touched)


def _is_alive(sandbox: Sandbox) -> bool:
    try:
        sandbox.check_alive()
    except (SandboxBroke, SandboxDied):
        return False
    return True
