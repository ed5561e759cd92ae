"""Tells git's URLs from folders, and keeps the logins in URLs out of messages and logs."""

import re

_GIT_URL = re.compile(r"\w+://|[\w.@-]+:(?!/)|[\w.-]+@[\w.-]+:")  # the last two are for SSH


def is_git_url(repository: str) -> bool:
    """Whether a repository is given by its URL, and not by its folder."""
    return bool(_GIT_URL.match(repository))


def redacted(text: str) -> str:
    """`text` with the user name and password of each URL replaced by asterisks."""
    return re.sub(r"://[^/\s]*@", "://***@", text)
