"""MCP servers under the real Claude Code and Codex, and a real server from PyPI."""

import json

import pytest

from tests.runner.trials import FINISH, Lab, simulated
from tests.runner.tricks.test_mcp import SERVER
from threeclocks.errors import BadInput

pytestmark = pytest.mark.docker

AGENTS = {
    "claude-code": simulated(agent="claude-code", model="simulated/claude-sonnet-5-5"),
    "codex": simulated(agent="codex", model="simulated/gpt-6.1-sol"),  # its tools are in a script
    "codex with functions": simulated(agent="codex"),
}
SMALL = {
    "files": {"server.py": str(SERVER)},
    "mcp": {
        "my-small": {"command": "python3 server.py", "env": {"COLOUR": "teal"}},
        "other": {"command": "python3", "args": ["server.py"]},
    },
}
RESULTS = """
    SELECT attributes ->> '$."gen_ai.tool.call.result"' FROM spans
    WHERE operation = 'execute_tool' ORDER BY start_ns
"""


def lab_that_calls(folder, *calls):
    lab = Lab(folder)
    script = "".join(
        f"[[reply]]\n[[reply.call]]\ntool = '{tool}'\n"
        + "".join(f"arguments.{key} = {json.dumps(value)}\n" for key, value in arguments.items())
        for tool, arguments in [*calls, ("bash", FINISH)]
    )
    (lab.task() / "scripts/careful.toml").write_text(script + "[[reply]]\ntext = 'Done.'\n")
    return lab


@pytest.mark.parametrize("agent", AGENTS)
def test_a_ready_made_agent_calls_a_server_and_its_failures_are_counted(tmp_path, agent):
    lab = lab_that_calls(tmp_path, ("my-small.where", {}), ("my-small.die", {}), ("other.hang", {}))
    report = lab.run({"a": AGENTS[agent] | SMALL}, sandbox="docker", limits={"tool_seconds": 3})
    assert report.accepted == 1, lab.outcomes()
    assert "/workspace teal" in lab.rows(RESULTS)[0][0]
    named = {call.name.partition(".")[2]: call.unanswered for call in report.named_calls}
    assert named == {"where": 0, "die": 1, "hang": 1}
    assert [use.used_share for use in report.tricks if use.trick == "mcp"] == [1]


def test_a_dead_server_stops_a_run_of_claude_code(tmp_path):
    arm = AGENTS["claude-code"] | {"mcp": {"dead": {"command": "no-such-server"}}}
    with pytest.raises(BadInput, match="no-such-server: command not found"):
        Lab(tmp_path).run({"a": arm}, sandbox="docker")


def test_a_server_from_pypi_is_installed_and_answers(tmp_path):
    lab = lab_that_calls(tmp_path, ("git.git_log", {"repo_path": "."}))
    git = {"install": "pip install mcp-server-git==2026.10.19", "command": "mcp-server-git"}
    report = lab.run({"a": simulated(mcp={"git": git})}, sandbox="docker")
    assert report.accepted == 1, lab.outcomes()
    assert "Starting state" in lab.rows(RESULTS)[0][0]


def test_claude_code_finds_a_tasks_skill_and_its_call_is_named(tmp_path):
    lab = lab_that_calls(tmp_path, ("Skill", {"skill": "notes"}))
    task = tmp_path / "tasks/t"
    with (task / "task.toml").open("a") as file:
        file.write("[environment]\nskills_dir = '/workspace/skills'\n")
    (task / "workspace/skills/notes").mkdir(parents=True)
    skill = "---\nname: notes\ndescription: Keeping notes\n---\nWrite one word.\n"
    (task / "workspace/skills/notes/SKILL.md").write_text(skill)
    report = lab.run({"a": AGENTS["claude-code"]}, sandbox="docker")
    named = [(call.kind, call.name, call.calls, call.errors) for call in report.named_calls]
    assert (report.accepted, named) == (1, [("skill", "notes", 1, 0)])
