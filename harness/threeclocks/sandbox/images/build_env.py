"""What a build gets from the host, and no image keeps: mirrors, proxies, the CA and secrets."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from threeclocks.sandbox.images.pypi import CA_VARIABLES, installer_settings
from threeclocks.sandbox.permissions import Permissions

IN_MEMORY = "/dev/shm/.threeclocks"  # and so in no layer
_CERTIFICATE = re.compile(rb"-----BEGIN [A-Z ]*CERTIFICATE-----[^-]*-----END [A-Z ]*-----")
_IMAGE_BUNDLES = '"${SSL_CERT_FILE-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/cert.pem'
# The bytes that need no escape in a quoted format of `printf`.
_PLAIN = frozenset([*range(0x20, 0x7F), ord("\n")]) - set(b"%\\'")


@dataclass(frozen=True)
class BuildEnv:
    """The environment of a step that installs or builds something."""

    settings: Mapping[str, str] = field(repr=False)
    certificates: bytes = field(repr=False)
    permissions: Permissions
    needs_host_network: bool

    def script(self, folder: str = IN_MEMORY) -> str:
        """A POSIX shell script that sets it up. The script writes only under `folder`."""
        top = shlex.quote(folder)
        lines = [f"mkdir -p {top}/secrets", f"export SECRETS={top}/secrets"]
        for secret_id, data in self.permissions.secrets.items():
            lines.append(f"(umask 077; {_printf_command(data)} > {top}/secrets/{secret_id})")
        for name, value in self.permissions.secret_variables.items():
            lines.append(f"export {name}={shlex.quote(value)}")
        for name, value in self.settings.items():  # an image's or a task's own setting wins
            lines.append(f'[ -n "${{{name}-}}" ] || export {name}={shlex.quote(value)}')
        if self.certificates:
            bundle = f"{folder}/ca.pem"
            apt = f'Acquire::https::CAInfo "{bundle}";\n'.encode()
            add_certificates = _printf_command(self.certificates)
            add_apt = _printf_command(apt)
            lines += [
                f"{{ cat {_IMAGE_BUNDLES} 2>/dev/null || :; echo; {add_certificates}; }}"
                f" > {top}/ca.pem",
                f'{{ cat "${{APT_CONFIG-}}" 2>/dev/null || :; {add_apt}; }} > {top}/apt.conf',
                f"export APT_CONFIG={top}/apt.conf",
                *(f"export {name}={top}/ca.pem" for name in CA_VARIABLES),
            ]
        return "\n".join(lines) + "\n"


def read_build_env(permissions: Permissions, name_for_host: str | None = None) -> BuildEnv:
    """The host's settings. `name_for_host` is for an engine in a virtual machine."""
    pip = installer_settings()
    bundle = Path(pip.ca_bundle).read_bytes() if pip.ca_bundle else b""
    # A bundle may hold a private key too, and that stays on the host.
    certificates = b"".join(pem + b"\n" for pem in dict.fromkeys(_CERTIFICATE.findall(bundle)))
    if name_for_host:
        settings = pip.env_through(name_for_host)
        return BuildEnv(settings, certificates, permissions, needs_host_network=False)
    return BuildEnv(pip.env(), certificates, permissions, needs_host_network=pip.uses_loopback)


def _printf_command(data: bytes) -> str:
    """A shell command that prints these bytes."""
    text = b"".join(bytes([byte]) if byte in _PLAIN else b"\\%03o" % byte for byte in data)
    return f"printf -- '{text.decode()}'"
