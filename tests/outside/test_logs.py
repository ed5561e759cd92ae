"""`logs` on what the real agents write, held to what the proxy of `record` measured."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import threeclocks
from tests.outside.logs_scene import TOKENS_PER_S, TTFT_S
from tests.outside.test_agents import CLAUDE, DELEGATING
from tests.outside.test_record import CODEX, program
from tests.outside.test_tracing import ALONE
from tests.runner.trials import write_task

TURNS = 30
TOKENS = """
SELECT count(*), sum(input_tokens), sum(cache_read_tokens), sum(coalesce(cache_write_tokens, 0)),
    sum(output_tokens), round(sum(cost_usd), 9)
FROM calls WHERE ok"""
MODEL_S = (
    "SELECT sum(seconds) FROM ledger WHERE phase IN ('wait', 'thinking', 'generation', 'unsplit')"
)
TOOLS_S = "SELECT sum(seconds) FROM ledger WHERE phase = 'tools'"
AGENTS = {
    "claude-code": (f"--print --allowedTools Bash Agent --model {CLAUDE}", DELEGATING),
    "codex": (CODEX, '[[reply]]\ntext = "It is done."\n'),
}


def script(ending):
    """Replies of many lengths, from which a line can be fitted, and commands that take a while."""
    replies = [
        f'[[reply]]\nthinking = "{"Let me see. " * (turn % 4 * 10 + 1)}"\n'
        f'text = "{"So far so good. " * (turn * 7 % 15 * 8 + 1)}"\n'
        '[[reply.call]]\ntool = "bash"\n'
        f'arguments.command = "echo {turn}; sleep {1.5 + turn % 3}"\n'
        for turn in range(TURNS)
    ]
    return "".join(replies) + ending


def record_session(folder, agent, executable):
    """Runs the agent with `folder`/home as its home. The proxy writes `folder`/proxy.duckdb."""
    arguments, ending = AGENTS[agent]
    task = write_task(folder / "task")
    (task / "scripts" / "careful.toml").write_text(script(ending))
    (folder / "home").mkdir()
    env = {
        "HOME": folder / "home",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath, "/usr/sbin"]),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ANTHROPIC_API_KEY" if agent == "claude-code" else "OPENAI_API_KEY": "made-up-key-012345",
    }
    scene = [sys.executable, Path(__file__).with_name("logs_scene.py"), folder / "proxy.duckdb"]
    done = subprocess.run(
        [*ALONE, *scene, task, executable, *arguments.split()],
        input=(task / "instruction.md").read_text(),
        cwd=task / "workspace",
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_log_alone_gives_what_the_proxy_measured(tmp_path, agent):
    record_session(tmp_path, agent, program(agent))
    report = threeclocks.read_logs(tmp_path / "home", db=tmp_path / "logs.duckdb")

    def from_log_and_proxy(sql):
        databases = (tmp_path / "logs.duckdb", tmp_path / "proxy.duckdb")
        return [threeclocks.query(sql, db=db).rows[0] for db in databases]

    from_log, from_proxy = from_log_and_proxy(TOKENS)
    assert from_log == from_proxy
    for sql in (MODEL_S, TOOLS_S):
        from_log, from_proxy = from_log_and_proxy(sql)
        assert from_log == pytest.approx(from_proxy, rel=0.05)
    (model,) = report.models
    assert model.wait_s.value == pytest.approx(TTFT_S, rel=0.15)
    assert model.tokens_per_s.value == pytest.approx(TOKENS_PER_S, rel=0.15)
