"""How much disk a plain install takes, with pip, which compiles bytecode, and with uv."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.released import ROOT
from bench.targets import Targets
from scripts import install


def disk_mb(folder):
    """The blocks that the files take, as `du` counts them."""
    kibibytes = subprocess.check_output(["du", "-sk", folder]).split()[0]
    return int(kibibytes) * 1024 / 1e6


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place:
        by_pip, by_uv = Path(place, "pip"), Path(place, "uv")
        subprocess.run([sys.executable, "-m", "venv", by_pip], check=True)
        subprocess.run([by_pip / "bin" / "pip", "install", "--quiet", ROOT], check=True)
        targets.at_most("a new environment, filled by pip", disk_mb(by_pip), 350, "MB")
        install.install(by_uv, [ROOT])
        targets.at_most("a new environment, filled by uv", disk_mb(by_uv), 350, "MB")
    targets.exit()


if __name__ == "__main__":
    main()
