"""Watching a Dask cluster, whose workers come and go."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import FutureCancelledError, FuturesCancelledError
from distributed.comm import CommClosedError

from covey.errors import ClusterError, InputError
from covey.notes import log

_CONNECT_SECONDS = 10
_NEW_WAIT_SECONDS = 10  # without a stall, after which tasks must have been finishing
_COMPARED = {"covey": None, "numba": 2, "pyarrow": 2}  # how many parts of each version must agree


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"compute.scheduler: no Dask scheduler answers at {address} ({error}).") from None
    with closing(client):  # `with client` would make it the current one, for the user's own work too
        yield client


class Watch:
    def __init__(self, client: Client, patience: float, foreign: bool) -> None:
        """A cluster is `foreign` unless this process started it. It may lack workers for `patience` seconds."""
        self._client, self._patience, self._foreign = client, patience, foreign
        self._address = client.scheduler.address
        self._workers: dict[str, Any] = {}
        self._idle_since: float | None = None
        self._last_look = 0.0

    def start(self) -> None:
        """Wait for a first worker. An adaptive cluster grows only when there is a task to run."""
        if self._look():
            return
        log.info("Waiting for a worker on %s.", self._address)
        task = self._client.submit(os.getpid, pure=False)
        try:
            task.result(timeout=self._patience)
        except TimeoutError:
            raise InputError(f"compute.scheduler: {self._starved('got no worker within')}") from None
        self._look()

    def workers(self) -> list[dict[str, Any]]:
        """Those that are there now; or while there is none, the last that were."""
        self._look()
        return list(self._workers.values())

    def stalled(self) -> None:
        now = time.monotonic()
        if self._look():
            self._idle_since = None
        elif self._idle_since is None or now - self._last_look > _NEW_WAIT_SECONDS:
            self._idle_since = now
            log.warning("%s has no worker. Waiting up to %g s for one.", self._address, self._patience)
        elif now - self._idle_since > self._patience:
            self._idle_since = None
            raise ClusterError(self._starved("lost its workers, and got no other within"))
        self._last_look = now

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise ClusterError(
                f"One task killed several workers of {self._address}, most likely for lack of memory. "
                "Give them more, or lower compute.block_rows."
            ) from None
        except Exception as error:
            cut_off = isinstance(error, CommClosedError | FutureCancelledError | FuturesCancelledError)
            if cut_off or self._client.status != "running":
                raise self._lost() from None
            raise

    def _look(self) -> bool:
        if self._client.status != "running":
            raise self._lost()
        present = self._client.scheduler_info(n_workers=-1).get("workers", {})
        if self._foreign and (joined := [address for address in present if address not in self._workers]):
            self._compare_versions(joined)
        self._workers = dict(present) or self._workers
        return bool(present)

    def _compare_versions(self, workers: list[str]) -> None:
        for name, parts in _COMPARED.items():
            own = version(name)
            # The function is Python's own, so that a worker without covey can answer too.
            for address, found in self._client.run(version, name, workers=workers, on_error="return").items():
                if isinstance(found, OSError):  # it has just left
                    continue
                if not isinstance(found, str) or found.split(".")[:parts] != own.split(".")[:parts]:
                    has = f"{name} {found}" if isinstance(found, str) else f"no {name}"
                    raise InputError(
                        f"compute.scheduler: the worker {address} has {has}, and this machine has "
                        f"{name} {own}. Install the same version on both."
                    )

    def _starved(self, what: str) -> str:
        return f"{self._address} {what} {self._patience:g} s. Start one, or raise compute.worker_timeout."

    def _lost(self) -> ClusterError:
        return ClusterError(f"Lost the Dask scheduler at {self._address}. Run the job again once it is back.")
