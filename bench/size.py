"""How much disk a plain install takes, with uv, and with pip, which also compiles all the code."""

import subprocess
import sys
import tempfile
from pathlib import Path

from bench.released import ROOT
from bench.targets import Targets
from scripts import install


def disk_mb(folder):
    """As `du -sm` gives it: the blocks that the files take, in units of 2²⁰ bytes."""
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as place:
        by_uv, by_pip = Path(place, "uv"), Path(place, "pip")
        install.install(by_uv, [ROOT])
        targets.at_most("the whole environment, with uv", disk_mb(by_uv), 350, "MB")
        subprocess.run([sys.executable, "-m", "venv", by_pip], check=True)
        empty_mb = disk_mb(by_pip)
        subprocess.run([by_pip / "bin" / "pip", "install", "--quiet", ROOT], check=True)
        targets.at_most("the whole environment, with pip", disk_mb(by_pip), 350, "MB")
        targets.note("what pip added to the empty environment", disk_mb(by_pip) - empty_mb, "MB")
    targets.exit()


if __name__ == "__main__":
    main()
