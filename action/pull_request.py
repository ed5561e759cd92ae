"""Keeps one comment of ours on the pull request."""

import json
import os
from pathlib import Path

import requests

_TIMEOUT_S = 30


def event_pull_request() -> int | None:
    """The number of the pull request that started the workflow, if one did."""
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    if "pull_request" in event:
        return int(event["pull_request"]["number"])
    if "pull_request" in event.get("issue", {}):  # a comment on it started the workflow
        return int(event["issue"]["number"])
    return None


def put_comment(number: int, key: str, text: str, token: str) -> None:
    """Rewrites the comment that has this key, or writes the first one."""
    issues = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    marker = f"<!-- {key} -->\n"
    body = {"body": marker + text}
    with requests.Session() as session:
        session.headers["Authorization"] = f"Bearer {token}"
        session.headers["Accept"] = "application/vnd.github+json"
        comments = f"{issues}/{number}/comments"
        if comment_id := _find_comment(session, comments, marker):
            reply = session.patch(f"{issues}/comments/{comment_id}", json=body, timeout=_TIMEOUT_S)
        else:
            reply = session.post(comments, json=body, timeout=_TIMEOUT_S)
        reply.raise_for_status()


def _find_comment(session: requests.Session, comments: str, marker: str) -> int | None:
    page: str | None = f"{comments}?per_page=100"
    while page:
        reply = session.get(page, timeout=_TIMEOUT_S)
        reply.raise_for_status()
        for comment in reply.json():
            if (comment.get("body") or "").startswith(marker):  # a reply that quotes it does not
                return int(comment["id"])
        page = reply.links.get("next", {}).get("url")
    return None
