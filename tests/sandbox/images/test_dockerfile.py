"""Rewriting a Dockerfile, and the script that its steps begin with."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threeclocks.errors import BadInput
from threeclocks.sandbox.images import dockerfile
from threeclocks.sandbox.images.build_env import BuildEnv
from threeclocks.sandbox.permissions import Permissions


def printed(step, script=""):
    line = dockerfile.rewrite(f"FROM a\n{step}\nUSER b", (), "D").splitlines()
    assert (line[0], line[2:]) == ("FROM a", ["USER b"])
    env = {"PATH": os.defpath, **dockerfile.arguments(script)}
    return subprocess.check_output(["sh", "-c", line[1].removeprefix("RUN ")], env=env, text=True)


@pytest.mark.parametrize(
    ("step", "output"),
    [
        ("run echo a \\\n  # a comment\n\n  && echo b", "a\nb\n"),
        ("RUN --mount=type=cache,target=/c echo $((1 << 2)) '<<EOF'", "4 <<EOF\n"),
        ("RUN --mount=type=secret,id=optional echo a", "a\n"),
        ("RUN <<EOF\nprintf %s 'a\\b'\n# kept\necho c\nEOF", "a\\bc\n"),
        ("RUN cat <<-'END' | tr a b\n\t$a\n\tEND", "$b\n"),
        ("RUN env | grep -ci _proxy; true", "0\n"),
    ],
)
def test_a_step_does_what_it_did(step, output):
    assert printed(step) == output


def test_a_long_script_arrives_whole():
    assert printed("RUN echo ${#A}", f"A='{'x' * 300_000}'") == "300000\n"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("RUN --mount=type=ssh true", "line 2: RUN --mount=type=ssh needs BuildKit"),
        ("COPY --chmod=755 a b", "line 2: COPY --chmod=755 needs BuildKit"),
        ("RUN --mount=type=secret,id=npm,required true", "add --build-secret npm=FILE"),
    ],
)
def test_what_cannot_be_built_is_named_with_its_line(step, words):
    with pytest.raises(BadInput, match=words):
        dockerfile.rewrite(f"FROM a\n{step}", (), "D")


@settings(max_examples=25)
@given(st.binary(max_size=60))
def test_any_secret_arrives_as_it_was(tmp_path_factory, data):
    script = BuildEnv({}, b"", Permissions(secrets={"s": data}), False).script(
        str(tmp_path_factory.mktemp("with space"))
    )
    assert subprocess.check_output(["sh", "-c", f'{script}cat "$SECRETS/s"']) == data


@pytest.mark.parametrize("typed", ["ghp_hunter2", "TOKEN=hunter2", "a b=hunter2"])
def test_a_pasted_secret_is_refused_and_not_echoed(typed):
    with pytest.raises(BadInput, match="--build-secret") as raised:
        Permissions.of(build_secrets=[typed]).with_values()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("line", ["_auth=dXNlcjpwdw==", 'token = "dXNlcjpwdw"', "pw dXNlcjpwdw"])
def test_a_secret_files_value_is_kept_out_of_a_log_however_it_is_written(line):
    log = Permissions(secrets={"s": line.encode()}).scrubbed("401 for Basic dXNlcjpwdw==")
    assert "dXNlcjpwdw" not in log
