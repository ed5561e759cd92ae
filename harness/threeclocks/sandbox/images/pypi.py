"""The user's package settings, and source packages fetched by them without running their code."""

import functools
import hashlib
import json
import os
import re
import ssl
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

import requests

from threeclocks.errors import BadInput
from threeclocks.sandbox.images.urls import redacted
from threeclocks.spec.task import Task

# Only pip's own parser knows its defaults and which of its files and variables wins.
_ASK_PIP = """
import json, sys
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("download").parse_args([])
options.index_is_own = options.index_url != PyPI.simple_url
options.proxy = options.proxy or ""  # no proxy is "" in pip 23, and None in pip 26
print(json.dumps({name: getattr(options, name) for name in sys.argv[1:]}))
"""
_PROXY_NAMES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
_CA_NAMES = ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
CA_VARIABLES = (*_CA_NAMES, "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY")
_LOOPBACK = re.compile(r"^((?:\w+://)?(?:[^/]*@)?)(localhost|127(\.\d+){3}|\[::1\])(?=[:/]|$)")
_ARCHIVE = re.compile(r"(.+)\.(?:tar\.gz|tgz|tar\.bz2|tar\.xz|zip)")


def proxy_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXY_NAMES}


@dataclass(frozen=True)
class InstallerSettings:
    """pip's options, under pip's names."""

    index_url: str
    extra_index_urls: list[str]
    no_index: bool
    find_links: list[str]
    trusted_hosts: list[str]
    cert: str | None
    client_cert: str | None
    proxy: str
    index_is_own: bool

    @property
    def ca_bundle(self) -> str | None:
        named = [self.cert, *map(os.environ.get, _CA_NAMES), ssl.get_default_verify_paths().cafile]
        return next((path for path in named if path and os.path.isfile(path)), None)

    @property
    def uses_loopback(self) -> bool:
        """Whether a proxy or a mirror is on this machine's loopback, out of a container's reach."""
        proxies = [url for name, url in proxy_variables().items() if name.lower() != "no_proxy"]
        return any(_LOOPBACK.match(url) for url in [*self._mirrors, self.proxy, *proxies])

    @property
    def _mirrors(self) -> list[str]:
        return [self.index_url, *self.extra_index_urls, *self.find_links]

    def env_through(self, host: str) -> dict[str, str]:
        """As `env`, for containers that know this machine's loopback as `host`."""
        env = self.env()
        for name, value in env.items():
            if name.lower() != "no_proxy":
                env[name] = " ".join(
                    _LOOPBACK.sub(rf"\g<1>{host}", word) for word in value.split(" ")
                )
        mirrors = [url for url in self._mirrors if _LOOPBACK.match(url)]
        if any(url.startswith("http://") for url in mirrors):  # pip allows that on loopback alone
            env["PIP_TRUSTED_HOST"] = f"{env.get('PIP_TRUSTED_HOST', '')} {host}".strip()
        direct = env.get("no_proxy") or env.get("NO_PROXY")
        if mirrors and direct != "*":  # a proxy would not know that name
            env["no_proxy"] = env["NO_PROXY"] = f"{direct},{host}" if direct else host
        return env

    def env(self) -> dict[str, str]:
        """The variables for a build. pip's default index is left out, so an image's own holds."""
        env = {
            "PIP_INDEX_URL": self.index_url if self.index_is_own else "",
            "PIP_EXTRA_INDEX_URL": " ".join(self.extra_index_urls),
            "PIP_NO_INDEX": "1" if self.no_index else "",
            "PIP_FIND_LINKS": " ".join(url for url in self.find_links if _is_remote(url)),
            "PIP_TRUSTED_HOST": " ".join(self.trusted_hosts),
            "PIP_PROXY": self.proxy,
            "PIP_NO_CACHE_DIR": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            **proxy_variables(),
        }
        return {name: value for name, value in env.items() if value}


def installer_settings() -> InstallerSettings:
    """pip's settings on this host."""
    return _settings(tuple(item for item in os.environ.items() if item[0].startswith("PIP_")))


@functools.cache
def _settings(variables: tuple[tuple[str, str], ...]) -> InstallerSettings:
    """Asks pip. `variables` is only the key of the cache."""
    names = [field.name for field in fields(InstallerSettings)]
    process = subprocess.run(
        [sys.executable, "-P", "-c", _ASK_PIP, *names], capture_output=True, text=True
    )
    if process.returncode:
        output = redacted(process.stdout + process.stderr).strip()[-500:]
        raise BadInput(f"pip's settings cannot be read. See 'pip config debug'.\n{output}")
    return InstallerSettings(**json.loads(process.stdout.splitlines()[-1]))


def _is_remote(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.hrefs: list[str] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (href := dict(attrs).get("href")):
            self.hrefs.append(href)


def _local_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path) if url.startswith("file:") else url).expanduser()


def _get(url: str, settings: InstallerSettings) -> tuple[str, bytes]:
    """The final URL, after redirects, and its content."""
    if not _is_remote(url):
        return url, _local_path(url).read_bytes()
    parts = urlsplit(url)
    verify: str | bool = settings.ca_bundle or True
    if {parts.hostname, f"{parts.hostname}:{parts.port}"} & set(settings.trusted_hosts):
        verify = False
    with requests.get(
        url,
        headers={"Accept": "text/html, */*;q=0.1", "Accept-Encoding": "identity"},
        verify=verify,
        cert=settings.client_cert,
        proxies=dict.fromkeys(("http", "https"), settings.proxy) if settings.proxy else None,
        timeout=60,
    ) as response:
        response.raise_for_status()
        return response.url, response.content


def _links(place: str, settings: InstallerSettings) -> Iterator[str]:
    if not _is_remote(place) and _local_path(place).is_dir():
        yield from map(str, sorted(_local_path(place).iterdir()))
        return
    base, page = _get(place, settings)
    login, _, host = urlsplit(place).netloc.rpartition("@")
    for href in _Links(page).hrefs:
        link = urlsplit(urldefrag(urljoin(base, href)).url)
        if login and link.netloc == host:
            link = link._replace(netloc=f"{login}@{host}")
        yield link.geturl()


def download(task: Task) -> bytes:
    """The task's source package, with the hash that it pins."""
    settings, wanted = installer_settings(), (task.workspace.sha256 or "").lower()
    name, _, version = (task.workspace.pypi or "").partition("==")
    indexes = [] if settings.no_index else [settings.index_url, *settings.extra_index_urls]
    pages = [f"{index.rstrip('/')}/{_normalized(name)}/" for index in indexes]
    errors, found_hash = [], None
    for place in [*settings.find_links, *pages]:
        try:
            for link in _links(place, settings):
                archive = _ARCHIVE.fullmatch(unquote(urlsplit(link).path.rpartition("/")[2]))
                if archive and _normalized(archive[1]) == _normalized(f"{name}-{version}"):
                    _, data = _get(link, settings)
                    found_hash = hashlib.sha256(data).hexdigest()
                    if found_hash == wanted:
                        return data
        except OSError as error:
            errors.append(redacted(f"\n  {place}: {error}")[:400])
    if found_hash:
        raise BadInput(
            f"{task.file}: workspace.sha256: the source package of {name} {version} has the hash "
            f"{found_hash}. If you trust that package, put its hash here."
        )
    raise BadInput(
        f"{task.file}: workspace.pypi: no source package of {name} {version} was found. "
        f"Check the name, the version and pip's index settings.{''.join(errors)}"
    )
