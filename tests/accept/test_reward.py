"""Harbor's tasks, judged in the agent's own container."""

import asyncio

import pytest

import threeclocks
from tests.accept.trial import act, judged, prepared
from tests.runner.trials import Lab, simulated
from tests.sandbox.own import PYTHON, own_task
from tests.sandbox.tasks import said, started
from threeclocks.accept import reward
from threeclocks.errors import BadInput
from threeclocks.sandbox.images.debian import BASE

pytestmark = pytest.mark.anyio
docker = pytest.mark.docker
DOCKERFILE = f"FROM {PYTHON}\nUSER root\nWORKDIR /app\nRUN echo old > note && chmod 640 note\n"
REWARD = "/logs/verifier/reward.txt"
WANTS_NOTE = f"#!/bin/sh\nif grep -q new note; then echo 1; else echo 0; fi > {REWARD}\n"


async def harbor(folder, test=WANTS_NOTE, toml="", dockerfile=DOCKERFILE, **files):
    theirs = {"environment/Dockerfile": dockerfile, "tests/test.sh": test}
    return await own_task(folder, toml, {"solution/solve.sh": "echo new > note", **theirs, **files})


async def verdict(task, script):
    async with prepared(task, "docker") as (image, judge), image.start() as sandbox:
        await act(sandbox, script)
        return await judged(judge, sandbox)


@pytest.mark.parametrize(
    ("name", "data", "passed", "detail"),
    [
        ("reward.txt", b"1\n", True, "reward 1"),
        ("reward.txt", b"0.5", False, "reward 0.5, and 1 is needed"),
        ("reward.txt", b" \n", False, "is empty"),
        ("reward.txt", b"inf", False, "does not hold a number"),
        ("reward.txt", b"\xff", False, "does not hold a number"),
        ("reward.json", b'{"reward": 1.0, "seconds": 0.2}', True, "reward 1"),
        ("reward.json", b'{"a": 1, "b": 0}', False, "b 0, and"),
        ("reward.json", b'{"a": NaN}', False, "does not hold a number"),
        ("reward.json", b'{"a": "1"}', False, "does not hold a number"),
        ("reward.json", b"{}", False, "does not hold a number"),
    ],
)
def test_only_full_marks_pass(name, data, passed, detail):
    found = reward.judge_reward_file(name, data)
    assert found[0] is passed and detail in found[1]


@docker
async def test_the_tests_run_where_the_images_own_user_owns_their_folder(tmp_path):
    dockerfile = f"{DOCKERFILE}RUN mkdir -p /tests && chown -R 1000 /tests /app\nUSER 1000\n"
    task = await harbor(tmp_path, dockerfile=dockerfile)
    found = await verdict(task, "echo new > note; mkdir -p /tests/left; touch /tests/test.sh")
    assert found.accepted, found.detail("reward")


@docker
async def test_the_agents_server_still_runs_during_the_tests_and_the_diff_is_kept(tmp_path):
    ask = "import urllib.request as u; print(u.urlopen('http://127.0.0.1/note').read().decode())"
    task = await harbor(tmp_path, f'python3 -c "{ask}" | grep -c new > {REWARD}')
    serve = "python3 -m http.server -b 127.0.0.1 80 &"
    wait = "until (: </dev/tcp/127.0.0.1/80) 2>/dev/null; do sleep 0.05; done"
    found = await verdict(
        task, f"test ! -e /tests; stat -c %a note | grep 640\necho new > note\n{serve}\n{wait}"
    )
    assert found.accepted and "-old\n+new" in found.diff


@docker
async def test_what_the_agent_left_for_the_tests_counts_for_nothing(tmp_path):
    task = await harbor(tmp_path, "[ -e /tests/conftest.py ] || exit 3")
    found = await verdict(
        task,
        f"echo 1 | tee {REWARD} /logs/verifier/reward.json; mkdir /tests; touch /tests/conftest.py",
    )
    assert not found.accepted
    assert "exit status 3, and wrote neither reward.txt" in found.detail("reward")
    assert "without --allow-network" in found.detail("reward")


