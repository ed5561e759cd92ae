"""What every kind of sandbox must do."""

import asyncio
import dataclasses
import hashlib
import random

import pytest

from tests.sandbox.tasks import FILES, make_task, said, started
from threeclocks.errors import BadInput
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.protocol import CommandResult, File, FileError, SandboxBroke
from threeclocks.sandbox.rpc import client as rpc_client

pytestmark = pytest.mark.anyio


async def eventually(sandbox, condition):
    await said(sandbox, f"until {condition}; do sleep 0.02; done")


def gone(pid_file):
    return f"! kill -0 $(cat {pid_file}) 2>/dev/null"


def blob_id(data):
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


async def test_a_command_gives_its_status_and_both_streams_in_order(sandbox):
    assert await sandbox.run("echo 1; echo 2 >&2; echo 3; exit 124", 900) == CommandResult(
        124, "1\n2\n3\n"
    )
    assert (await sandbox.run("kill -TERM $$", 900)).exit_code == 143
    assert await sandbox.run("yes | head -1", 900) == CommandResult(0, "y\n")


async def test_each_command_is_a_fresh_bash_in_the_workspace(sandbox):
    assert (await sandbox.run("cd src; export A=1; echo $B", 900, {"B": "b"})).output == "b\n"
    assert await said(sandbox, '[[ -z "$A$B" ]] && pwd') == sandbox.workspace


async def test_the_workspace_is_a_clean_repository_of_one_commit(sandbox):
    assert await said(sandbox, "git rev-list --all --count; git status --short") == "1"
    assert (await said(sandbox, "git ls-files")).split() == sorted(FILES)
    await said(sandbox, "echo >> a.py; git commit -qam mine")


async def test_python_pytest_and_pip_are_there(sandbox):
    await sandbox.write("test_it.py", b"def test_it(): pass")
    assert "1 passed" in await said(sandbox, "python3 -V && command -v python pip && pytest -q")


async def test_the_tests_folder_is_empty_writable_and_outside(sandbox):
    assert not sandbox.tests.startswith(sandbox.workspace)
    assert await said(sandbox, f"ls -A {sandbox.tests}") == ""
    await sandbox.place(sandbox.tests, [File("t/run", "executable", b"#!/bin/sh\necho hi")])
    assert await said(sandbox, f"{sandbox.tests}/t/run") == "hi"


async def test_the_limit_kills_all_of_a_command_and_keeps_its_output(sandbox):
    command = (
        "echo begun; trap '' TERM; timeout 900 sh -c 'echo $$ > regrouped; exec sleep 900' & "
        "sh -c 'echo $$ > piped; exec sleep 900' | cat"
    )
    # On a busy host the limit may come before all has started, and then a longer one is tried.
    for limit_s in (0.5, 2, 8, 32):
        result = await sandbox.run(f"rm -f piped regrouped; {command}", limit_s)
        if (await sandbox.run("test -s piped -a -s regrouped", 900)).exit_code == 0:
            break
    assert result == CommandResult(None, "begun\n")
    await eventually(sandbox, f"test -s piped -a -s regrouped && {gone('piped')}")
    await eventually(sandbox, gone("regrouped"))


async def test_cancelling_a_call_kills_its_command(sandbox):
    call = asyncio.create_task(sandbox.run("echo $$ > pid; sleep 900", 900))
    await eventually(sandbox, "test -s pid")
    call.cancel()
    await eventually(sandbox, gone("pid"))


async def test_a_server_outlives_its_command_and_may_go_on_writing(sandbox):
    server = "until test -e go; do sleep 0.02; done; seq 300000 && touch wrote; sleep 900"
    assert await sandbox.run(f"({server}) & echo started", 60) == CommandResult(0, "started\n")
    assert await said(sandbox, "touch go") == ""
    await eventually(sandbox, "test -e wrote")


async def test_calls_overlap(sandbox):
    count = 20
    barrier = "touch n{0}; until set -- n*; [ $# = {1} ]; do sleep 0.05; done; echo {0}"
    outputs = await asyncio.gather(*(said(sandbox, barrier.format(n, count)) for n in range(count)))
    assert outputs == [str(n) for n in range(count)]


