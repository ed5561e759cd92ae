"""A run's spans to a collector while it runs."""

import logging
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from threeclocks.errors import BadInput
from threeclocks.places import db_words
from threeclocks.store.export.address import address_of
from threeclocks.store.export.sender import Delivery, sending
from threeclocks.store.journal import Journal, run_of
from threeclocks.text import count, printable, wrapped


class OtlpStream:
    """Sends a run's spans to the collector of --otlp, if there is one.

    It checks its settings at once, so that a mistake in them shows before anything is spent.
    """

    def __init__(self, otlp: str | bool, *, content: bool) -> None:
        if content and otlp is False:
            raise BadInput("--otlp-content: this is for a collector. Name one with --otlp URL.")
        self._address = None if otlp is False else address_of(otlp)
        self._content = content
        self._delivery: Delivery | None = None
        self._run_id = ""
        # A URL's query may hold a key, and is never repeated.
        self._url_words = [otlp.partition("?")[0]] if isinstance(otlp, str) else []

    def flags(self) -> list[str]:
        """The words of a command line that names the same collector."""
        if self._address is None:
            return []
        words = ["--otlp", *self._url_words]
        if self._content:
            words.append("--otlp-content")
        return words

    def following(self, journal: Journal) -> AbstractContextManager[None]:
        """Sends what is written to `journal`, for as long as the block runs."""

        def ended(delivery: Delivery) -> None:
            self._delivery, self._run_id = delivery, run_of(journal.path)

        if not self._address:
            return nullcontext()
        return sending(journal, self._address, content=self._content, ended=ended)

    def report_delivery(self, db: Path, notify: Callable[[str], None]) -> None:
        """Says how many spans arrived. A loss is logged, so it shows even without progress."""
        delivery = self._delivery
        if self._address is None or delivery is None:
            return
        spans, url = count(delivery.spans, "span"), self._address.shown
        if delivery.arrived == delivery.spans:
            notify(f"Sent {spans} to {url}.")
            return
        again = ["threeclocks", "export", self._run_id, "--otlp", *self._url_words]
        if self._content:
            again.append("--content")
        again += db_words(db)
        note = (
            f"note: {delivery.spans - delivery.arrived:,} of {spans} did not reach {url}: "
            f"{delivery.why.rstrip('.')}. The database has them all. To send the run again: "
            f"{shlex.join(again)}"
        )
        logging.getLogger("threeclocks").warning(wrapped(printable(note)))
