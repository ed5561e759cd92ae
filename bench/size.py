"""How much disk a plain install takes, with uv, and with pip, which also compiles all the code."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.released import RELEASE, ROOT, released_source
from bench.targets import Targets
from scripts import install


def with_uv(environment, source):
    install.install(environment, [source])


def with_pip(environment, source):
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run([environment / "bin" / "pip", "install", "--quiet", source], check=True)


def installed_mb(installer, source):
    """As `du -sm` gives it: the blocks that the files take, in units of 2²⁰ bytes."""
    with tempfile.TemporaryDirectory() as place:
        environment = Path(place, "environment")
        installer(environment, source)
        return int(subprocess.check_output(["du", "-sm", environment]).split()[0])


def main():
    targets = Targets()
    for name, installer in (("uv", with_uv), ("pip", with_pip)):
        today_mb = installed_mb(installer, ROOT)
        targets.at_most(f"the whole environment, with {name}", today_mb, 350, "MB")
        released_mb = installed_mb(installer, released_source())
        targets.note(f"    the same at {RELEASE}", released_mb, "MB")
    targets.exit()


if __name__ == "__main__":
    main()
