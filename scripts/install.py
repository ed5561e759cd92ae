"""Installs this checkout into .venv with uv: `python3 scripts/install.py [EXTRA ...]`.

It runs before anything is installed, so it uses only the standard library.
"""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
OWN_UV = ROOT / ".cache" / "uv"

# uv does not read pip's settings, and many users have told only pip where their packages are.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
PIP_SECTIONS = ("global", "install", ":env:")  # a later one wins


def main():
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("threeclocks needs Python 3.11 or later: make PYTHON=python3.12")
    extras = f"[{','.join(sys.argv[1:])}]" if sys.argv[1:] else ""
    print(f"Installing threeclocks{extras} into .venv (once)", flush=True)
    install(VENV, ["--editable", f".{extras}"])
    if not extras:
        print("To have `threeclocks` on your PATH: source .venv/bin/activate")


def install(venv, requirements):
    """Runs `uv pip install` for the environment `venv`, which is made if it is missing."""
    uv = shutil.which("uv") or shutil.which("uv", path=OWN_UV / "bin") or fetch_uv()
    settings = pip_settings()
    env = {**uv_variables(settings), **os.environ}
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        requirements = ["--no-index", *requirements]
    if not (venv / "bin" / "python").exists():
        run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], env)
    run([uv, "pip", "install", "--quiet", "--python", venv, *requirements], env)


def fetch_uv():
    """Installs uv with pip, into a folder of this checkout. Returns the program's path."""
    pip_install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-user"]
    env = {**os.environ, "PIP_ROOT_USER_ACTION": "ignore", "PIP_REQUIRE_VIRTUALENV": "0"}
    if importlib.util.find_spec("pip"):
        run([sys.executable, *pip_install, "--upgrade", "--target", OWN_UV, "uv"], env)
    elif importlib.util.find_spec("ensurepip"):
        run([sys.executable, "-m", "venv", "--clear", OWN_UV], env)
        run([OWN_UV / "bin" / "python", *pip_install, "uv"], env)
    else:
        sys.exit(
            f"{sys.executable} has no pip to fetch uv with. Put uv on your PATH, or install pip. "
            "On Debian and Ubuntu: sudo apt-get install python3-pip"
        )
    return OWN_UV / "bin" / "uv"


def pip_settings():
    """What the user has set for `pip install`, in pip's files and variables."""
    python = shutil.which("python", path=OWN_UV / "bin") or sys.executable
    # If there is no pip, this fails and lists nothing.
    listing = subprocess.run([python, "-m", "pip", "config", "list"], capture_output=True).stdout
    settings = {}
    for section in PIP_SECTIONS:
        for line in listing.decode().splitlines():
            key, _, value = line.partition("=")
            if key.startswith(f"{section}."):
                settings[key.removeprefix(f"{section}.")] = ast.literal_eval(value)
    return settings


def uv_variables(settings):
    """The variables that give uv those settings."""
    variables = {"UV_SYSTEM_CERTS": "1"}  # pip trusts the system's certificates too
    for key, name in UV_VARIABLES.items():
        if value := settings.get(key):
            separator = "," if key == "find-links" else " "
            variables[name] = separator.join(value.split())
    return variables


def run(command, env):
    """Runs a step. One that fails has printed why, so its exit status is all that is added."""
    if status := subprocess.run(command, cwd=ROOT, env=env).returncode:
        sys.exit(status)


if __name__ == "__main__":
    main()
