"""Gives Docker the images that an earlier job saved."""

import subprocess

from job import Job, annotate


def main() -> None:
    archive = Job.load().images
    if subprocess.run(["docker", "load", "--quiet", "--input", archive]).returncode:
        annotate("warning", "The saved images could not be loaded, so they will be built again.")
    archive.unlink()  # a runner's disk is small


if __name__ == "__main__":
    main()
