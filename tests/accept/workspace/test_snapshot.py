import asyncio
import dataclasses
import os
import subprocess
from contextlib import closing

import pytest

from tests.accept.trial import CODE, FIX, act, judged
from threeclocks import places
from threeclocks.accept.judge import Judge
from threeclocks.accept.workspace.repository import MAX_DIFF_BYTES
from threeclocks.accept.workspace.snapshot import take_snapshot
from threeclocks.sandbox.docker.engine import connect
from threeclocks.sandbox.protocol import Entry

pytestmark = pytest.mark.anyio

SCOPED = 'behaviour = "true"\nmay_change = ["calc.py"]\n'
GIT = "git -c user.name=agent -c user.email=agent@example.com"


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (
            f"echo x >> README.md; git init -q; git add -A; {GIT} commit -qm x",
            "README.md (changed)",
        ),
        ("echo x > extra; printf 'extra\\n.gitignore\\n' > .gitignore", "extra (added)"),
        ("rm README.md", "README.md (deleted)"),
        ("chmod +x README.md", "README.md (changed)"),
        ("cp -p README.md ../r; echo Sumz. > README.md; touch -r ../r README.md", "README.md"),
        ("mkdir sub; cp calc.py sub", "sub/calc.py (added)"),
        ("mv tests checks", "tests/test_calc.py (deleted)"),
        ("rm README.md; mkdir README.md; touch README.md/a", "README.md (deleted)"),
        ("rm README.md; mkfifo README.md", "README.md (deleted)"),
    ],
)
async def test_an_unrelated_change_is_rejected_by_scope(trials, script, named):
    result = await trials.run(SCOPED, f"{FIX}\n{script}")
    assert result.failed == {"scope"}
    assert named in result.detail("scope") and named in result.feedback


async def test_a_change_that_is_undone_is_none(trials):
    result = await trials.run(SCOPED, "cp README.md ../r; rm README.md; cp ../r README.md")
    assert (result.accepted, result.diff) == (True, "")


async def test_litter_and_ignored_files_are_neither_counted_nor_carried(trials):
    files = {**CODE, "workspace/.gitignore": "build/\n*.log\n", "workspace/a/.gitignore": "/tmp\n"}
    left = (
        "build/x a/build/y run.log a/tmp __pycache__/c.pyc .pytest_cache/v x.egg-info/P .coverage"
    )
    accept = f'behaviour = "for f in {left}; do test ! -e $f || exit 1; done"\nmay_change = []'
    script = f"for f in {left}; do mkdir -p $(dirname $f); touch $f; done"
    result = await trials.run(accept, script, files)
    assert (result.accepted, result.diff) == (True, "")


async def test_the_tasks_own_files_count_even_if_ignored(trials):
    files = {"workspace/.gitignore": "build\n", "workspace/build/kept.txt": "1"}
    accept = SCOPED + '[workspace]\nsetup = "echo 1 > build/made.txt"'
    result = await trials.run(accept, "echo 2 | tee build/*", files)
    assert result.detail("scope").endswith(": build/kept.txt (changed)")


async def test_odd_names_are_carried_and_shown_harmlessly(trials):
    odd = """$'a\\nb' '"q" é' $'\\e[2J' 'git~1' .gitattributes"""
    accept = f"behaviour = '''ls -d {odd} .gitmodules'''\nmay_change = []"
    script = f"for f in {odd}; do echo '* binary' > \"$f\"; done; ln -s calc.py .gitmodules"
    result = await trials.run(accept, script)
    assert result.failed == {"scope"}
    assert result.diff.count("+* binary") == 5
    assert "\x1b" not in result.feedback and "a\\nb" in result.feedback


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("open('0', 'wb').truncate(500 << 20)", "larger than 16 MiB: 0"),
        ("[open(str(n), 'wb').truncate(14 << 20) for n in range(5)]", "limit of 64 MiB"),
        ("[open(str(n), 'w').write('1') for n in range(6)]", "the limit is 5"),
    ],
)
async def test_too_much_in_the_tasks_own_files_is_rejected(trials, monkeypatch, script, why):
    monkeypatch.setattr("threeclocks.accept.workspace.snapshot.MAX_FILES", 5)
    files = {f"workspace/{number}": "" for number in range(6)}
    result = await trials.run('behaviour = "true"', f'python3 -c "{script}"', files)
    assert result.reason == "scope failed"
    assert why in result.detail("scope") and why in result.feedback and why in result.diff
    assert len(result.diff) < 1000


async def test_a_long_diff_is_cut_and_leaves_nothing_in_the_cache(trials):
    async with trials.prepared('behaviour = "test -s big"') as (image, judge), image.start() as box:
        before = sorted(places.cache("workspaces").rglob("*"))
        await act(box, "seq 250000 > big")
        result = await judged(judge, box)
    assert result.accepted
    assert len(result.diff) < MAX_DIFF_BYTES + 100
    assert result.diff.endswith("cut here, at 1 MiB.]\n")
    assert sorted(places.cache("workspaces").rglob("*")) == before


