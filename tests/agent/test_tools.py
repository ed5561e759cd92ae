import json

import pytest

from tests.runner.trials import write_task
from threeclocks.agent.toolbox import Toolbox
from threeclocks.agent.tools import TOOLS
from threeclocks.models.reply import ToolCall
from threeclocks.sandbox.backends import open_backend
from threeclocks.spans import names
from threeclocks.spans.tracer import Tracer
from threeclocks.spec.task import load_task

pytestmark = pytest.mark.anyio


class ToolCaller:
    def __init__(self, sandbox):
        self.sandbox, self.spans = sandbox, []

    async def all(self, *calls, seconds=60):
        given = [
            ToolCall(f"c{n}", name, keys if isinstance(keys, str) else json.dumps(keys))
            for n, (name, keys) in enumerate(calls)
        ]
        toolbox = Toolbox(TOOLS, self.sandbox, seconds, {})
        return await toolbox.run(given, Tracer(self.spans.append).root("invoke_agent main"))

    async def __call__(self, name, **keys):
        return (await self.all((name, keys)))[0].text


@pytest.fixture
async def use(tmp_path):
    task = load_task(write_task(tmp_path / "t"), "t")
    async with (
        open_backend("local", "tools") as backend,
        (await backend.prepare(task)).start() as box,
    ):
        yield ToolCaller(box)


async def test_the_six_tools_work_together(use):
    assert await use("write", path="src/é x.py", content="a = 1\nb = 2\n") == "Wrote src/é x.py."
    assert await use("edit", path="src/é x.py", old="b = 2", new="b = 3") == "Edited src/é x.py."
    assert await use("read", path="src/é x.py") == "1\ta = 1\n2\tb = 3"
    assert await use("grep", pattern=r"b = \d") == "src/é x.py:2:b = 3"
    assert await use("glob", pattern="**/*.py") == "src/é x.py"
    assert (
        await use("bash", command="cat src/*.py | wc -l | tr -d ' '; exit 3")
        == "2\n[exit status 3]"
    )
    kinds = [span.attributes[names.TOOL_KIND] for span in use.spans]
    assert kinds == ["edit", "edit", "read", "search", "search", "read"]
    assert use.spans[-1].attributes[names.EXIT_CODE] == 3


async def test_a_long_file_is_read_in_parts(use):
    await use("bash", command="seq 2500 > n; head -c 300000 /dev/zero | tr '\\0' x > wide")
    assert (await use("read", path="n")).endswith(
        "2000\n[the file has 2500 lines; read on with offset=2001]"
    )
    assert await use("read", path="n", offset="2499", limit=None) == "2499\t2499\n2500\t2500"
    assert await use("read", path="n", offset=9999) == "[the file has 2500 lines]"
    assert (await use("read", path="wide")) == f"1\t{'x' * 100_000} [line cut]"


async def test_an_edit_keeps_line_ends_and_bytes_that_are_not_utf8(use):
    await use.sandbox.write("w", b"caf\xe9\r\none\r\ntwo\r\n")
    await use("edit", path="w", old="one\ntwo", new="1\n2")
    assert await use.sandbox.read("w", 99) == b"caf\xe9\r\n1\r\n2\r\n"


@pytest.mark.parametrize(
    ("name", "keys", "said"),
    [
        ("bash", '{"command": "l', "not a JSON object"),
        ("bash", "[]", "not a JSON object"),
        ("bash", {}, "needs the argument `command`"),
        ("bash", {"command": ["ls"]}, "must be a string"),
        ("bash", {"command": "ls", "cwd": "."}, "no argument `cwd`"),
        ("Bash", {"command": "ls"}, "Did you mean 'bash'"),
        ("read", {"path": "note.txt", "limit": "all"}, "whole number"),
        ("read", {"path": "nowhere"}, "nowhere"),
        ("read", {"path": "a\0b"}, "Error"),
        ("edit", {"path": "note.txt", "old": "absent", "new": ""}, "is not in note.txt"),
        ("edit", {"path": "note.txt", "old": "o", "new": ""}, "2 times"),
        ("grep", {"pattern": "("}, "unterminated"),
    ],
)
async def test_a_wrong_call_is_an_error_result(use, name, keys, said):
    (result,) = await use.all((name, keys))
    assert result.is_error and said in result.text


async def test_the_model_is_told_of_a_time_limit(use):
    (result,) = await use.all(("bash", {"command": "sleep 1000 | cat"}), seconds=0.2)
    assert (result.text, result.is_error) == ("[killed at the time limit of 0.2 s]", True)


async def test_reads_run_together_and_anything_that_writes_in_order(use):
    read = ("read", {"path": "note.txt"})
    await use.all(read, ("glob", {"pattern": "*"}))
    assert max(s.start_ns for s in use.spans) < min(s.end_ns for s in use.spans)
    results = await use.all(("bash", {"command": "sleep 0.1; echo new > note.txt"}), read)
    assert [(each.call_id, each.text) for each in results] == [
        ("c0", "[no output]"),
        ("c1", "1\tnew"),
    ]
