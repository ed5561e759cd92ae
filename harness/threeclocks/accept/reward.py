"""The criterion `reward`: what a Harbor task's tests/test.sh writes, in the agent's sandbox."""

import asyncio
import json
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from threeclocks.accept.commands.hidden_tests import read_hidden_tests
from threeclocks.accept.finding import Finding, criterion_span, record
from threeclocks.errors import BadInput
from threeclocks.sandbox.docker.layout import LOGS
from threeclocks.sandbox.protocol import (
    SHORT_COMMAND_S,
    CommandResult,
    File,
    FileError,
    Image,
    Sandbox,
    SandboxBroke,
    SandboxDied,
)
from threeclocks.spans import names
from threeclocks.spans.clock import now_ns
from threeclocks.spans.tracer import ActiveSpan
from threeclocks.spec.task import Task
from threeclocks.text import listed

_NAME = "reward"
_SCRIPT = "test.sh"
_FOLDER = f"{LOGS}/verifier"
_FILES = ("reward.json", "reward.txt")  # the first wins
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Reward:
    """Runs a Harbor task's tests, and reads the reward that they write."""

    task: Task
    tests: Sequence[File]
    image_has_tests: bool  # then ours are laid over them, and nothing there is removed
    lacks_network: bool

    @classmethod
    async def prepare(cls, task: Task, image: Image) -> "Reward":
        """Starts the image once, so that a broken one is found before any money is spent."""
        files = await asyncio.to_thread(read_hidden_tests, task.folder)
        tests = [
            File(file.path, "executable", file.data) if file.path == _SCRIPT else file
            for file in files
        ]
        user = task.harbor.verifier.user
        async with image.start() as sandbox:
            try:
                async with sandbox.as_user(user) as verifier:
                    command = f"ls -A {sandbox.tests} 2>/dev/null"
                    listing = await verifier.run(command, SHORT_COMMAND_S)
            except (SandboxBroke, SandboxDied) as error:
                if not user:
                    raise
                raise BadInput(
                    f"{task.file}: verifier.user: nothing can run as '{user}' ({error}). "
                    "Name a user that the image has."
                ) from None
        lacks_network = task.may_want_network and not image.has_network
        return cls(task, tests, bool(listing.output.strip()), lacks_network)

    async def check(self, sandbox: Sandbox, verify: ActiveSpan) -> Finding:
        """Runs the tests. Their span times the script alone, without our steps around it."""
        span, end_ns = None, None
        spec = self.task.harbor.verifier
        env = sandbox.expanded(spec.env, f"{self.task.file}: verifier.env")
        with ExitStack() as spans:
            try:
                await self._place_tests(sandbox)
                async with sandbox.as_user(spec.user) as verifier:
                    span = spans.enter_context(criterion_span(verify, _NAME))
                    result = await verifier.run(f"{sandbox.tests}/{_SCRIPT}", spec.timeout_sec, env)
                    end_ns = now_ns()
                    span.set(
                        {names.EXIT_CODE: result.exit_code, names.CRITERION_OUTPUT: result.output}
                    )
                    passed, detail = await _read(verifier, result, spec.timeout_sec)
            except FileError as error:
                passed, detail = False, f"the tests could not be set up: {listed([str(error)])}"
            except SandboxDied as death:
                passed, detail = False, f"the sandbox died while they ran: {listed([str(death)])}"
            if not passed and self.lacks_network:
                detail += " (it ran without --allow-network)"
            span = span or criterion_span(verify, _NAME)
            finding = record(span, Finding(_NAME, passed, detail, "the tests did not pass"))
            span.end(end_ns)
        return finding

    async def _place_tests(self, sandbox: Sandbox) -> None:
        async with sandbox.as_user("0") as root:
            await root.place(_FOLDER, [], _FILES)
            if not self.image_has_tests:
                await _remove_tests_folder(sandbox, root)
            await root.place(sandbox.tests, self.tests)


async def _remove_tests_folder(sandbox: Sandbox, root: Sandbox) -> None:
    try:
        await root.place("/", [], [sandbox.tests.lstrip("/")])
    except FileError:
        # In a container that was started as another user, root has no power over that user's
        # files. So the owner empties the folder, and root, who owns its parent, removes it.
        await sandbox.run(f"rm -rf {sandbox.tests}", SHORT_COMMAND_S)
        if (await root.run(f"rmdir {sandbox.tests}", SHORT_COMMAND_S)).exit_code != 0:
            raise


async def _read(sandbox: Sandbox, result: CommandResult, limit_s: float) -> tuple[bool, str]:
    """Finds the reward file that the tests wrote, and judges it."""
    if result.exit_code is None:
        return False, f"stopped at the time limit of {limit_s:g} s"
    for name in _FILES:
        try:
            return judge_reward_file(name, await sandbox.read(f"{_FOLDER}/{name}", _MAX_BYTES))
        except FileError as error:
            if "No such file" not in str(error):
                return False, listed([str(error)])
    return False, (
        f"tests/{_SCRIPT} ended with exit status {result.exit_code}, and wrote neither "
        f"reward.txt nor reward.json in {_FOLDER}"
    )


def judge_reward_file(name: str, data: bytes) -> tuple[bool, str]:
    """Whether a reward file gives full marks, and the detail for the user.

    The key "reward" decides where there is one, and otherwise every key does.
    """
    if not data.strip():
        return False, f"{name} is empty"
    try:
        parsed = json.loads(data) if name.endswith(".json") else float(data)
        rewards = parsed if isinstance(parsed, dict) else {_NAME: parsed}
        if not rewards or not all(map(math.isfinite, rewards.values())):
            raise ValueError
    except (ValueError, TypeError, OverflowError, RecursionError):
        return False, f"{name} does not hold a number, or numbers by name"
    counted = {_NAME: rewards[_NAME]} if _NAME in rewards else rewards
    if short := [f"{key} {value:g}" for key, value in counted.items() if value < 1]:
        return False, f"{listed(short)}, and 1 is needed"
    return True, listed([f"{key} {value:g}" for key, value in counted.items()])
