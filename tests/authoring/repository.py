"""Small real git repositories."""

import os
import subprocess


def write(top, files):
    """Writes each file's text under `top`. None removes the file."""
    for name, text in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text)


def contents(top):
    return {path: path.read_bytes() for path in top.rglob("*") if path.is_file()}


class Repository:
    def __init__(self, top):
        self.top = top
        top.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments, date="2024-06-01T12:00:00Z"):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            who = {"NAME": "test", "EMAIL": "test@example.invalid", "DATE": date}
            env |= {f"GIT_{role}_{key}": value for key, value in who.items()}
        said = subprocess.check_output(["git", *arguments], cwd=self.top, env=env, text=True)
        return said.strip()

    def commit(self, message, files, **when):
        write(self.top, files)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", message, **when)
        return self.git("rev-parse", "HEAD")
