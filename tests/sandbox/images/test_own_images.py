"""A company's project: its Dockerfile or private image, its mirror, its CA and its secrets."""

import base64
import gzip
import hashlib
import io
import json
import ssl
import tarfile
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme
from docker.errors import APIError

from tests.accept.trial import act, judged, prepared
from tests.sandbox.own import ACCEPT, PYTHON, own_task
from tests.sandbox.tasks import make_task, said, started
from threeclocks import places
from threeclocks.errors import BadInput
from threeclocks.sandbox.backends import open_backend
from threeclocks.sandbox.docker.engine import locate
from threeclocks.sandbox.images.debian import BASE
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.rpc.client import RunningSandbox

pytestmark = [pytest.mark.anyio, pytest.mark.docker]


@contextmanager
def serving(pages, login=None, ca=None):
    """A mirror or a registry on loopback. Gives its address, and the paths that it has served."""
    served = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = f"Basic {base64.b64encode((login or '').encode()).decode()}"
            kind, body = pages.get(self.path, ("text/plain", b""))
            status = 200 if self.path in pages else 404
            status = 401 if login and self.headers["Authorization"] != known else status
            if status == 200:
                served.append(self.path)
            else:
                body = b""
            self.send_response(status)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if ca:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            ca.issue_cert("localhost").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"localhost:{server.server_port}", served
        finally:
            server.shutdown()


def remove_made(client, image_id, base):
    """The layers over `base` that this test made, and no others."""
    stop = client.api.inspect_image(base)["Id"]
    for layer in client.api.history(image_id):
        if layer["Id"] == stop:
            break
        with suppress(APIError):
            client.api.remove_image(layer["Id"], force=True)


async def test_a_mirror_a_ca_and_secrets_serve_each_build_step_and_reach_no_layer(
    tmp_path, monkeypatch, client, no_pip_settings
):
    password, token, key, shown = (uuid.uuid4().hex for _ in range(4))
    ca, digest = trustme.CA(), hashlib.sha256(f"{token}{key}".encode()).hexdigest()
    page = ("text/html", b'<a href="/x-7.0-py3-none-any.whl">x</a>')
    use = f"pip index versions x && printf %s $TOKEN$(cat FILE) | sha256sum | grep {digest}"
    in_layer = json.dumps(use.replace("FILE", "$SECRETS/key"))
    task = await own_task(
        tmp_path,
        f"{ACCEPT}[workspace]\ndockerfile = 'ci/Dockerfile'\n"
        f"install = {in_layer}\nsetup = {in_layer}",
        {
            "workspace/ci/Dockerfile": f"FROM {PYTHON}\nUSER root\nCOPY . /src\n"
            "ENV ftp_proxy=$ftp_proxy\nRUN --mount=type=secret,id=key,target=/etc/issue "
            + use.replace("FILE", "/etc/issue"),
            "workspace/.dockerignore": "ci\nleft-out\n",
            "workspace/left-out": "",
            "workspace/shown": shown,
        },
    )
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "key").write_text(key)
    with serving({"/simple/x/": page}, f"me:{password}", ca) as (address, served):
        monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{password}@{address}/simple")
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("TOKEN", token)
        secrets = ["TOKEN", f"key={tmp_path / 'key'}"]
        async with open_backend("docker", "test", Permissions.of(build_secrets=secrets)) as backend:
            image = await backend.prepare(task)
            async with image.start() as sandbox:
                assert await said(sandbox, "ls -A /src; echo $TOKEN") == "shown"
                await said(sandbox, "grep Debian /etc/issue")
    assert len(served) == 3
    hidden = [password, token, key, ca.cert_pem.bytes().decode().splitlines()[-3]]
    found, tail = set(), b""
    for chunk in client.api.get_image(image.id):
        tail = tail[-100:] + chunk
        found |= {each for each in (shown, *hidden) if each.encode() in tail}
    remove_made(client, image.id, PYTHON)
    assert found == {shown}


async def test_apt_in_a_bundled_sandbox_trusts_the_users_ca(
    tmp_path, monkeypatch, client, no_pip_settings
):
    await own_task(tmp_path, ACCEPT, {})
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving({"/a.deb": ("text/plain", b"a")}, ca=ca) as (address, served):
        monkeypatch.setenv("PIP_INDEX_URL", f"https://{address}/simple")
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "ca.pem"))
        monkeypatch.setattr(places, "SANDBOXES", tmp_path / "sandboxes")
        (places.SANDBOXES / "firm").mkdir(parents=True)
        (places.SANDBOXES / "firm/Dockerfile").write_text(
            "ARG BASE\nFROM $BASE\n"
            f"RUN /usr/lib/apt/apt-helper download-file https://{address}/a.deb /tmp/a && exit 42\n"
        )
        with pytest.raises(BadInput, match="non-zero code: 42"):
            async with started("docker", make_task(tmp_path / "task", sandbox="firm")):
                pass
    assert served == ["/a.deb"]


