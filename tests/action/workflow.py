"""Runs the steps of action.yml as a runner would, with a folder for its cache and a mock GitHub.

The step that installs is left out: the action's `.venv` is the one that runs the tests.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

TOP = Path(__file__).parents[2]
ACTION = yaml.safe_load((TOP / "action.yml").read_text())
TOKEN = "made-up-token"


@contextmanager
def github(comments):
    """Serves pull request 7's `comments`, one to a page, to whoever has the token."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self, value, status=200, link=None):
            self.send_response(status)
            if link:
                self.send_header("Link", f'<{link}>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def serve(self):
            url = urlsplit(self.path)
            path = url.path.removeprefix("/repos/team/shop/issues/")
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.answer({"message": "Resource not accessible by integration"}, 403)
            elif (self.command, path) == ("GET", "7/comments"):
                page = int(parse_qs(url.query).get("page", ["1"])[0])
                more = f"http://{self.headers['Host']}{url.path}?page={page + 1}"
                self.answer(comments[page - 1 : page], link=page < len(comments) and more)
            elif (self.command, path) == ("POST", "7/comments"):
                comments.append({"id": len(comments) + 1, **body})
                self.answer(comments[-1], 201)
            elif self.command == "PATCH":
                comments[int(path.removeprefix("comments/")) - 1].update(body)
                self.answer({})
            else:
                self.answer({}, 404)

        do_GET = do_POST = do_PATCH = serve

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class EndedJob:
    failed: bool
    log: str
    summary: str
    outputs: dict


class Runner:
    def __init__(self, folder, api_url):
        self.workspace, self.temp = folder / "workspace", folder / "temp"
        self.cache = {}  # a key: a copy of what was saved under it, the newest last
        self.copies = folder / "cache"
        action, event = folder / "action", folder / "event.json"
        for made in (self.workspace, action):
            made.mkdir()
        (action / ".venv").symlink_to(sys.prefix)
        (action / "action").symlink_to(TOP / "action")
        event.write_text('{"pull_request": {"number": 7}}')
        self.env = os.environ | {
            "DOCKER_HOST": f"unix://{folder}/none",
            "GITHUB_ACTION_PATH": str(action),
            "GITHUB_API_URL": api_url,
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_REPOSITORY": "team/shop",
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_SHA": "c0ffee",
            **{f"GITHUB_{name}": f"{self.temp}/{name}" for name in ("OUTPUT", "PATH")},
            "GITHUB_STEP_SUMMARY": f"{self.temp}/summary",
        }

    def job(self, inputs, run_id=1, attempt=1):
        """Runs the action on a clean machine."""
        for left in (self.temp, *self.workspace.glob(".*")):
            shutil.rmtree(left, ignore_errors=True)
        self.temp.mkdir()
        (self.temp / "summary").touch()
        defaults = {name: about.get("default") for name, about in ACTION["inputs"].items()}
        inputs = defaults | {"token": TOKEN} | inputs
        self.context = {f"inputs.{name}": value for name, value in inputs.items()}
        self.context |= {"github.run_id": str(run_id), "github.run_attempt": str(attempt)}
        failed, log = False, ""
        for step in ACTION["runs"]["steps"][1:]:
            if not self.should_run(step.get("if", "true"), failed):
                continue
            if "uses" in step:
                status, outputs = 0, self.use_cache(step)
            else:
                status, printed, outputs = self.run_script(step)
                log += printed
            failed = failed or status != 0
            name = f"steps.{step.get('id')}"
            self.context[f"{name}.outcome"] = "failure" if status else "success"
            self.context |= {f"{name}.outputs.{key}": value for key, value in outputs.items()}
        outputs = {name: self.fill(about["value"]) for name, about in ACTION["outputs"].items()}
        assert "Traceback" not in log
        return EndedJob(failed, log, (self.temp / "summary").read_text(), outputs)

    def fill(self, text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda match: self.context.get(match[1], ""), text)

    def should_run(self, condition, failed):
        terms = condition.strip("${} ").split(" && ")
        if failed and not {"always()", "!cancelled()"}.intersection(terms):
            return False
        for name, operator, value in re.findall(r"(\S+) (==|!=) '(\w*)'", condition):
            if (self.context.get(name, "") == value) != (operator == "=="):
                return False
        return True

    def use_cache(self, step):
        given = {name: self.fill(value) for name, value in step["with"].items()}
        path = self.workspace / given["path"]
        if "/save@" in step["uses"]:
            self.cache[given["key"]] = shutil.copytree(path, self.copies / given["key"])
            return {}
        for prefix in (given["key"], *given["restore-keys"].split()):
            for key in reversed(self.cache):
                if key.startswith(prefix):
                    shutil.copytree(self.cache[key], path, dirs_exist_ok=True)
                    return {"cache-matched-key": key}
        return {}

    def run_script(self, step):
        (self.temp / "OUTPUT").write_text("")
        env = self.env | {name: self.fill(value) for name, value in step["env"].items()}
        env["GITHUB_RUN_ID"] = self.context["github.run_id"]
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        written = re.findall(r"(\w+)<<(\S+)\n(.*?)\n\2\n", (self.temp / "OUTPUT").read_text(), re.S)
        return done.returncode, done.stdout, {name: value for name, _, value in written}
