import asyncio
import json
import os
import signal
import socket
import ssl
import uuid
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

from tests.sandbox.holder import holding
from tests.sandbox.tasks import make_task, said, started
from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.docker.engine import locate
from threeclocks.sandbox.images import debian, layers
from threeclocks.sandbox.images.recipe import read_recipe
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied

pytestmark = [pytest.mark.anyio, pytest.mark.docker]


@pytest.fixture
def run_id():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def new_task(tmp_path, client):
    """Makes tasks whose images cannot exist yet, and removes those afterwards."""
    tags = []

    def make(**keys):
        task = make_task(tmp_path / "new", {"unique": uuid.uuid4().hex}, **keys)
        tags.append(layers.task_tag(read_recipe(task)))
        return task

    yield make
    for tag in tags:
        if client.api.images(tag):
            client.api.remove_image(tag, force=True)


def containers(client, run_id):
    return client.api.containers(all=True, filters={"label": f"threeclocks.run={run_id}"})


async def until_removed(client, run_id):
    async with asyncio.timeout(60):
        while containers(client, run_id):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


@asynccontextmanager
async def relay_to_the_engine(folder, monkeypatch):
    """The real engine behind a TLS port that wants a client certificate, and can be cut off."""
    engine, ca, writers = locate(), trustme.CA(), []
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    ca.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    mine = ca.issue_cert("client")
    ca.cert_pem.write_to_path(folder / "ca.pem")
    mine.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    mine.private_key_pem.write_to_path(folder / "key.pem")

    async def copy(reader, writer):
        writers.append(writer)
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        their_reader, their_writer = await engine.open()
        await asyncio.gather(copy(reader, their_writer), copy(their_reader, writer))

    def cut():
        server.close()
        for writer in writers:
            writer.transport.abort()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(folder))
    try:
        yield cut
    finally:
        cut()


async def test_a_container_is_locked_down_and_labelled(tmp_path, client, run_id):
    async with started("docker", make_task(tmp_path, cpus=999, memory_mb=300), run_id) as sandbox:
        assert await said(sandbox, "ls /sys/class/net") == "lo"
        status = await said(sandbox, "grep -E '^(Uid|CapBnd|NoNewPrivs)' /proc/self/status")
        assert status.split() == ["Uid:", *["1000"] * 4, "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]
        assert await said(sandbox, "find . ! -user agent; test ! -w /usr/bin/python3") == ""
        (listed,) = containers(client, run_id)
        about = client.api.inspect_container(listed["Id"])
    limits = about["HostConfig"]
    assert about["Mounts"] == [] and limits["LogConfig"]["Type"] == "none"
    assert limits["Memory"] == limits["MemorySwap"] == 300 << 20
    assert (limits["NanoCpus"], limits["PidsLimit"]) == (client.info()["NCPU"] * 10**9, 1024)
    assert listed["Labels"]["threeclocks.host"] == socket.gethostname()
    assert listed["Labels"]["threeclocks.pid"] == str(os.getpid())
    assert not containers(client, run_id)


async def test_the_network_needs_both_the_task_and_the_user(tmp_path):
    for wanted in (False, True):
        task = make_task(tmp_path, network=wanted)
        async with started("docker", task, allow_network=True) as sandbox:
            assert ("eth0" in await said(sandbox, "ls /sys/class/net")) == wanted


async def test_dockers_own_proxy_settings_stay_outside(task, tmp_path, monkeypatch):
    async with started("docker", task):
        monkeypatch.setenv("DOCKER_HOST", locate().host)
    proxies = {"proxies": {"default": {"httpProxy": "http://me:hunter2@127.0.0.1:9"}}}
    (tmp_path / "config.json").write_text(json.dumps(proxies))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    async with started("docker", task) as sandbox:
        assert "hunter2" not in await said(sandbox, "env")


@pytest.mark.parametrize("user", ["agent", "root", "4321"])
async def test_no_user_can_end_the_resident_or_reach_its_channel(tmp_path, user):
    async with started("docker", make_task(tmp_path, user=user)) as sandbox:
        assert user in await said(sandbox, "id; touch mine /tests/mine; git status")
        signals = "for s in KILL STOP INT TERM HUP; do kill -$s $PPID; done; pkill -9 python"
        await sandbox.run(signals, 30)
        opened = "for f in /proc/1/fd/{0..9} /proc/1/mem; do (: >> $f) 2>/dev/null && echo $f; done"
        assert await said(sandbox, f"{opened}; echo $PPID") == "1"


async def test_sh_serves_where_there_is_no_bash(tmp_path):
    async with started("docker", make_task(tmp_path, setup="chmod 700 /bin/bash")) as sandbox:
        assert await said(sandbox, "echo $0 $BASH_VERSION") == "sh"


async def test_orphans_are_reaped(task):
    async with started("docker", task) as sandbox:
        pid = await said(sandbox, "(sleep 0.05 & echo $!)")
        await said(sandbox, f"while test -e /proc/{pid}; do sleep 0.02; done")


async def test_a_memory_hog_is_killed_and_told_so(tmp_path):
    async with started("docker", make_task(tmp_path, memory_mb=100)) as sandbox:
        result = await sandbox.run("python -c 'x = b\"x\" * 10**9'", 60)
        assert result.exit_code == 137 and "out of memory" in result.output
        assert await said(sandbox, "echo fine") == "fine"
        assert await sandbox.peak_memory_bytes() > 90 << 20


async def test_memory_that_no_command_gives_back_is_the_agents_doing(tmp_path):
    async with started("docker", make_task(tmp_path, memory_mb=64)) as sandbox:
        with pytest.raises(SandboxDied, match="out of memory"):
            await sandbox.run("head -c 60M /dev/zero > /dev/shm/full", 60)
            await sandbox.write("big", bytes(30 << 20))


async def test_running_out_of_processes_ends_with_the_command(task):
    async with started("docker", task) as sandbox:
        threads = "import threading as t, time\nwhile 1: t.Thread(target=time.sleep, args=[99], "
        result = await sandbox.run(f"python -c '{threads}daemon=True).start()'", 60)
        assert "can't start new thread" in result.output
        assert await said(sandbox, "echo fine") == "fine"


async def test_a_container_stopped_from_outside_is_not_the_agents_doing(task, client):
    async with started("docker", task) as sandbox:
        call = asyncio.create_task(sandbox.run("sleep 900", 900))
        await asyncio.to_thread(client.api.kill, sandbox.name)
        with pytest.raises(SandboxBroke, match="from outside"):
            await call


async def test_a_lost_engine_is_not_the_agents_doing(task, tmp_path, monkeypatch, client, run_id):
    async with (
        relay_to_the_engine(tmp_path, monkeypatch) as cut,
        open_backend("docker", run_id) as backend,
    ):
        image = await backend.prepare(task)
        async with image.start() as sandbox:
            assert await said(sandbox, "echo over TLS") == "over TLS"
            cut()
            with pytest.raises(SandboxBroke, match="engine does not answer"):
                await sandbox.run("true", 60)
        with pytest.raises(SandboxBroke, match="would not start"):
            async with image.start():
                pass
    await until_removed(client, run_id)


async def test_cancelling_at_any_moment_leaves_no_container(task, client, run_id):
    async def hold(image, seconds):
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), image.start() as sandbox:
                await sandbox.run("sleep 900", 900)

    async with open_backend("docker", run_id) as backend:
        image = await backend.prepare(task)
        await asyncio.gather(*(hold(image, each) for each in (0, 0.01, 0.05, 0.2, 0.5, 2)))
        assert not containers(client, run_id)


