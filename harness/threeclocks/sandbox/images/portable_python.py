"""A copy of our Python, with its own libraries, for the resident in an image that has none."""

import re
import shlex
from pathlib import Path

from threeclocks.sandbox.folder import fingerprint
from threeclocks.sandbox.images.recipe import BUILD_SECONDS, require_built
from threeclocks.sandbox.protocol import SHORT_COMMAND_S, Sandbox

_HOME = "/.threeclocks"
INTERPRETER = (f"{_HOME}/lib/loader", "--library-path", f"{_HOME}/lib", f"{_HOME}/bin/python3")
_MAX_BYTES = 64 << 20
_ARCHIVE = "/tmp/python.tar"
_COLLECT = r"""
import sys
sys.modules["_hashlib"] = None  # it would bring OpenSSL along, and hashlib does without it
home, archive, *wanted = sys.argv[1:]
for name in [*wanted, "encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig", "unicodedata"]:
    __import__(name)
paths = {getattr(module, "__file__", None) for module in sys.modules.values()} - {None}

import os, py_compile, re, shutil, subprocess, tarfile
library = os.path.dirname(os.__file__)
ours = f"{home}/lib/{os.path.basename(library)}"

def copy(source, target):
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copy(source, target)

copy(sys.executable, f"{home}/bin/python3")
for path in paths:
    target = ours + path[len(library):]
    if path.endswith(".py"):
        py_compile.compile(path, target + "c", doraise=True)
    else:
        copy(path, target)
for binary in [sys.executable, *(path for path in paths if path.endswith(".so"))]:
    needs = subprocess.check_output(["ldd", binary], text=True)
    for name, path in re.findall(r"^\s*(?:(\S+) => )?(/\S+) \(", needs, re.MULTILINE):
        copy(path, f"{home}/lib/{name or 'loader'}")
with tarfile.open(archive, "w") as tar:
    tar.add(home)
"""


def _modules() -> list[str]:
    """The modules that the resident imports, at its start or later."""
    sources = (
        path.read_text("utf-8") for path in (Path(__file__).parents[1] / "resident").glob("*.py")
    )
    statement = re.compile(r"^\s*(?:import|from) (\w[\w.]*)(?: import .*|  #.*)?$", re.MULTILINE)
    return sorted({name for source in sources for name in statement.findall(source)})


def version() -> str:
    """Part of an image's tag. It changes with the resident's imports, but not with its code."""
    return fingerprint(_COLLECT, _modules())


async def has_usable_python(sandbox: Sandbox) -> bool:
    """Whether the image's own python3 is new enough, and has every module that is needed."""
    check = f"import sys, {', '.join(_modules())}; sys.exit(sys.version_info < (3, 8))"
    result = await sandbox.run(shlex.join(["python3", "-ISBc", check]), SHORT_COMMAND_S)
    return result.exit_code == 0


async def collect(donor: Sandbox) -> bytes:
    """An archive to unpack at an image's root. `donor` runs our Python image, as root."""
    command = shlex.join(["python3", "-ISBc", _COLLECT, _HOME, _ARCHIVE, *_modules()])
    require_built("Copying an interpreter for the sandbox", await donor.run(command, BUILD_SECONDS))
    return await donor.read(_ARCHIVE, _MAX_BYTES)
