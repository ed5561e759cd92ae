"""The server of `view`: whom it answers, when it works, and how it starts and ends."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import psutil
import pytest

import threeclocks
from tests.store.recording import record_experiment, recording

pytestmark = pytest.mark.slow


def ask(address, path=None, method="GET", **headers):
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request(method, path or f"{parts.path}?{parts.query}", headers=headers)
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response, text


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    db = folder / "traces" / "t.duckdb"
    record_experiment(db, arms=["base", "fast"], tasks=1)
    with threeclocks.view(db=db, logs_db=folder / "logs.duckdb") as address:
        yield address, db


def test_it_answers_only_a_get_of_the_address_that_it_gave(served):
    address, _ = served
    parts = urlsplit(address)
    token = parts.path.strip("/")
    assert parts.hostname == "127.0.0.1" and len(token) >= 32
    wrong_paths = ["/", "/run?id=run-1", f"/{token[:-1]}/", f"/{token}x/", f"/x/{token}/", "/%ff/"]
    refused = [ask(address, path) for path in wrong_paths]
    refused += [ask(address, Host=host) for host in (f"localhost:{parts.port}", "127.0.0.1", "")]
    assert {response.status for response, _ in refused} == {403}
    assert not any("run-1" in text or token in text for _, text in refused)
    assert {ask(address, method=name)[0].status for name in ("POST", "DELETE", "OPTIONS")} == {405}
    assert ask(address, f"/{token}")[0].headers["Location"] == parts.path

    for page in ("", "run?id=run-1", "trial?id=0"):
        response, text = ask(address + page)
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Referrer-Policy"] == "no-referrer"
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert token not in text


@pytest.mark.parametrize(
    ("page", "says"),
    [
        ("run?id=%3Cb%3E%00", "There is no run &#39;&lt;b&gt;\\x00&#39;"),
        ("history?arm=bass", "Did you mean &#39;base&#39;?"),
        ("logs", "No logs are stored in"),
        ("../../etc", "There is no such page"),
        ("trial?id=nothing", "There is no trial 'nothing'"),
    ],
)
def test_what_is_not_there_is_explained(served, page, says):
    assert says in ask(served[0] + page)[1]


def test_a_page_is_computed_again_only_when_it_has_changed_and_never_at_once(served):
    address, db = served

    def version_of(html):
        return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["served"]["version"]

    def update(page, version):
        return ask(address + page, **{"If-None-Match": version})

    listed, ended = (version_of(ask(address + page)[1]) for page in ("", "run?id=run-1"))
    assert update("", listed)[0].status == 304
    with recording(db, "run-2") as run:
        run.start()
        answered_at = []
        for _ in range(2):
            run.trial()
            run.journal.flush()
            _, html = update("", listed)
            answered_at.append(time.monotonic())
            assert "running" in html and "<style>" not in html
            listed = version_of(html)
        assert update("run?id=run-1", ended)[0].status == 304
    assert answered_at[1] - answered_at[0] > 1.5
    assert not db.exists()  # nothing was folded


def test_bad_input_is_refused_before_anything_starts(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("These are my notes.")
    assert "this is a folder" in cli("view", "--db", tmp_path, status=2).err
    assert (
        "Give --logs-db another" in cli("view", "--logs-db", tmp_path / "notes.txt", status=2).err
    )
    assert "is not a port" in cli("view", "--port", 70_000, status=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = cli("view", "--db", tmp_path / "t.duckdb", "--port", port, status=2).err
    assert f"--port: {port} cannot be opened (address already in use)" in error


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_however_the_command_ends_it_leaves_no_server_and_no_copy(served, tmp_path, number):
    command = [sys.executable, "-m", "threeclocks", "view", "--db", served[1]]
    environment = os.environ | {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment) as process:
        try:
            address = process.stdout.readline().strip()
            assert "run-1" in ask(address)[1] and list(tmp_path.rglob("t.duckdb"))
            (server,) = psutil.Process(process.pid).children()
            assert server.nice() > os.nice(0)
            assert urlsplit(address).path.strip("/") not in " ".join(server.cmdline())
        finally:
            process.send_signal(number)
        _, errors = process.communicate()  # which the server also holds open, until it ends
    assert "Traceback" not in errors and not list(tmp_path.iterdir())
    assert process.returncode == (130 if number == signal.SIGINT else -number)
