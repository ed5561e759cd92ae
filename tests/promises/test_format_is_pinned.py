"""A stored database gets new views and a new ledger only through a migration."""

import hashlib
import json
import random
import re

import threeclocks
from threeclocks.places import SQL
from threeclocks.spans import names
from threeclocks.spans.span import Span
from threeclocks.store.journal import Journal

# For each format. A line is never edited once its format is released.
PINNED = {
    2: {
        "migrations": "68463019cdcffece",
        "views": "d9df64bc4a11071c",
        "ledger": "1be263a6fb2dcff5",
    },
    3: {
        "migrations": "8989377e15a264b7",
        "views": "8454f9abdf3410e2",
        "ledger": "1be263a6fb2dcff5",
    },
    4: {
        "migrations": "1f766dd674b7d543",
        "views": "ab22a6cb83360542",
        "ledger": "1be263a6fb2dcff5",
    },
}
MIGRATIONS = sorted((SQL / "migrations").glob("*.sql"))
SPAN_NAMES = (
    *("setup", "attempt", "invoke_agent main", "held", "chat m", "wait", "thinking", "generation"),
    *("backoff", "execute_tool bash", "review", "verify", "snapshot", "diff", "fresh_sandbox"),
    *("criterion behaviour", "criterion scope", "criterion reward", "criterion facts", "other"),
)
ATTRIBUTES = {
    names.AGENT: ("main", "search", "review"),
    names.ATTEMPT: (1, 2),
    names.OK: (True, False),
    names.ERROR_TYPE: ("server", "cancelled", "unfinished"),
    names.TOOL_KIND: ("test", "read"),
    names.REASON: ("person", "throttled"),
    names.EXTERNAL: (True,),
    names.BACKGROUND: (True,),
    names.INFERRED: (True,),
}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def statements(path):
    """Comments and layout may change."""
    return re.sub(r"--.*", "", path.read_text()).split()


def random_trial(number):
    """A tree of every kind of span, in any order. Only `random()` is the same in each Python."""
    draw = random.Random(number).random

    def pick(choices):
        return choices[int(draw() * len(choices))]

    trace_id = f"{number + 1:016x}" * 2
    spans = [Span(trace_id, f"{1:016x}", None, "trial", 10**9, 2 * 10**9, {})]
    for place in range(2, 30):
        parent, name = pick(spans), pick(SPAN_NAMES)
        start_ns, end_ns = sorted(pick(range(parent.start_ns, parent.end_ns + 1)) for _ in "ab")
        attributes = {key: pick(values) for key, values in ATTRIBUTES.items() if draw() < 0.2}
        if name.startswith("criterion"):
            attributes[names.CRITERION] = name.split()[1]
        ids = (trace_id, f"{place:016x}", parent.span_id)
        spans.append(Span(*ids, name, start_ns, end_ns, attributes))
    return spans


def ledger_of_random_trials(db):
    with Journal(db, "run") as journal:
        for number in range(200):
            for span in random_trial(number):
                journal.add(span)
    tables = [
        threeclocks.query(f"FROM _store.{table} ORDER BY ALL", db=db).rows
        for table in ("clocks", "ledger")
    ]
    assert len(tables[0]) == 200
    return tables


def test_the_views_and_the_ledger_change_only_with_a_migration(tmp_path):
    today = {
        "migrations": digest([statements(path) for path in MIGRATIONS]),
        "views": digest(statements(SQL / "views.sql")),
        "ledger": digest(ledger_of_random_trials(tmp_path / "t.duckdb")),
    }
    assert today == PINNED.get(len(MIGRATIONS)), (
        "Databases that users hold would keep the old views or ledger. Add a numbered file to "
        "traces/sql/migrations, even an empty one, and a line for its format to PINNED."
    )


def test_no_released_migration_has_been_edited(release):
    schema = " ".join(statements(release / "schema.sql"))
    for path in MIGRATIONS[: int(release.name.removeprefix("format"))]:
        assert " ".join(statements(path)) in schema, path.name