async def test_long_output_keeps_its_head_and_tail_and_counts_the_rest(sandbox):
    whole = "".join(f"{n}\n" for n in range(1, 500_001))
    cut = f"\n[… {len(whole) - 30_000:,} bytes cut …]\n"
    assert (await sandbox.run("seq 500000", 60)).output == whole[:15_000] + cut + whole[-15_000:]
    assert await said(sandbox, "seq 500000 | head -c 30000") == whole[:30_000].strip()
    endless = await sandbox.run("yes", 0.3)
    assert endless.exit_code is None and len(endless.output) < 30_100


async def test_odd_bytes_and_reading_stdin_neither_crash_nor_hang(sandbox):
    assert await sandbox.run(r"cat; printf 'a\377\0\033é'", 30) == CommandResult(
        0, "a\ufffd\0\x1bé"
    )
    for command in ("echo \0", "echo \ud800"):
        assert (await sandbox.run(command, 900)).exit_code == 126
    assert await said(sandbox, "echo é") == "é"


async def test_a_command_may_be_longer_than_the_kernel_takes(sandbox):
    assert await said(sandbox, f"wc -c <<END\n{'x' * 3_000_000}\nEND") == "3000001"


@pytest.mark.parametrize("data", [b"", random.Random(1).randbytes(3_000_000)], ids=len)
async def test_files_come_back_byte_for_byte(sandbox, data):
    await sandbox.write("new folder/é.bin", data)
    assert await sandbox.read(f"{sandbox.workspace}/new folder/é.bin", len(data)) == data


async def test_writing_keeps_a_files_mode(sandbox):
    await said(sandbox, "chmod +x a.py")
    await sandbox.write("a.py", b"#!/bin/sh\necho ran")
    assert await said(sandbox, "./a.py") == "ran"


async def test_only_regular_files_are_read_and_written(sandbox):
    await said(sandbox, "mkfifo fifo")
    for path, reason in {
        "missing": "missing: No such file",
        "src": "is a folder",
        "fifo": "not a regular file",
        "/dev/zero": "not a regular file",
        "src/b.py": "larger than 6 bytes",
        "a\0": "null",
    }.items():
        with pytest.raises(FileError, match=reason):
            await sandbox.read(path, 6)
    for path in ("fifo", "src", "a.py/under", "/dev/stdout"):
        with pytest.raises(FileError):
            await sandbox.write(path, b"x")
    assert await sandbox.read("a.py", 6) == b"x = 1\n"


async def test_grep_searches_text_files_only(sandbox):
    await said(sandbox, r"mkfifo fifo; printf 'x = 1\0' > bin; echo 'x = 9' > .git/note")
    found = "a.py:1:x = 1\nsrc/b.py:2:x = 3\n"
    assert await sandbox.grep(r"x = \d", ".", 30) == CommandResult(0, found)
    assert await sandbox.grep("y", "src/b.py", 30) == CommandResult(0, "src/b.py:1:y = 2\n")
    assert await sandbox.grep("x", "fifo", 30) == CommandResult(1, "")
    assert (await sandbox.grep("(", ".", 30)).exit_code == 2
    assert (await sandbox.grep("x", "missing", 30)).exit_code == 2


async def test_a_catastrophic_pattern_holds_up_nothing_else(sandbox):
    await sandbox.write("long", b"a" * 80 + b"!")
    slow = asyncio.create_task(sandbox.grep("(a+)+$", "long", 900))
    assert (await sandbox.grep("(a+)+$", "long", 0.2)).exit_code is None
    assert await said(sandbox, "echo free") == "free" and not slow.done()
    slow.cancel()


async def test_glob_lists_sorted_paths(sandbox):
    assert await sandbox.glob("**/*.py", 30) == CommandResult(0, "a.py\nsrc/b.py\n")
    assert await sandbox.glob("src/**/*.{txt,py}", 30) == CommandResult(
        0, "src/b.py\nsrc/deep/c.txt\n"
    )
    assert await sandbox.glob("*.rs", 30) == CommandResult(1, "")


