"""Finds the Docker engine as the `docker` command does, and checks that it is usable."""

import asyncio
import hashlib
import json
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from threeclocks.errors import BadInput

if TYPE_CHECKING:
    from docker import DockerClient

OLDEST_API = (1, 41)
_CONNECTIONS = 128  # a start and a removal for each of 64 trials
_DEFAULT_HOST = "unix:///var/run/docker.sock"
_IN_A_VIRTUAL_MACHINE = re.compile("docker.desktop|rancher.desktop|orbstack|colima", re.IGNORECASE)
_OR_LOCAL = 'Or use sandbox = "local", which isolates nothing.'


@dataclass(frozen=True)
class Tls:
    """A folder of TLS files for an engine, and whether to verify the engine's certificate."""

    folder: Path
    verify: bool

    @property
    def ca(self) -> str | None:
        return str(self.folder / "ca.pem") if (self.folder / "ca.pem").is_file() else None

    @property
    def client(self) -> tuple[str, str] | None:
        cert, key = self.folder / "cert.pem", self.folder / "key.pem"
        return (str(cert), str(key)) if cert.is_file() and key.is_file() else None


@dataclass(frozen=True)
class EngineAddress:
    """Where an engine listens. `named_by` is the setting that says so, for messages."""

    host: str
    named_by: str
    tls: Tls | None = None

    async def open(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Opens an asyncio connection, which Docker's SDK cannot do."""
        if self.host.startswith("unix://"):
            return await asyncio.open_unix_connection(self.host.removeprefix("unix://"))
        context = None
        if self.tls:
            context = ssl.create_default_context(cafile=self.tls.ca)
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Docker's own recipe fails it
            if not self.tls.verify:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            if self.tls.client:
                context.load_cert_chain(*self.tls.client)
        url = urlsplit(self.host)
        return await asyncio.open_connection(url.hostname, url.port, ssl=context)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_text("utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read ({error}). Fix or remove it.") from None
    return value if isinstance(value, dict) else {}


def _config_folder() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def locate() -> EngineAddress:
    """The engine that DOCKER_HOST names, or else the current context, or else the default."""
    env, config = os.environ, _config_folder()
    if host := env.get("DOCKER_HOST"):
        verify = bool(env.get("DOCKER_TLS_VERIFY"))
        tls = Tls(Path(env.get("DOCKER_CERT_PATH") or config), verify)
        return _address(host, "DOCKER_HOST", tls if verify or env.get("DOCKER_TLS") else None)
    name = env.get("DOCKER_CONTEXT") or _read_json(config / "config.json").get("currentContext")
    if not name or name == "default":
        return EngineAddress(_DEFAULT_HOST, "the default")
    context_id = hashlib.sha256(str(name).encode()).hexdigest()
    meta = _read_json(config / "contexts/meta" / context_id / "meta.json")
    endpoint = (meta.get("Endpoints") or {}).get("docker") or {}
    if not endpoint.get("Host"):
        raise BadInput(
            f"The Docker context '{name}' is not in {config}. Choose one with 'docker context use'."
        )
    tls = Tls(config / "contexts/tls" / context_id / "docker", not endpoint.get("SkipTLSVerify"))
    secure = tls.folder.is_dir() or not tls.verify
    return _address(endpoint["Host"], f"the context '{name}'", tls if secure else None)


def _address(host: str, named_by: str, tls: Tls | None) -> EngineAddress:
    host = host.strip()
    if host.startswith("unix://"):
        return EngineAddress(host, named_by)
    try:
        url = urlsplit(host if "://" in host else f"tcp://{host}")
        port = url.port or (2376 if tls else 2375)
    except ValueError as error:
        raise BadInput(f"{named_by}: '{host}' is not an address ({error}).") from None
    if url.scheme != "tcp":
        hint = {
            "ssh": "Forward its socket (ssh -NL /tmp/docker.sock:/var/run/docker.sock HOST) "
            "and set DOCKER_HOST=unix:///tmp/docker.sock.",
            "npipe": "Run threeclocks inside WSL 2.",
        }.get(url.scheme, "Use unix:// or tcp://.")
        raise BadInput(f"{named_by}: an engine at {url.scheme}:// is not supported. {hint}")
    name = url.hostname or "localhost"
    if ":" in name:  # an IPv6 address
        name = f"[{name}]"
    return EngineAddress(f"tcp://{name}:{port}", named_by, tls)


def connect(address: EngineAddress | None = None) -> "DockerClient":
    """A client whose engine has answered. The caller closes it."""
    import docker
    from docker.auth import load_config
    from docker.errors import DockerException

    address = address or locate()
    where = f"Docker at {address.host} ({address.named_by})"
    try:
        load_config()  # each client does so too, but there an error would look like the engine's
    except (DockerException, ValueError, TypeError, AttributeError):
        raise BadInput(
            f"{_config_folder() / 'config.json'}: auths: a login cannot be read. "
            "Remove it, and run 'docker login' again."
        ) from None

    def client_for(version: str, seconds: int) -> "DockerClient":
        tls = address.tls
        client = docker.DockerClient(
            base_url=address.host,
            version=version,
            timeout=seconds,
            max_pool_size=_CONNECTIONS,
            tls=docker.TLSConfig(tls.client, tls.ca, tls.verify) if tls else False,
        )
        # Otherwise REQUESTS_CA_BUNDLE would win over the engine's own CA.
        client.api.trust_env = False
        return client

    try:
        with client_for(".".join(map(str, OLDEST_API)), 10).api as api:
            about = api.version(api_version=False)
        version = about["ApiVersion"]
        too_old = tuple(map(int, version.split("."))) < OLDEST_API
    except (DockerException, OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{where} {_diagnosis(error)} {_OR_LOCAL}") from None
    if too_old:
        raise BadInput(f"{where} speaks API {version}. Upgrade it to Engine 20.10 or later.")
    if about.get("Os", "linux") != "linux":
        raise BadInput(f"{where} runs {about['Os']} containers. Switch it to Linux containers.")
    return client_for(version, 300)


def name_for_host(info: Mapping[str, Any]) -> str | None:
    """The name by which containers reach our loopback. None if the engine runs on this host."""
    if _IN_A_VIRTUAL_MACHINE.search(f"{info.get('OperatingSystem')} {info.get('Name')}"):
        return "host.docker.internal"
    return None


def _diagnosis(error: Exception) -> str:
    message = str(error)
    if "Permission denied" in message:
        return (
            "refuses this user. Join the group 'docker' and log in again, or use rootless Docker."
        )
    if "SSL" in message:
        return "failed the TLS handshake. Check ca.pem, cert.pem and key.pem (DOCKER_CERT_PATH)."
    return "does not answer. Start Docker, or point DOCKER_HOST or 'docker context use' at it."