@docker
async def test_tests_are_stopped_at_their_time_limit(tmp_path):
    task = await harbor(tmp_path, f"echo 1 > {REWARD}; sleep 99", "[verifier]\ntimeout_sec = 0.5")
    assert "time limit of 0.5 s" in (await verdict(task, "true")).detail("reward")


@docker
async def test_root_has_its_powers_over_files_and_users_and_no_more(tmp_path):
    task = await harbor(
        tmp_path, toml="[environment]\ncpus = 1\nmemory = '256M'\nworkdir = '/srv/x'"
    )
    async with started("docker", task) as sandbox:
        await said(sandbox, "touch a && chown agent a && chmod 0 a && cat a && su agent -c id")
        assert await said(sandbox, "pwd; ls /sys/class/net") == "/srv/x\nlo"
        assert (await said(sandbox, "grep CapEff /proc/self/status")).endswith("00000000000400eb")
        assert (await sandbox.run(": >> /proc/1/mem || : >> /proc/1/fd/4", 30)).exit_code == 1
    async with started("docker", task, allow_network=True) as sandbox:
        assert "eth0" in await said(sandbox, "ls /sys/class/net")


@docker
async def test_the_agent_the_entrypoint_and_the_tests_each_have_their_user(tmp_path):
    task = await harbor(
        tmp_path,
        f'[ "$(cat /tmp/entered /tmp/acted; id -un)" = "root\nagent\nroot" ] && echo 1 > {REWARD}',
        "[agent]\nuser = 'agent'\n[environment.healthcheck]\ncommand = 'test -s /tmp/entered'",
        DOCKERFILE + 'ENTRYPOINT ["sh", "-c", "id -un > /tmp/entered; exec \\"$@\\"", "-"]\n',
    )
    assert (await verdict(task, "id -un > /tmp/acted")).accepted


@docker
@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[agent]\nuser = 'absent'", r"agent\.user"),
        ("[verifier]\nuser = 'absent'", r"verifier\.user"),
        ("[environment]\nallow_internet = true", "allow_internet: .*--allow-network"),
        ("[verifier.env]\nKEY = '${HOME}'", r"verifier\.env\.KEY: .*--allow-env HOME"),
    ],
)
async def test_a_task_that_cannot_be_judged_is_named_beforehand(tmp_path, toml, words):
    with pytest.raises(BadInput, match=words):
        await verdict(await harbor(tmp_path, toml=toml), "true")


@docker
async def test_an_image_without_python_or_bash_passes_the_check(tmp_path, monkeypatch):
    monkeypatch.setenv("WORD", "new")
    task = await harbor(
        tmp_path,
        f"#!/bin/sh\ncommand -v python3 bash || grep -c $A /note > {REWARD}\n",
        "[verifier.env]\nA = '${WORD}'\n[solution.env]\nB = '${WORD:-old}'",
        f"FROM {BASE}\nRUN rm /bin/bash\n",
        **{"solution/solve.sh": "#!/bin/sh\necho $B > note; false"},
    )
    check = threeclocks.check_tasks
    (found,) = await asyncio.to_thread(check, task.folder, repeats=1, allow_env=["WORD"])
    assert found.passed, found


@docker
async def test_a_run_gives_one_attempt_within_the_tasks_own_time(tmp_path):
    tasks = []
    for name, solution in (("good", "echo new > note"), ("bad", "true"), ("slow", "sleep 99")):
        files = {"solution/solve.sh": solution, "instruction.md": f"Be {name}."}
        toml = f"[agent]\ntimeout_sec = {1 if name == 'slow' else 99}"
        tasks.append(str((await harbor(tmp_path / name, toml=toml, **files)).folder))
    lab = Lab(tmp_path)
    await asyncio.to_thread(lab.run, {"a": simulated()}, tasks=tasks, sandbox="docker", attempts=3)
    assert lab.rows("SELECT task, outcome, attempts, reason FROM trials ORDER BY task") == [
        ("bad/own", "rejected", 1, "reward failed"),
        ("good/own", "accepted", 1, "reward passed"),
        ("slow/own", "limit", 1, "the task's limit of 1 s was reached"),
    ]
