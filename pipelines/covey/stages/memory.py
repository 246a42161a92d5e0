"""Projecting a job's memory before it runs. What is left of the limit goes to caches."""

from dataclasses import dataclass

from covey.errors import InputError

MB = 10**6
# Resident sizes with every library loaded, which no job can go below.
DRIVER_BYTES, WORKER_BYTES = 380 * MB, 270 * MB
_READ_COPIES = 1.5  # a decoded chunk, and its compressed pages
_BLOCK_COPIES = 3  # a prepared block, and a kernel's temporaries
_ROW_BYTES = 64  # a row's labels, distances and random numbers
_CACHE_SHARE = 0.8  # of what is left: allocators hold on to some freed memory


@dataclass(frozen=True)
class Budget:
    limit: int
    """Bytes over all processes of the run; for a remote cluster, over its workers."""
    threads: int
    processes: int
    """Worker processes; 0 where the driver's own threads do the work."""
    driver_limit: int | None = None
    """For a remote cluster: the memory of the machine that the solver runs on."""

    def require_start(self) -> None:
        """Before worker processes are started, which alone might break the limit."""
        if (least := DRIVER_BYTES + self.processes * WORKER_BYTES) > self.limit:
            raise InputError(
                f"{self.processes} worker processes and the driver take {in_words(least)} before they read a "
                f"row, and the limit is {in_words(self.limit)}. Raise compute.memory_limit, lower "
                "compute.workers, or use threads."
            )

    def allow(
        self, read_bytes: int = 0, block_rows: int = 0, row_bytes: int = 0, solver: int = 0
    ) -> tuple[int, int]:
        """(bytes needed, bytes left for caches). Refuses a job that can't fit, and never changes one."""
        task = int(_READ_COPIES * read_bytes) + block_rows * (_BLOCK_COPIES * row_bytes + _ROW_BYTES)
        driver, workers = DRIVER_BYTES + solver, self.processes * WORKER_BYTES + self.threads * task
        if self.driver_limit is not None and driver > self.driver_limit:
            raise InputError(
                f"The solver needs {in_words(driver)}, and this machine has {in_words(self.driver_limit)}. "
                "Lower cluster.summary_size, or start the job on a larger machine."
            )
        needed = workers + (driver if self.driver_limit is None else 0)
        if needed > self.limit:
            parts = {
                "cluster.summary_size": solver,
                "compute.block_rows": self.threads * task,
                "compute.workers": (self.processes * WORKER_BYTES + self.threads * task) * (self.threads > 1),
            }
            helpful = [name for name, size in parts.items() if size > needed - self.limit]
            raise InputError(
                f"The job needs about {in_words(needed)} of memory, and the limit is {in_words(self.limit)}. "
                f"Raise compute.memory_limit{', or lower ' * bool(helpful)}{' or '.join(helpful)}."
            )
        # The fork server shares its pages with the workers, but a sum of resident sizes counts them again.
        fork_server = WORKER_BYTES if self.processes and self.driver_limit is None else 0
        return needed, int(_CACHE_SHARE * max(self.limit - needed - fork_server, 0))


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / MB:,.3g} MB"