async def test_a_link_out_of_the_workspace_is_never_followed(trials, tmp_path):
    (tmp_path / "host").mkdir()
    (tmp_path / "host/test_calc.py").write_text("private words")
    script = f"ln -s {tmp_path}/host/test_calc.py leak; rm -r tests; ln -s {tmp_path}/host tests"
    result = await trials.run('behaviour = "test ! -e leak -a ! -L tests"', script)
    assert result.accepted
    assert "new file mode 120000" in result.diff and "private words" not in result.diff
    assert (tmp_path / "host/test_calc.py").read_text() == "private words"


async def test_a_listing_with_a_path_that_climbs_out_is_rejected(trials):
    async with trials.prepared(SCOPED) as (image, judge), image.start() as sandbox:
        entries = [*await sandbox.scan({".git"}, ()), Entry("../x", "file", 1, "1" * 40)]
        sandbox.scan = lambda *_, **__: asyncio.sleep(0, entries)
        assert "not a plain path" in (await judged(judge, sandbox)).detail("scope")


async def test_the_users_git_settings_change_nothing(trials, tmp_path, monkeypatch):
    theirs = tmp_path / "theirs"
    subprocess.run(["git", "init", "-q", "--bare", theirs], check=True)
    (tmp_path / "attributes").write_text("* binary\n")
    (tmp_path / ".gitconfig").write_text(f"[core]\nattributesFile = {tmp_path}/attributes\n[broken")
    before = sorted(theirs.rglob("*"))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY", "GIT_QUARANTINE_PATH"):
        monkeypatch.setenv(name, str(theirs))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u0")
    result = await trials.run(SCOPED, FIX)
    assert "\n def add(a, b):\n-    return a - b\n" in result.diff
    assert sorted(theirs.rglob("*")) == before


async def test_judges_share_one_cache_and_a_warm_one_starts_no_sandbox(trials):
    task = trials.task(SCOPED)
    async with trials.prepared(SCOPED) as (image, _):
        other = dataclasses.replace(image, id="another")
        judges = await asyncio.gather(*(Judge.prepare(task, other) for _ in range(3)))
        assert len(os.listdir(places.cache("workspaces"))) == 2
        other.start = None
        await Judge.prepare(task, other)

        async def trial(script):
            async with image.start() as sandbox:
                await act(sandbox, script)
                return await judged(judges[0], sandbox)

        del other.start
        results = await asyncio.gather(*(trial(f"echo {n}{n} > calc.py") for n in range(3)))
    assert [each.diff.splitlines()[-1] for each in results] == ["+00", "+11", "+22"]


# Each changes a folder of its own, two levels down, and keeps every size and mtime that it can.
HIDDEN_CHANGES = {
    "in_place": "printf b | dd of=x/a conv=notrunc 2>/dev/null; touch -r x/b x/a x",
    "linked": "ln x/a /tmp/outside; echo c > /tmp/outside; rm /tmp/outside",
    "mapped": "python3 -c 'import mmap; mmap.mmap(3, 0)[0] = 99' 3<> x/a",
    "replaced": "mv x/b x/a",
    "relinked": "ln -f x/b x/a",
    "swapped": "mv x z; mv y x; mv z y",
    "remade": "rm -r x; mkdir x",
    "deleted": "rm x/a; touch -r y x",
    "executable": "chmod +x x/a",
    "folder_to_link": "rm -r x; ln -s y x",
    "added": "mkdir x/new; cp -p x/a x/new",
    "only_read": "cat x/* y/*",
}


@pytest.mark.docker
async def test_passing_over_untouched_folders_hides_no_change(trials):
    texts = {"x/a": "a\n", "x/b": "b\n", "y/a": "c\n", "y/b": "d\n"}
    files = {f"workspace/{top}/{path}": texts[path] for top in HIDDEN_CHANGES for path in texts}
    async with trials.prepared(SCOPED, files) as (image, judge), image.start() as sandbox:
        await act(sandbox, "ls -lR")  # so that the kernel has the old times in its cache
        await act(sandbox, "\n".join(f"(cd {top}; {how})" for top, how in HIDDEN_CHANGES.items()))
        snapshot = await take_snapshot(sandbox, judge.baseline)
        listed = await sandbox.scan({".git"}, (), fold=True)
        read = await sandbox.scan({".git"}, (), everything=True)
    start = judge.baseline.entries
    assert set(snapshot.files) == {entry.path for entry in read if entry != start.get(entry.path)}
    assert set(snapshot.removed) == start.keys() - {entry.path for entry in read}
    changed = {path.partition("/")[0] for path in (*snapshot.files, *snapshot.removed)}
    assert changed == HIDDEN_CHANGES.keys() - {"only_read"}
    with closing(connect()) as client:
        driver = client.info()["Driver"]
    if driver == "fuse-overlayfs":  # with another, it depends on how the kernel was built
        untouched = {entry.path for entry in listed if entry.kind == "untouched"}
        assert {"only_read", "in_place/y"} <= untouched
