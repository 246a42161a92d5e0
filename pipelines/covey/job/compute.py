"""A job's `compute`: where it runs. It changes no result, `block_rows` aside."""

from typing import Annotated, Self

from pydantic import AfterValidator, ByteSize, Field, TypeAdapter, field_validator, model_validator

from clustering.spec import Spec


def _size(text: str) -> str:
    TypeAdapter(ByteSize).validate_python(text)
    return text


class Compute(Spec):
    """Where the work is done."""

    scheduler: str = "threads"
    """`threads`, `processes` (local worker processes), or a Dask scheduler's address, `tcp://host:8786`."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Local threads or processes. By default one for each core, or as many threads as memory_limit allows."""
    worker_timeout: float = Field(120, gt=0)
    """The seconds to wait while a Dask cluster has no worker, at the start or later."""
    memory_limit: Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_size)] | None = None
    """The total over all processes, such as `2GB`. By default the machine's, container's or cluster's."""
    scratch: str | None = None
    """Where parsed text is kept during a run. By default the system's temporary folder; with a scheduler's
    address, a folder in the output, since all workers must reach it."""
    block_rows: int | None = Field(None, ge=1)
    """The most rows in a block. By default it follows from the input's shape."""

    @property
    def remote(self) -> bool:
        return "://" in self.scheduler

    @property
    def limit_bytes(self) -> int | None:
        return (
            None if self.memory_limit is None else int(TypeAdapter(ByteSize).validate_python(self.memory_limit))
        )

    @field_validator("scheduler")
    @classmethod
    def _is_known(cls, value: str) -> str:
        if value not in ("threads", "processes") and not value.startswith(("tcp://", "tls://")):
            raise ValueError("use threads, processes or an address such as tcp://host:8786")
        return value

    @model_validator(mode="after")
    def _a_cluster_has_its_own_workers(self) -> Self:
        if self.remote and self.workers:
            raise ValueError("workers counts local threads or processes; a Dask cluster brings its own")
        return self
