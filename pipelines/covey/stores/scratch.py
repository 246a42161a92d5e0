"""A run's scratch folder, where text is kept as Arrow files once it is parsed."""

import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.ipc

from covey.errors import InputError, StorageError
from covey.notes import log
from covey.stores.filesystem import explained, filesystem, is_local, remove
from covey.stores.leases import abandoned, leased, new_name

IN_OUTPUT = ".scratch"


@contextmanager
def scratch_folder(parent: str | None, release: Callable[[str], None] | None = None) -> Iterator[str]:
    """A private folder under `parent` (default: the system's temporary folder), removed afterwards.

    Those of killed runs go first: they hold copies of users' data. `release` is given each before it goes.
    """
    parent = parent or tempfile.gettempdir()
    hidden = is_local(parent) and Path(parent).name == IN_OUTPUT
    for folder in abandoned(parent):
        _discard(folder, release)
    folder = f"{parent}/{new_name()}"
    if is_local(parent):
        with explained(parent, "write to compute.scratch,"):
            with suppress(FileNotFoundError):  # another run's end may take the parent as it is made
                Path(folder).mkdir(mode=0o700, parents=True)
            Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with leased(folder):
            yield folder
    finally:
        _discard(folder, release)
        if hidden:
            with suppress(OSError):  # another run is using it
                Path(parent).rmdir()


def _discard(folder: str, release: Callable[[str], None] | None) -> None:
    try:
        if release:
            release(folder)
        remove(folder)
    except (InputError, StorageError) as error:
        log.warning("%s A later run will try again.", error)


def spill(table: pa.Table, folder: str) -> str:
    """Write a table uncompressed, so that a pass can map it into memory and decode nothing."""
    url = f"{folder}/{uuid.uuid4().hex}.arrow"
    with explained(folder, "write to compute.scratch,", StorageError):
        sink = pa.OSFile(url, "wb") if is_local(url) else filesystem(url).open(url, "wb")
        with sink, pa.ipc.new_file(sink, table.schema) as writer:
            writer.write_table(table)
    return url


def load(url: str, names: Sequence[str]) -> pa.Table:
    source = pa.memory_map(url) if is_local(url) else pa.py_buffer(filesystem(url).cat_file(url))
    table = pa.ipc.open_file(source).read_all()
    there = set(table.schema.names)
    return table.select([name for name in names if name in there])
