import re

import pytest

from tests.authoring.repository import write
from threeclocks.errors import BadInput
from threeclocks.spec.catalog import find_tasks
from threeclocks.spec.harbor import expanded

FILES = {"instruction.md": "Do it.", "tests/test.sh": "", "environment/Dockerfile": "FROM a"}
USUAL = """
version = "1.0"
artifacts = []
[task]
name = "org/sample"
[metadata]
tags = ["files"]
difficulty = "easy"
[verifier]
timeout_sec = 90.0
[verifier.env]
[agent]
timeout_sec = 120.0
user = 1000
[environment]
build_timeout_sec = 600.0
docker_image = "org/sample:1"
cpus = 1
memory = "1.5G"
storage = "10G"
gpus = 0
mcp_servers = []
allow_internet = false
workdir = "/app/"
"""


def load(folder, text, files=()):
    contents = {**FILES, "task.toml": text, **dict(files)}
    write(folder, {name: each for name, each in contents.items() if each is not None})
    return find_tasks([str(folder)], folder, "tasks")[0]


def test_harbors_keys_become_the_sandboxs(tmp_path):
    task = load(
        tmp_path, USUAL, {"instruction.md": "<!-- a canary -->\n# CANARY 2\n\n# Do\ncanary"}
    )
    spec = task.workspace
    assert (spec.cpus, spec.memory_mb, spec.user, spec.network) == (1, 1536, "1000", False)
    assert task.by_reward and task.has_own_image and not task.may_want_network
    assert (task.tags, task.harbor.environment.workdir) == (("files",), "/app")
    assert task.instruction == "# Do\ncanary"
    assert load(tmp_path, "").may_want_network


@pytest.mark.parametrize(
    ("text", "files", "words"),
    [
        ("[environment]\ngpus = 1", {}, "environment.gpus: GPUs are not supported"),
        ("[environment.tpu]\ntype = 'v4'", {}, "environment.tpu: TPUs"),
        ("[[steps]]\nname = 'a'", {"instruction.md": None}, "steps: tasks with several steps"),
        ("[[environment.mcp_servers]]\nname = 'a'", {}, "transport: MCP servers other than"),
        ("[environment]\nos = 'Windows'", {}, "environment.os: containers other"),
        ("[environment]\nnetwork_mode = 'allowlist'", {}, "'allowlist' is not supported"),
        ("[agent]\nnetwork_mode = 'no-network'", {}, "agent.network_mode: a network that"),
        ("[verifier]\nenvironment_mode = 'separate'", {}, "verifier.environment_mode: tests in"),
        ("[verifier.environment]\ncpus = 1", {}, "verifier.environment: tests in"),
        ("", {"environment/docker-compose.yaml": ""}, "docker-compose.yaml: Docker Compose"),
        (None, {"task.yaml": "", "instruction.md": None}, "task.yaml: Terminal-Bench's older"),
        ("[environment]\ncpu = 1", {}, "environment.cpu: unknown key. Did you mean 'cpus'?"),
        ("[environment]\nmemory = 'much'", {}, "environment.memory: should be a size"),
        ("[environment]\nmemory = '0M'", {}, "environment.memory: should be a size"),
        ("[environment]\nworkdir = 'app'", {}, "environment.workdir: should be an absolute"),
        ("[environment]\ndocker_image = 'a b'", {}, "docker_image: should be an image's name"),
        ("", {"tests/test.sh": None}, "accept: is missing"),
        ("", {"environment/Dockerfile": None, "environment/a": ""}, "Dockerfile: is missing"),
        ("[workspace]\nsandbox = 'c'", {}, "sandbox: cannot stand beside environment/Dockerfile"),
        ("[workspace]\ncpus = 1\n[environment]\ncpus = 2", {}, "cpus: cannot stand beside"),
        ("[accept]\nbehaviour = 'a'\n[verifier]\nuser = 'a'", {}, "verifier.user: has no effect"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(tmp_path, text, files, words):
    with pytest.raises(BadInput, match=re.escape(words)):
        load(tmp_path, text, files)


def test_a_host_variable_is_given_only_if_it_is_allowed(monkeypatch):
    monkeypatch.setenv("TOKEN", "the host's")
    env = {"A": "${TOKEN:-none}", "B": "x${TOKEN}", "C": "${TOKEN:-}"}
    assert expanded(env, {}, "env") == {"A": "none", "B": "x${TOKEN}", "C": ""}
    assert expanded(env, {"TOKEN": "t"}, "env") == {"A": "t", "B": "x${TOKEN}", "C": "t"}
    with pytest.raises(BadInput, match=r"env\.A: .* add --allow-env TOKEN"):
        expanded({"A": "${TOKEN}"}, {}, "env")