@pytest.mark.parametrize(
    "files", [{}, {"environment/Dockerfile": f"FROM {BASE}\nRUN echo is $T; false"}]
)
async def test_a_failed_build_shows_no_secret(tmp_path, monkeypatch, files):
    monkeypatch.setenv("T", "hunter2")
    task = await own_task(tmp_path, f"{ACCEPT}[workspace]\nsetup = 'echo is $T; false'", files)
    for secrets, words in (([], r"\n  is(\n|$)"), (["T"], r"\n  is \[secret\]")):
        with pytest.raises(BadInput, match=words):
            async with started("docker", task, build_secrets=secrets):
                pass


def registry_pages(architecture):
    """An image that holds one file, and no shell."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        tar.addfile(tarfile.TarInfo("private"))
    pages = {"/v2/": ("application/json", b"{}")}

    def blob(kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        pages[f"/v2/app/blobs/{digest}"] = (kind, data)
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(data), "digest": digest}

    rootfs = {
        "type": "layers",
        "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"],
    }
    config = {"architecture": architecture, "os": "linux", "config": {}, "rootfs": rootfs}
    kind = "application/vnd.docker.distribution.manifest.v2+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": kind,
        "config": blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer.getvalue()))],
    }
    data = json.dumps(manifest).encode()
    for name in ("1", f"sha256:{hashlib.sha256(data).hexdigest()}"):
        pages[f"/v2/app/manifests/{name}"] = (kind, data)
    return pages


async def test_a_private_image_is_pulled_with_the_users_login(tmp_path, monkeypatch, client):
    with serving(registry_pages(client.api.version()["Arch"]), "me:hunter2") as (address, _):
        name = f"{address}/app:1"
        task = await own_task(tmp_path, f"{ACCEPT}[environment]\ndocker_image = '{name}'", {})
        monkeypatch.setenv("DOCKER_HOST", locate().host)
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        login = {address: {"auth": base64.b64encode(b"me:hunter2").decode()}}
        for auths, words in (({}, "could not be pulled.*docker login"), (login, "needs a shell")):
            (tmp_path / "config.json").write_text(json.dumps({"auths": auths}))
            with pytest.raises(BadInput, match=words):
                async with started("docker", task):
                    pass
    client.api.remove_image(name)


async def test_an_image_whose_name_has_moved_is_not_stale(tmp_path, client):
    name = f"threeclocks-test:{uuid.uuid4().hex}"
    task = await own_task(
        tmp_path, f"{ACCEPT}[environment]\ndocker_image = '{name}'", {"workspace/a": "b"}
    )
    try:
        for base, has_python in ((PYTHON, 0), (BASE, 1)):
            client.api.tag(base, *name.split(":"), force=True)
            async with started("docker", task) as sandbox:
                assert (await sandbox.run("command -v python3", 30)).exit_code == has_python
                await said(sandbox, "echo c > new")
                assert (await sandbox.grep("é|c", ".", 30)).output.strip() == "new:1:c"
                assert [x.path for x in await sandbox.scan([".git"], []) if x.blob_id][-1] == "new"
    finally:
        client.api.remove_image(name)


@pytest.mark.parametrize("ignored", ["vendor", "web/node_modules"])
async def test_a_large_dependency_folder_is_neither_scanned_nor_copied(
    tmp_path, monkeypatch, ignored
):
    install = f"mkdir -p {ignored} && cd {ignored} && seq 6000 | xargs touch"
    files = {"workspace/.gitignore": "/vendor\n", "workspace/web/a": ""}
    accept = f"[accept]\nbehaviour = 'test -s web/a -a -e {ignored}/6000'\nmay_change = 'web/a'\n"
    task = await own_task(tmp_path, f"{accept}[workspace]\ninstall = '{install}'", files)
    ask, traffic = RunningSandbox._request, []

    async def overheard(self, op, about, body=b"", **fields):
        reply = await ask(self, op, about, body, **fields)
        traffic.append(json.dumps([fields.get("files"), reply[0]]))
        return reply

    async with prepared(task, "docker") as (image, judge), image.start() as sandbox:
        await act(sandbox, f"echo b > web/a; rm {ignored}/6000; touch {ignored}/new")
        monkeypatch.setattr(RunningSandbox, "_request", overheard)
        assert (await judged(judge, sandbox)).accepted
    assert "web/a" in "".join(traffic) and ignored not in "".join(traffic)
