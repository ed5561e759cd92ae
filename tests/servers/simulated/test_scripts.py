import subprocess

from threeclocks.servers.simulated.scripts import load_scripts
from threeclocks.spec.arm import DEFAULT_SCRIPT
from threeclocks.spec.task import load_task


def test_a_solution_is_played_with_the_files_beside_it(tmp_path):
    files = {
        "instruction.md": b"Do it.",
        "task.toml": b'[accept]\nbehaviour = "test -e done"',
        "workspace/a.txt": b"a\n",
        "solution/solve.sh": b'cp "$(dirname "$0")/the data/it\'s.bin" done',
        "solution/the data/it's.bin": b"\x00\xff\r\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (script,) = load_scripts([load_task(tmp_path, "task")], DEFAULT_SCRIPT, "script").values()
    command = f"export TMPDIR={tmp_path}\n{script.reply[0].call[0].arguments['command']}"
    subprocess.run(["bash", "-c", command], cwd=tmp_path / "workspace", check=True)
    assert (tmp_path / "workspace/done").read_bytes() == b"\x00\xff\r\n"