async def test_killing_the_harness_leaves_no_container(task, client, run_id):
    async with holding("docker", task, "sleep 900 &", run_id) as (harness, _):
        assert len(containers(client, run_id)) == 1
        harness.send_signal(signal.SIGKILL)
    await until_removed(client, run_id)


async def test_scan_reads_only_what_may_have_changed(task):
    async with started("docker", task):
        await asyncio.sleep(0.1)
    async with started("docker", task) as sandbox:
        await said(sandbox, "cat a.py src/b.py; touch new; echo >> a.py")
        read = [each.path for each in await sandbox.scan([".git"], []) if each.blob_id]
    assert read == ["a.py", "new"]


async def test_two_processes_make_an_image_once(new_task):
    task = new_task(setup="sleep 1; echo $RANDOM$RANDOM > made")

    async def made():
        async with holding("docker", task, "cat made") as (_, output):
            return output

    assert len(set(await asyncio.gather(made(), made()))) == 1


async def test_setup_is_root_with_the_users_settings_and_none_stays(
    new_task, client, tmp_path, monkeypatch
):
    (tmp_path / "ca.pem").write_bytes(trustme.CA().cert_pem.bytes())
    ours = (tmp_path / "ca.pem").read_text().splitlines()[-3]
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:hunter2@mirror.invalid/simple")
    task = new_task(
        setup=f"[[ $PIP_INDEX_URL = *mirror.invalid* ]] && grep -qF {ours} $PIP_CERT && "
        "test -e /sys/class/net/eth0 && id -un > /opt/who && echo $PIP_CERT > /opt/ca"
    )
    async with started("docker", task) as sandbox:
        assert await said(sandbox, "cat /opt/who; test ! -e $(cat /opt/ca)") == "root"
    tag = layers.task_tag(read_recipe(task))
    about = client.api.inspect_image(tag)
    assert "hunter2" not in json.dumps([about, client.api.history(tag)])
    assert not any(about["Config"]["Labels"].values())


async def test_an_unknown_user_is_named(new_task):
    with pytest.raises(BadInput, match=r"(?s)workspace\.user.*nobody-here"):
        async with started("docker", new_task(user="nobody-here")):
            pass


async def test_a_failed_dockerfile_gives_the_end_of_its_log(tmp_path, monkeypatch):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/Dockerfile").write_text("ARG BASE\nFROM $BASE\nRUN expr 40 + 2; false\n")
    monkeypatch.setattr(places, "SANDBOXES", tmp_path)
    with pytest.raises(BadInput, match=r"(?s)broken/Dockerfile: the build failed.*\n  42\n"):
        async with started("docker", make_task(tmp_path / "task", sandbox="broken")):
            pass


async def test_without_a_registry_or_mmdebstrap_a_hint_is_given(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match="apt-get install mmdebstrap"):
        await debian._bootstrap("arm64", None, "no answer")
