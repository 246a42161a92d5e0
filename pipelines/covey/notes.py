"""What a run's owner should know: logged at once, and kept in the manifest and the report."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("covey")

_NOTES: ContextVar[list[str]] = ContextVar("notes")


def note(text: str) -> None:
    """On the driver. A note that the run already has is not repeated."""
    notes = _NOTES.get([])
    if text not in notes:
        notes.append(text)
        log.warning("%s", text)


@contextmanager
def collected_notes(earlier: Sequence[str]) -> Iterator[list[str]]:
    token = _NOTES.set(notes := list(earlier))
    try:
        yield notes
    finally:
        _NOTES.reset(token)
