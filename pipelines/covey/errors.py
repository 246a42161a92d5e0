"""Expected failures. Each is shown as its message alone, and ends the command with its status."""

from clustering.errors import InputError

__all__ = ["ChecksFailedError", "InputError", "StorageError", "exit_status"]


class ChecksFailedError(Exception):
    """The run finished and is kept, but was not published."""


class StorageError(Exception):
    """Storage failed during a run that was set up rightly, as when a disk fills."""


def exit_status(error: BaseException) -> int | None:
    """The status for an expected failure; None for any other."""
    statuses = {InputError: 2, ChecksFailedError: 3, StorageError: 1}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), None)
