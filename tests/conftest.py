"""What all tests share: a clean environment, the markers' rules, and the command line."""

import functools
import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=10_000)
settings.load_profile("seeded")

# No test may see the developer's own keys or endpoints.
_PRIVATE = ("ANTHROPIC_", "OPENAI_", "CLAUDE", "CODEX", "OTEL_")
for name in list(os.environ):
    if name.startswith(_PRIVATE) or name.endswith("_API_KEY"):
        del os.environ[name]

# These run whole trials, start a sandbox or a browser, or build a git history.
_SLOW_FIXTURES = {"lab", "trials", "sandbox", "browser", "repository"}


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def db(tmp_path):
    return tmp_path / "traces" / "traces.duckdb"


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command line in this process, checks its exit status and returns what it printed."""
    from threeclocks.cli import main

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["threeclocks", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.out + printed.err
        return printed

    return run


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("docker") or _SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@functools.cache
def _engine_error():
    from threeclocks.errors import BadInput
    from threeclocks.sandbox.docker.engine import connect

    try:
        connect().close()
    except BadInput as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and (error := _engine_error()):
        if os.environ.get("THREECLOCKS_REQUIRE_DOCKER"):
            pytest.fail(f"Docker tests may not be skipped: {error}")
        pytest.skip(error)
