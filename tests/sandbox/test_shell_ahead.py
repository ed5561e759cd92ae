"""A command must not be able to tell that its shell was started ahead."""

import asyncio
import sys

import pytest

from tests.sandbox.tasks import make_task, said, started
from threeclocks.sandbox.protocol import CommandResult

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc"),
]

# A command that names /proc gets a new shell, so these reach it by a pattern.
WAS_AHEAD = "grep -qa BASH_ENV /pro[c]/$$/environ; echo $?"
WAITING_CHILD = (
    "until pid=$(grep -ls '^PPid:.'$PPID'$' /proc/[0-9]*/status | cut -d/ -f3 | grep -vx $$ "
    "| while read p; do grep -qsa 'EXECUTION_STRIN[G]' /proc/$p/cmdline && echo $p; done) "
    "; [ $pid ]; do sleep 0.02; done"
)
VARYING = "BASHPID|S?RANDOM|EPOCH.*|SECONDS|PIPESTATUS|BASH_ARGC"
COMMANDS = [
    'echo "$_|$0|$?|$#|$-|$LINENO|$SECONDS|$SHLVL|${BASH_SOURCE[*]}|${FUNCNAME[*]}|$!"',
    f"declare -p | grep -Ev '^declare -.* ({VARYING})(=|$)'; set -o; shopt; trap; umask; hash",
    "env",
    "env; true",
    "pwd; pwd -P; cat; ls /dev/fd/",
    "echo one\nno-such-program\necho $LINENO",
    "echo ran\nif then",
    "return; cd nowhere; echo ${unset?is needed}",
    "set -eu; false; echo not reached",
    "set -x; echo 'é \x01 \\' \"$BASH_EXECUTION_STRING\"",
    "trap 'echo bye $?' EXIT; exit 7",
    "kill -TERM $$",
    "kill -INT 0; sleep 5",
    "sh -c 'kill -SEGV $$'",
    "yes | head -1",
    "tr -s '\\0' '|' < /pro[c]/$$/cmdline; true",
    "cat /pro[c]/$$/comm",
    "cat /proc/$$/cmdline /proc/$$/environ; true",
    "grep -E '^Sig(Blk|Ign)' /pro[c]/self/status; cat /pro[c]/self/oom_score_adj",
    "read -a stat < /pro[c]/$$/stat; echo $((stat[4] == $$)) $PPID",
    "",
    "echo \0",
    "echo \ud800",
    *(f"echo {'x' * (length - 5)}" for length in (2047, 2048, 2049)),
]


async def ahead(sandbox, command, seconds=60, env=None):

    sandbox.start_shell_ahead()
    return await sandbox.run(command, seconds, env)


async def until_a_shell_waits(sandbox):
    for _ in range(50):
        if (await ahead(sandbox, WAS_AHEAD)).output == "0\n":
            return
    pytest.fail("no command ran in a shell that was started ahead")


async def test_a_command_behaves_the_same_in_a_shell_that_was_started_ahead(sandbox):
    assert await said(sandbox, WAS_AHEAD) == "1"
    await until_a_shell_waits(sandbox)
    for command in COMMANDS:
        assert await ahead(sandbox, command) == await sandbox.run(command, 60), command
    assert (await ahead(sandbox, "echo $B", env={"B": "b"})).output == "b\n"

    sandbox.start_shell_ahead()
    await asyncio.sleep(1.1)  # which must count neither in $SECONDS nor against the limit
    result = await sandbox.run("echo $SECONDS; sleep 900 & echo $! > pid; wait", 1)
    assert result == CommandResult(None, "0\n")
    await said(sandbox, "while kill -0 $(cat pid) 2>/dev/null; do sleep 0.02; done")


async def test_nothing_that_is_done_to_the_waiting_shell_breaks_the_next_command(sandbox):
    workspace = sandbox.workspace
    harms = ["kill -KILL $pid", "kill -STOP $pid", "kill -INT $pid"]
    if (await sandbox.run("test -w ..", 60)).exit_code == 0:
        harms.append(f"cp -r {workspace} ../new; rm -r {workspace}; mv ../new {workspace}")
    for number, harm in enumerate(harms):
        await said(sandbox, f"({WAITING_CHILD}; {harm}; touch {workspace}/done{number}) &")
        sandbox.start_shell_ahead()
        while not await sandbox.fetch([f"done{number}"]):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        assert await said(sandbox, f"ls done{number}") == f"done{number}"
    await until_a_shell_waits(sandbox)


@pytest.mark.docker
async def test_no_other_command_sees_a_waiting_shell(task):
    async with started("docker", task) as sandbox:
        count = "set -- /proc/[0-9]*; echo $#"
        assert (await ahead(sandbox, count)).output == "2\n"
        assert (await ahead(sandbox, count.replace("/proc", "/pro[c]"))).output == "2\n"
        sandbox.start_shell_ahead()
        sandbox.drop_shell_ahead()
        assert await said(sandbox, WAS_AHEAD) == "1"


async def test_a_tasks_own_start_up_file_is_still_read(tmp_path):
    task = make_task(tmp_path, {"a.py": "WORD=read"}, env={"BASH_ENV": "./a.py"})
    async with started("local", task) as sandbox:
        assert (await ahead(sandbox, "echo $WORD")).output == "read\n"
