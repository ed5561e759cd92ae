"""Keys: where they come from, and keeping them out of everything that is stored or shown."""

import asyncio
import json
import os
import re
import subprocess
import time
from urllib.parse import quote

from threeclocks.errors import BadInput
from threeclocks.spec.model import Model

_RENEW_AFTER_S = 300
_COMMAND_SECONDS = 60
_SECRET_NAME = re.compile("key|token|auth|secret|sig|password|cookie|code", re.IGNORECASE)
# A secret has at least 13 characters, or at least 8 that are not all letters, "-" and "_". Anything
# else is a placeholder such as "lm-studio", which ordinary text and names hold too.
_COULD_BE_SECRET = re.compile(r"^(?=.{8})(.*[^A-Za-z_-]|.{13})")


class Secrets:
    """The keys in use, so that they can be scrubbed from any text."""

    def __init__(self) -> None:
        self._values: list[str] = []

    def add(self, value: str) -> None:
        for secret in (value, value.rpartition(" ")[2]):  # "Bearer KEY" may be echoed as KEY
            if _COULD_BE_SECRET.search(secret) and secret not in self._values:
                self._values += _encodings(secret)
        self._values.sort(key=len, reverse=True)

    def scrub(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[secret]")
        return text


def _encodings(value: str) -> set[str]:
    """The value as it is, and as JSON or a URL would echo it."""
    in_json = json.dumps(value)[1:-1]
    return {value, in_json, in_json.replace("/", "\\/"), quote(value, safe="", errors="replace")}


class Credentials:
    """A model's key and headers. Raises BadInput at once for a variable that is not set."""

    def __init__(self, model: Model, secrets: Secrets) -> None:
        self._model, self._secrets = model, secrets
        self._lock = asyncio.Lock()
        self._renew_at = 0.0
        table = model.table
        self.key = self._variable("api_key_env", model.api_key_env) if model.api_key_env else None
        self.headers = table.headers | {
            header: self._variable(f"headers_env.{header}", name)
            for header, name in table.headers_env.items()
        }
        for name, value in (*table.headers.items(), *table.query.items()):
            if _SECRET_NAME.search(name):
                secrets.add(value)
        for value in model.keys_in_body:
            secrets.add(value)

    @property
    def stale(self) -> bool:
        """Whether `api_key_command` must be run again before the next call."""
        return bool(self._model.table.api_key_command) and time.monotonic() >= self._renew_at

    def expire(self, key: str | None) -> None:
        """Marks `key` for renewal before the next call, unless it has been replaced already."""
        if key == self.key:
            self._renew_at = 0

    async def renew(self) -> None:
        async with self._lock:
            if self.stale:
                key = await asyncio.to_thread(self._run_command)
                self.key = self._checked("api_key_command", "its output", key)
                self._renew_at = time.monotonic() + _RENEW_AFTER_S

    def _run_command(self) -> str:
        where, command = f"{self._model.where}.api_key_command", self._model.table.api_key_command
        assert command
        try:
            process = subprocess.run(
                command,
                shell=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise BadInput(
                f"{where}: gave no key in {_COMMAND_SECONDS} s. "
                "Run it by hand, and check that it does not wait for input."
            ) from None
        # Nothing that it printed is shown: that may hold a key.
        if process.returncode or not process.stdout.strip():
            raise BadInput(
                f"{where}: gave no key (exit status {process.returncode}). "
                "Run it by hand: it should print the key alone."
            )
        return process.stdout.decode(errors="replace")

    def _variable(self, key: str, name: str) -> str:
        if not os.environ.get(name, "").strip():
            raise BadInput(
                f"{self._model.where}.{key}: ${name} is not set. Run: export {name}=YOUR_KEY"
            )
        return self._checked(key, f"${name}", os.environ[name])

    def _checked(self, key: str, source: str, value: str) -> str:
        value = value.strip()
        if not (value.isascii() and value.isprintable()):
            raise BadInput(
                f"{self._model.where}.{key}: {source} is not one line of ASCII. Give the key alone."
            )
        self._secrets.add(value)
        return value
