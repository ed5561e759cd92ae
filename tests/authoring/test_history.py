import subprocess

import pytest

from threeclocks.authoring.mining.history import GitHistory
from threeclocks.errors import BadInput


@pytest.mark.parametrize(
    "url", ["https://example.com/app.git", "git@example.com:team/app.git", "work:team/app.git"]
)
def test_a_url_is_refused_with_what_to_do(url):
    with pytest.raises(BadInput, match="is a URL"):
        GitHistory(url)


def test_a_folder_with_a_colon_in_its_name_is_no_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "init", "--quiet", "app:v2"], check=True)
    with pytest.raises(BadInput, match="has no commits"):
        GitHistory("app:v2")
