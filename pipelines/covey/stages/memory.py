"""A job's memory against its limit. What is left goes to caches."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from covey.errors import InputError

MB = 10**6
# Resident sizes with every library loaded, which no job can go below.
DRIVER_BYTES, WORKER_BYTES = 380 * MB, 270 * MB
_HELD_IN_FIT = 0.25  # most of what the driver holds is for evaluation
_CACHE_SHARE = 0.8  # of what is left: allocators hold on to some freed memory


class Demand(NamedTuple):
    """Bytes, beyond those of the processes themselves."""

    task: int
    """What one task of a pass holds at most."""
    all_tasks: int
    """What they would hold if all ran at once: a small input doesn't keep every thread busy."""
    solver: int
    """The driver's peak in the fit, when no pass is running."""
    held: int
    """What the driver holds through the passes: samples, and each column's figures."""

    def on_driver(self, passes: int = 0) -> int:
        return max(self.held + passes, self.solver + int(_HELD_IN_FIT * self.held))


READING = Demand(task=128 * MB, all_tasks=2**62, solver=0, held=0)
"""Parsing a piece of text, or streaming a row group, before the input's shape is known."""


@dataclass(frozen=True)
class Budget:
    limit: int
    """Bytes over all processes of the run; for a remote cluster, over its workers."""
    threads: int
    processes: int
    """Worker processes; 0 where the driver's own threads do the work."""
    driver_limit: int | None = None
    """For a remote cluster: the memory of the machine that the solver runs on."""
    most_threads: int | None = None
    """Where the job leaves the number of threads open: the cores."""

    def fitted(self, demand: Demand) -> "Budget":
        """With as many threads as the limit has room for, if that is left open. No result follows them."""
        if self.most_threads is None:
            return self
        choices = (replace(self, threads=threads) for threads in range(self.most_threads, 0, -1))
        return next(choice for choice in choices if choice.threads == 1 or choice.needed(demand) <= self.limit)

    def require_start(self) -> None:
        """Before worker processes are started, which alone might break the limit."""
        if (least := DRIVER_BYTES + self._process_bytes) > self.limit:
            raise InputError(
                f"{self.processes} worker processes and the driver take {in_words(least)} before they read a "
                f"row, and the limit is {in_words(self.limit)}. Raise compute.memory_limit, lower "
                "compute.workers, or use threads."
            )

    def needed(self, demand: Demand) -> int:
        passes = min(self.threads * demand.task, demand.all_tasks)
        if self.driver_limit is not None:
            return self._process_bytes + passes
        # Threads can use what the solver has freed, and other processes can't.
        own, others = (0, passes) if self.processes else (passes, 0)
        return DRIVER_BYTES + self._process_bytes + others + demand.on_driver(own)

    def allow(self, demand: Demand) -> int:
        """The bytes left for caches. Refuses a job that can't fit, and never changes one."""
        driver, needed = DRIVER_BYTES + demand.on_driver(), self.needed(demand)
        if self.driver_limit is not None and driver > self.driver_limit:
            raise InputError(
                f"The solver needs {in_words(driver)}, and this machine has {in_words(self.driver_limit)}. "
                "Lower cluster.summary_size, or start the job on a larger machine."
            )
        if needed > self.limit:
            raise InputError(
                f"The job needs about {in_words(needed)} of memory, and the limit is {in_words(self.limit)}. "
                f"{self._advice(demand)}"
            )
        # The fork server shares its pages with the workers, but a sum of resident sizes counts them again.
        fork_server = WORKER_BYTES if self.processes and self.driver_limit is None else 0
        return int(_CACHE_SHARE * max(self.limit - needed - fork_server, 0))

    @property
    def _process_bytes(self) -> int:
        return self.processes * WORKER_BYTES

    def _advice(self, demand: Demand) -> str:
        """Only the settings that could be enough."""
        alone = Budget(self.limit, 1, min(self.processes, 1), self.driver_limit)
        with_less = {
            "cluster.summary_size": self.needed(demand._replace(solver=0)),
            "compute.block_rows": self.needed(demand._replace(task=0)),
            "compute.workers": alone.needed(demand) if self.driver_limit is None else math.inf,
        }
        helpful = [name for name, needed in with_less.items() if needed <= self.limit]
        more = "Raise compute.memory_limit" + " or the workers' memory" * (self.driver_limit is not None)
        return f"{more}{', or lower ' * bool(helpful)}{' or '.join(helpful)}."


def in_words(size: float) -> str:
    """Rounded up, so that a figure that is asked for is enough."""
    if size > 999 * MB:
        return f"{math.ceil(size / 1e8) / 10:,.1f} GB"
    return f"{math.ceil(size / MB)} MB" if size >= 10 * MB else f"{size / MB:.3g} MB"
