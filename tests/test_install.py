"""The script behind `make install`, with the real uv and an index of our own on loopback."""

import functools
import http.server
import subprocess
import threading
import zipfile

import pytest

from scripts import install


@pytest.fixture
def index_url(tmp_path):
    """An index that has one package, `lone`."""
    folder = tmp_path / "index" / "lone"
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / "lone-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("lone.py", "print('found')")
        wheel.writestr("lone-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lone\nVersion: 1")
        wheel.writestr("lone-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("lone-1.dist-info/RECORD", "")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def pip_conf(tmp_path, monkeypatch):
    for name in ("INDEX_URL", "EXTRA_INDEX_URL", "DEFAULT_INDEX", "INDEX", "FIND_LINKS"):
        monkeypatch.delenv(f"PIP_{name}", raising=False)
        monkeypatch.delenv(f"UV_{name}", raising=False)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    return tmp_path / "pip.conf"


@pytest.mark.slow
def test_uv_installs_from_the_index_that_only_pip_was_told_of(tmp_path, index_url, pip_conf):
    pip_conf.write_text(
        f"[global]\nindex-url = {index_url}wrong/\n[install]\nindex-url = {index_url}\n"
    )
    install.install(tmp_path / "venv", ["lone"])
    python = tmp_path / "venv" / "bin" / "python"
    assert subprocess.check_output([python, "-m", "lone"], text=True) == "found\n"


def test_pips_lists_are_written_as_uv_reads_them(pip_conf, monkeypatch):
    pip_conf.write_text("[global]\nfind-links = /a\ntrusted-host =\n    one\n    two\n")
    monkeypatch.setenv("PIP_FIND_LINKS", "/b /c")
    variables = install.uv_variables(install.pip_settings())
    assert (variables["UV_FIND_LINKS"], variables["UV_INSECURE_HOST"]) == ("/b,/c", "one two")