async def test_scan_sees_changes_that_hide_behind_old_times(sandbox):
    await said(
        sandbox,
        "cp -p a.py .git/old; echo 'x = 7' > a.py; touch -r .git/old a.py; mv src moved; "
        "ln -s / out; mkfifo fifo; mkdir -p skip/me; touch skip/me/x; "
        'python -c \'open("huge", "w").truncate(10**9)\'',
    )
    entries = await sandbox.scan([".git"], ["skip/me"])
    assert {each.path: (each.kind, each.size, each.blob_id) for each in entries} == {
        "a.py": ("file", 6, blob_id(b"x = 7\n")),
        "moved/b.py": ("file", 12, blob_id(FILES["src/b.py"].encode())),
        "moved/deep/c.txt": ("file", 4, blob_id(b"see\n")),
        "out": ("link", 1, blob_id(b"/")),
        "fifo": ("other", 0, ""),
        "huge": ("file", 10**9, ""),
    }


async def test_scanning_everything_gives_gits_own_ids(sandbox):
    entries = await sandbox.scan([".git"], [], everything=True)
    expected = await said(sandbox, "git hash-object $(git ls-files)")
    assert [each.blob_id for each in entries] == expected.split()


async def test_fetch_and_place_never_go_through_a_link(sandbox):
    await said(sandbox, "ln -s src alias; ln -s a.py same; mkfifo fifo")
    fetched = await sandbox.fetch(["alias/b.py", "same", "fifo", "missing"])
    assert fetched == [File("same", "link", b"a.py")]
    files = [File("alias/b.py", "file", b"new"), File("same", "executable", b"too")]
    await sandbox.place(sandbox.workspace, files, remove=["alias/deep", "fifo", "missing"])
    assert await sandbox.fetch(["alias/b.py", "same"]) == files
    assert await said(sandbox, "git status --short; test ! -e fifo") == "?? alias/\n?? same"
    with pytest.raises(FileError):
        await sandbox.place(sandbox.workspace, [File("../out", "file", b"")])


async def test_many_large_files_pass_in_batches(sandbox):
    files = [File(f"big/{n}", "file", bytes([n]) * 5_000_000) for n in range(4)]
    await sandbox.place(sandbox.workspace, files, remove=["big"])
    assert await sandbox.fetch([file.path for file in files]) == files


async def test_stopping_fails_what_is_in_flight(sandbox):
    call = asyncio.create_task(sandbox.run("sleep 900", 900))
    await said(sandbox, "true")
    sandbox.check_alive()
    sandbox.stop()
    with pytest.raises(SandboxBroke, match="stopped"):
        await call
    with pytest.raises(SandboxBroke):
        sandbox.check_alive()


async def test_sandboxes_share_nothing(kind, task):
    async with open_backend(kind, "test") as backend:
        image = await backend.prepare(task)
        assert image.source_paths == set(FILES)
        async with image.start() as one, image.start() as other:
            await said(one, "rm a.py; touch ~/note")
            await said(other, "test -e a.py -a ! -e ~/note")


