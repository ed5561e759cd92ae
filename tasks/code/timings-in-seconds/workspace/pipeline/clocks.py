"""The clocks of the systems that the stages came from. Each counts in its own unit."""

import time

source = time.monotonic  # seconds


def broker():
    return source() * 1_000


def kernel():
    return source() * 1_000_000


def scheduler():
    return source() / 60


def mainframe():
    return source() * 100


def wall():
    return source()
