import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from threeclocks.errors import BadInput
from threeclocks.sandbox.docker.container import cause_of_silence
from threeclocks.sandbox.docker.engine import Tls, connect, locate
from threeclocks.sandbox.protocol import SandboxBroke, SandboxDied


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("DOCKER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return tmp_path


def add_context(config, name, host):
    id = hashlib.sha256(name.encode()).hexdigest()
    (config / "contexts/meta" / id).mkdir(parents=True)
    meta = {"Name": name, "Endpoints": {"docker": {"Host": host, "SkipTLSVerify": False}}}
    (config / "contexts/meta" / id / "meta.json").write_text(json.dumps(meta))
    return config / "contexts/tls" / id / "docker"


@pytest.fixture
def fake_engine(monkeypatch):
    about = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(about).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{server.server_port}")
        yield about
        server.shutdown()


def test_the_host_beats_the_named_context_which_beats_the_current_one(config, monkeypatch):
    assert locate().host == "unix:///var/run/docker.sock"
    add_context(config, "colima", "unix:///colima.sock")
    add_context(config, "rootless", "unix:///rootless.sock")
    (config / "config.json").write_text('{"currentContext": "colima"}')
    assert locate().host == "unix:///colima.sock"
    monkeypatch.setenv("DOCKER_CONTEXT", "default")
    assert locate().host == "unix:///var/run/docker.sock"
    monkeypatch.setenv("DOCKER_CONTEXT", "rootless")
    assert locate().host == "unix:///rootless.sock"
    monkeypatch.setenv("DOCKER_HOST", "127.0.0.1")
    assert (locate().host, locate().tls) == ("tcp://127.0.0.1:2375", None)


def test_tls_comes_from_the_context_or_the_variables(config, monkeypatch):
    folder = add_context(config, "far", "tcp://127.0.0.1")
    folder.mkdir(parents=True)
    monkeypatch.setenv("DOCKER_CONTEXT", "far")
    assert (locate().host, locate().tls) == ("tcp://127.0.0.1:2376", Tls(folder, verify=True))
    monkeypatch.setenv("DOCKER_HOST", "tcp://[::1]:1")
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    assert (locate().host, locate().tls) == ("tcp://[::1]:1", Tls(config, verify=True))


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("DOCKER_CONTEXT", "nowhere", "docker context use"),
        ("DOCKER_HOST", "ssh://me@127.0.0.1", "Forward its socket"),
        ("DOCKER_HOST", "npipe:////./pipe/docker_engine", "WSL"),
        ("DOCKER_HOST", "tcp://127.0.0.1:port", "not an address"),
        ("DOCKER_HOST", "unix://{}/missing.sock", r"missing.sock \(DOCKER_HOST\).*Start Docker"),
    ],
)
def test_an_engine_out_of_reach_comes_with_a_hint(config, monkeypatch, name, value, hint):
    monkeypatch.setenv(name, value.format(config))
    with pytest.raises(BadInput, match=hint):
        connect()


def test_a_broken_config_file_is_named(config):
    (config / "config.json").write_text("{")
    with pytest.raises(BadInput, match=r"config\.json"):
        locate()


def test_the_engines_own_api_version_is_used(fake_engine):
    fake_engine.update(ApiVersion="1.52", Os="linux")
    client = connect()
    assert client.api.api_version == "1.52"
    client.close()


@pytest.mark.parametrize(
    ("about", "hint"),
    [
        ({"ApiVersion": "1.9"}, "20.10 or later"),
        ({"ApiVersion": "1.45", "Os": "windows"}, "Linux containers"),
        ({}, "Start Docker"),
    ],
)
def test_an_unfit_engine_is_refused(fake_engine, about, hint):
    fake_engine.update(about)
    with pytest.raises(BadInput, match=hint):
        connect()


@pytest.mark.parametrize(
    ("actions", "status", "connected", "verdict"),
    [
        ("oom die", "137", False, SandboxDied),
        ("die", "1", False, SandboxDied),
        ("start", None, True, SandboxDied),
        ("oom kill die", "137", False, SandboxBroke),
        ("oom die", "0", False, SandboxBroke),
        ("die", "137", False, SandboxBroke),
        ("die", "255", False, SandboxBroke),
        ("pause", None, True, SandboxBroke),
        ("", None, False, SandboxBroke),
    ],
)
def test_only_a_death_from_inside_counts_against_the_arm(actions, status, connected, verdict):
    actor = {"Attributes": {"exitCode": status}}
    events = [{"Action": action, "Actor": actor} for action in actions.split()]
    assert type(cause_of_silence(events, connected, "")) is verdict