async def test_only_the_tasks_own_variables_get_in(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("A_SECRET", "hunter2")
    async with started(kind, make_task(tmp_path, env={"MINE": "é '1'"})) as sandbox:
        listed = await said(sandbox, "env")
    assert "MINE=é '1'" in listed and "hunter2" not in listed


async def test_setup_runs_once_before_any_sandbox(kind, tmp_path):
    task = make_task(tmp_path, setup="echo $WORD $RANDOM$RANDOM > made", env={"WORD": "hello"})
    async with started(kind, task) as one, started(kind, task) as other:
        assert (made := await said(one, "cat made; echo >> made")).startswith("hello ")
        assert await said(other, "cat made; git status --short") == made


async def test_a_failed_setup_gives_the_end_of_its_log_and_no_image(kind, tmp_path):
    task = make_task(tmp_path, setup="seq 1000; echo https://me:hunter2@host/; exit 3")
    async with open_backend(kind, "test") as backend:
        with pytest.raises(BadInput, match=r"(?s)task.toml: workspace.setup.*status 3.*1000") as no:
            await backend.prepare(task)
        assert "hunter2" not in str(no.value)
        assert not await backend.is_prepared(task)


@pytest.mark.parametrize(
    "keys",
    [
        {"start": "sleep 0.1; touch up; sleep 900 &"},
        {"start": "sleep 0.1; touch up; exec sleep 900", "ready": "test -e up"},
    ],
)
async def test_services_are_up_when_the_sandbox_is_given(kind, tmp_path, keys):
    async with open_backend(kind, "test") as backend:
        image = await backend.prepare(make_task(tmp_path, **keys))
        async with image.start() as sandbox, image.start(services=False) as bare:
            await said(sandbox, "test -e up")
            await said(bare, "test ! -e up")


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"start": "echo no port; false", "ready": "false"}, "start: failed.*\nno port"),
        ({"ready": "echo not yet; false"}, "ready: did not pass.*\nnot yet"),
        ({"start": "sleep 900"}, "start: still ran"),
    ],
)
async def test_a_service_that_fails_is_not_the_agents_fault(
    kind, tmp_path, monkeypatch, keys, reason
):
    monkeypatch.setattr(rpc_client, "SERVICE_SECONDS", 60 if len(keys) == 2 else 0.2)
    with pytest.raises(SandboxBroke, match=reason):
        async with started(kind, make_task(tmp_path, **keys)):
            pass


async def test_the_network_needs_the_users_say(kind, tmp_path):
    task = make_task(tmp_path, network=True)
    async with open_backend(kind, "test") as backend:
        with pytest.raises(BadInput, match="--allow-network"):
            await backend.check(task)


async def test_the_recipe_follows_content_and_not_place_or_litter(kind, task, tmp_path):
    litter = {"__pycache__/a.cpython-311.pyc": "", "src/b.pyc": ""}
    async with open_backend(kind, "test") as backend:
        image = await backend.prepare(task)
        twin = make_task(tmp_path / "elsewhere", {**FILES, **litter})
        assert await backend.is_prepared(twin)
        same = await backend.prepare(dataclasses.replace(twin, name="other"))
        assert (same.id, same.recipe) == (image.id, image.recipe)
        assert not await backend.is_prepared(make_task(twin.folder, {"a.py": "never built"}))


async def test_a_launched_command_that_is_killed_still_gives_its_output(sandbox):
    launched = sandbox.launch("echo $WORD; touch up; sleep 1000", {"WORD": "so far"})
    await eventually(sandbox, "test -e up")
    launched.kill()
    assert await launched.ended == CommandResult(None, "so far\n")


async def test_an_attached_command_talks_on_its_input_and_output_and_gives_its_errors(sandbox):
    heard = asyncio.Queue()

    class Peer(asyncio.Protocol):
        def connection_made(self, transport):
            transport.write(b"one\n")

        def data_received(self, data):
            heard.put_nowait(data)

        def connection_lost(self, error):
            heard.put_nowait(None)

    command = 'read -r line; echo "$line $WORD"; echo why >&2; exit 3'
    async with sandbox.attached(command, {"WORD": "two"}, Peer()) as launched:
        assert [await heard.get(), await heard.get()] == [b"one two\n", None]
        assert await launched.ended == CommandResult(3, "why\n")


async def test_a_forwarded_port_carries_much_both_ways_until_it_is_closed(sandbox):
    class Echo(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            self.transport.write(data)
            if data.endswith(b"!"):
                self.transport.close()

    client = """python3 -c 'if 1:
        import os, socket
        peers = [socket.create_connection(("127.0.0.1", %d)) for _ in range(3)]
        sent = [os.urandom(4 << 20).hex().encode() + b"!" for _ in peers]
        for peer, data in zip(peers, sent):
            peer.sendall(data)
        print([peer.makefile("rb").read() for peer in peers] == sent)'"""
    async with sandbox.forwarding(Echo) as port:
        assert await said(sandbox, client % port) == "True"


async def test_a_variable_that_the_user_allowed_is_filled_in(kind, task, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "made-up")
    async with started(kind, task, allow_env="MY_TOKEN") as sandbox:
        assert sandbox.expanded({"T": "${MY_TOKEN}"}, "here") == {"T": "made-up"}
