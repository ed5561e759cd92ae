"""Arguments that several public functions take."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from threeclocks.errors import BadInput

_UNITS = {"m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts)


def duration(since: str | timedelta) -> timedelta:
    """The length of time that `--since` gives, such as "72h"."""
    typed = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(min|[mhdw])", str(since).strip().lower())
    period = timedelta(**{_UNITS[typed[2]]: float(typed[1])}) if typed else since
    if not isinstance(period, timedelta) or period <= timedelta():
        raise BadInput("--since: should be a length of time, such as 90m, 72h or 14d.")
    return period


def start_of(period: timedelta) -> datetime:
    """When a period that ends now began, in UTC as the database holds it."""
    now = datetime.now(UTC).replace(tzinfo=None)
    return now - min(period, now - datetime.min)
