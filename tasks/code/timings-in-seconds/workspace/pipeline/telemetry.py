"""Measurements, kept until the exporter takes them."""

SAMPLES = []


def timing(name, value):
    """Deprecated: it does not say in which unit `value` is."""
    SAMPLES.append((name, value))


def record_seconds(name, seconds):
    SAMPLES.append((name, seconds))
