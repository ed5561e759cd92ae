import pytest

from threeclocks.store import connection


@pytest.fixture
def db(db, monkeypatch):
    monkeypatch.setattr(connection, "WAIT_S", 0.1)
    return db
