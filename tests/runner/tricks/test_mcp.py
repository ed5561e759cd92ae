"""MCP servers, through the real SDK and a real process in the sandbox."""

import shlex
from pathlib import Path

import pytest

from tests.models.canned import canned, says, uses
from tests.runner.trials import FINISH, at
from threeclocks.errors import BadInput

SERVER = Path(__file__).with_name("stdio_server.py")
COMMAND = f"python3 -S {shlex.quote(str(SERVER))}"
DONE = says("openai-chat")


def last_results(server):
    messages = server.requests[-1].body["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"]


def test_a_server_is_installed_indexed_and_called_and_its_failures_are_answers(lab):
    small = {
        "install": f"cp {shlex.quote(str(SERVER))} server.py",
        "index": "sleep 0.2; mkdir .index; touch .index/all",
        "command": 'python3 -S "$AGENT_DIR/server.py"',
        "env": {"COLOUR": "teal", "START_S": 0.3},
        "leaves": ".index",
    }
    replies = [
        uses("mcp__small__where", {}),
        uses("mcp__small__add", {"numbers": [1, 2], "context": 4}),
        uses("mcp__other__die", {}),
        uses("mcp__other__where", {}),
        uses("mcp__small__hang", {}),
        DONE,
        uses("bash", {"command": f"ls .index && {FINISH['command']}"}),
        DONE,
    ]
    with canned(*replies) as server:
        arm = at(server, mcp={"small": small, "other": {"command": COMMAND}})
        report = lab.run({"a": arm}, attempts=2, limits={"tool_seconds": 0.7})
    assert report.accepted == 1, lab.outcomes()
    assert "Count with the tool add." in server.requests[0].body["messages"][0]["content"]
    where, added, died, still_dead, hung, index = last_results(server)
    assert (where.endswith("/workspace teal"), added, index) == (True, "7", "all")
    assert died == still_dead == "Error: the server other has ended. Go on without its tools."
    assert hung == "Error: the server small did not answer within 0.7 s."
    calls = "SELECT tool, error_type FROM tool_calls WHERE kind = 'mcp' ORDER BY started_at"
    assert lab.rows(calls) == [
        ("small.where", None),
        ("small.add", None),
        ("other.die", "mcp_died"),
        ("other.where", "mcp_died"),
        ("small.hang", "mcp_hung"),
    ]
    took = dict(lab.rows("SELECT name, seconds FROM spans WHERE name LIKE 'mcp_%'"))
    assert took["mcp_index small"] >= 0.2 and took["mcp_start small"] >= 0.3
    (use,) = report.tricks
    assert (use.used_share, use.figures["calls"], use.figures["unanswered_calls"]) == (1, 5, 3)
    assert use.figures["index_s"] == took["mcp_index small"]
    assert report.arms[0].phases["setup"] > sum(took.values())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"install": "echo no such package; false"}, r"s\.install: failed.*\n  no such package"),
        ({"index": "echo no index; exit 4"}, r"s\.index: failed with exit status 4.*\n  no index"),
        ({"command": "echo broken >&2"}, r"s\.command: the server ended before.*\n  broken"),
        ({"command": "echo usage; cat >/dev/null", "start_seconds": 0.2}, r"0\.2 s.*\n  usage"),
        ({"args": "--no-tools"}, "the server lists no tool"),
        ({"index": "mkdir .cache2; touch .cache2/a"}, r'add leaves = \[".cache2"\]'),
        ({"leaves": "note.txt"}, r"s\.leaves: 'note.txt' is a part of t"),
        ({"env": {"A": "${SOME_TOKEN}"}}, "--allow-env SOME_TOKEN"),
    ],
)
def test_a_server_that_cannot_be_used_stops_the_run_before_any_call(lab, keys, message):
    with canned(DONE) as server, pytest.raises(BadInput, match=message):
        lab.run({"a": at(server), "b": at(server, mcp={"s": {"command": COMMAND, **keys}})})
    assert not server.requests


def test_a_task_gives_its_own_server_and_skills_to_every_arm(lab):
    folder = lab.task()
    with (folder / "task.toml").open("a") as file:
        file.write("[environment]\nskills_dir = 'skills'\n[[environment.mcp_servers]]\n")
        file.write(f"name = 'own'\ntransport = 'stdio'\ncommand = 'python3'\nargs = ['{SERVER}']\n")
    (folder / "workspace/skills/notes").mkdir(parents=True)
    skill = "---\r\nname: notes\r\ndescription: Keeping notes\r\n---\r\nThe long part.\r\n"
    (folder / "workspace/skills/notes/SKILL.md").write_text(skill, newline="")
    with canned(uses("mcp__own__add", {"numbers": [2], "context": 3}), DONE) as server:
        lab.run({"a": at(server)})
    system = server.requests[0].body["messages"][0]["content"]
    assert "skills/notes/SKILL.md\nname: notes\ndescription: Keeping notes\n" in system
    assert "The long part" not in system
    assert last_results(server) == ["5"]
