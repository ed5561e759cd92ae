"""Writes the images in use to one file for the cache, unless the cache has just those."""

import hashlib
import os
import subprocess

import threeclocks
from job import Job, annotate, set_outputs


def tags_in_use() -> list[str]:
    """Our images, without those of tasks that have changed or gone since they were saved."""
    listing = ["docker", "image", "ls", "--format", "{{.Repository}}:{{.Tag}}", "threeclocks-*"]
    tags = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    return sorted(set(tags).difference(threeclocks.clean_images(dry_run=True).images))


def main() -> None:
    archive = Job.load().images
    try:
        tags = tags_in_use()
        version = hashlib.sha256(" ".join(tags).encode()).hexdigest()[:12]
        if tags and not os.environ["RESTORED_KEY"].endswith(version):
            subprocess.run(["docker", "save", "--output", archive, *tags], check=True)
            set_outputs(version=version)
    except (OSError, subprocess.CalledProcessError, threeclocks.BadInput) as error:
        annotate("warning", f"The images were not saved, so the next job builds them. {error}")


if __name__ == "__main__":
    main()
