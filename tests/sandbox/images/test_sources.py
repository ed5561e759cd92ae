"""Where a workspace's files come from: the task's folder, a commit, a source package."""

import functools
import io
import os
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import git
import pytest

from tests.sandbox.tasks import make_task, said, source_package, started
from threeclocks.errors import BadInput
from threeclocks.sandbox.images import recipe, upstream
from threeclocks.sandbox.images.pypi import installer_settings
from threeclocks.sandbox.permissions import Permissions
from threeclocks.sandbox.protocol import File

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("empty_cache", "no_pip_settings")]

PACKAGE, SHA256 = source_package(
    {
        "my_lib-1.0/setup.py": "raise SystemExit(1)",
        "my_lib-1.0/run.sh": "",
        "my_lib-1.0/a": "theirs",
    }
)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A package index that wants a password, named in a pip.conf."""
    top = tmp_path / "index"
    (top / "simple/my-lib").mkdir(parents=True)
    (top / "my_lib-1.0.tar.gz").write_bytes(PACKAGE)
    names = ("my_lib-1.0-py3-none-any.whl", "my_lib-1.0.1.tar.gz", "my_lib-1.0.tar.gz#sha256=0")
    links = "".join(f'<a href="../../{name}">x</a>' for name in names)
    (top / "simple/my-lib/index.html").write_text(links)

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic bWU6aHVudGVyMg==":
                super().do_GET()
            else:
                self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=top)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {url}\nextra-index-url =\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
        yield top
        server.shutdown()


@pytest.fixture
def history(tmp_path):
    """A repository whose second commit holds the fix."""
    author, commits = git.Actor("test", "test@example.invalid"), []
    when = "2020-01-01T00:00:00"
    signed = {"author": author, "committer": author, "author_date": when, "commit_date": when}
    with git.Repo.init(tmp_path / "repo") as repository:
        for text in ("bug", "fix"):
            (tmp_path / "repo/code").write_text(text)
            (tmp_path / "repo/.gitattributes").write_text("code export-ignore")
            repository.index.add(["code", ".gitattributes"])
            commits.append(repository.index.commit(text, **signed).hexsha)
    return commits


async def test_a_source_package_lies_under_the_tasks_own_files(index, tmp_path):
    task = make_task(tmp_path / "task", {"a": "ours"}, pypi="My.Lib==1.0", sha256=SHA256.upper())
    async with started("local", task) as sandbox:
        assert await said(sandbox, "test -x run.sh && cat a setup.py") == "oursraise SystemExit(1)"
    (index / "my_lib-1.0.tar.gz").unlink()
    assert recipe.read_recipe(task).source_paths() == {"a", "run.sh", "setup.py"}
    assert len(upstream.files(upstream.pin(task))) == 3
    assert installer_settings().uses_loopback


@pytest.mark.parametrize(
    ("pin", "reason"),
    [
        ("my-lib==1.0", f"workspace.sha256: .*{SHA256}"),
        ("other==1", "(?s)workspace.pypi: no .*404"),
    ],
    ids=["hash", "name"],
)
def test_a_wrong_hash_or_name_is_refused_without_showing_a_password(index, tmp_path, pin, reason):
    task = make_task(tmp_path / "task", pypi=pin, sha256="0" * 64)
    with pytest.raises(BadInput, match=reason) as refusal:
        upstream.files(upstream.pin(task))
    assert "hunter2" not in str(refusal.value)
    assert not list((tmp_path / "cache/sources").iterdir())


def test_a_folder_of_packages_serves_without_an_index(tmp_path, monkeypatch):
    (tmp_path / "my_lib-1.0.tar.gz").write_bytes(PACKAGE)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    task = make_task(tmp_path / "task", pypi="my-lib==1.0", sha256=SHA256)
    assert File("a", "file", b"theirs") in upstream.files(upstream.pin(task))


@pytest.mark.parametrize("name", ["top/../../out", "/top/out", "loose", "second/file"])
def test_a_package_must_stay_in_one_top_folder(name):
    with pytest.raises(ValueError, match=r"leads out|one top folder"):
        upstream.unpack(source_package({"top/fine": "", name: ""})[0])


def test_a_zip_is_a_source_package_too():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("top/sub/a", "text")
    assert upstream.unpack(archive.getvalue()) == [File("sub/a", "file", b"text")]


@pytest.mark.parametrize("by_url", [False, True])
async def test_a_commit_comes_without_its_history_or_future(kind, history, tmp_path, by_url):
    where = (tmp_path / "repo").as_uri() if by_url else "../repo"
    task = make_task(tmp_path / "task", {}, git=where, commit=history[0])
    async with started(kind, task) as sandbox:
        assert await said(sandbox, "cat code; git rev-list --all --count") == "bug1"
        assert "fix" not in await said(sandbox, "git cat-file --batch-all-objects --batch")


@pytest.mark.parametrize(
    ("where", "commit", "reason"),
    [
        ("../repo", "f" * 40, "workspace.commit: the repository has no"),
        ("file://{}/repo", "f" * 40, "workspace.commit: the repository has no"),
        ("file://{}/repo", "main", "workspace.commit: give all 40"),
        ("../missing", "main", "workspace.git: .* is not a git repository"),
        ("file://{}/missing", "f" * 40, "workspace.git: could not be fetched"),
    ],
)
def test_a_wrong_repository_or_commit_is_named(history, tmp_path, where, commit, reason):
    task = make_task(tmp_path / "task", git=where.format(tmp_path), commit=commit)
    with pytest.raises(BadInput, match=reason):
        upstream.files(upstream.pin(task))


@pytest.mark.parametrize(
    ("link", "target"),
    [("workspace/x", "../task.toml"), ("workspace/x", "/"), ("tests", "../elsewhere")],
)
def test_a_link_that_leads_out_is_refused(task, link, target):
    (task.folder / link).symlink_to(target)
    with pytest.raises(BadInput, match="leads out"):
        recipe.check(task, Permissions())


def test_a_hidden_test_that_no_run_could_fingerprint_is_refused_by_the_check(task):
    (task.folder / "tests").mkdir()
    (task.folder / "tests/expected").symlink_to("../workspace/a.py")
    with pytest.raises(BadInput, match=r"tests/expected: is a link that leads out of .*tests\."):
        recipe.check(task, Permissions())


async def test_a_link_that_stays_inside_is_kept(task):
    (task.folder / "workspace/src/up").symlink_to("../a.py")
    async with started("local", task) as sandbox:
        assert await said(sandbox, "readlink src/up") == "../a.py"


@pytest.mark.parametrize("folder", ["workspace", "tests"])
def test_a_fifo_in_a_task_is_refused_and_not_read(task, folder):
    (task.folder / folder).mkdir(exist_ok=True)
    os.mkfifo(task.folder / folder / "fifo")
    with pytest.raises(BadInput, match="fifo: is neither"):
        recipe.check(task, Permissions())
