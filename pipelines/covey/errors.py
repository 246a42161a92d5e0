"""Expected failures. Each is shown as its message alone, and ends the command with its status."""

from typing import TYPE_CHECKING

from clustering.errors import InputError

if TYPE_CHECKING:
    from covey.result import Result

__all__ = ["ChecksFailedError", "ClusterError", "InputError", "StorageError", "exit_status", "is_passing"]

# By name, since naming the classes would import S3's and Dask's clients.
_PASSING = {
    *("ConnectionError", "TimeoutError", "HTTPClientError", "ClientConnectionError", "ClientPayloadError"),
    *("CommClosedError", "KilledWorker", "FutureCancelledError", "FuturesCancelledError"),
}


class ChecksFailedError(Exception):
    """The run finished, but was not published. `result` holds it, for inspection."""

    def __init__(self, message: str, result: "Result | None" = None) -> None:
        super().__init__(message)
        self.result = result


class StorageError(Exception):
    """Storage failed during a run that was set up rightly, as when a disk fills."""


class ClusterError(Exception):
    """A Dask cluster lost its scheduler or its workers during a run."""

    passing = True


def exit_status(error: BaseException) -> int | None:
    """The status for an expected failure; None for any other."""
    statuses = {InputError: 2, ChecksFailedError: 3, StorageError: 1, ClusterError: 1}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), None)


def is_passing(error: BaseException | None) -> bool:
    """Whether a store or cluster was away or overloaded, so that the same work may succeed a little later."""
    while error is not None:
        if hasattr(error, "passing"):  # judged where it arose, since a worker sends no causes along
            return error.passing
        response = getattr(error, "response", None)
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else 0
        named = not _PASSING.isdisjoint(kind.__name__ for kind in type(error).__mro__)
        if named or status in (429, 500, 502, 503, 504):
            return True
        error = error.__cause__ or error.__context__
    return False
