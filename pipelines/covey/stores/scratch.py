"""A run's scratch folder, where text is kept as Arrow files once it is parsed."""

import os
import re
import shutil
import socket
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.ipc

from covey.errors import StorageError
from covey.stores.filesystem import explained, filesystem, is_local, remove


@contextmanager
def scratch_folder(parent: str | None) -> Iterator[str]:
    """A private folder under `parent` (default: the system's temporary folder), removed afterwards."""
    parent = parent or tempfile.gettempdir()
    prefix = f"covey-{socket.gethostname()}-"
    folder = f"{parent}/{prefix}{os.getpid()}-{uuid.uuid4().hex[:8]}"
    try:
        if is_local(parent):
            _remove_orphans(Path(parent), prefix)
            with explained(parent, "write to compute.scratch,"):
                Path(folder).mkdir(mode=0o700, parents=True)
        yield folder
    finally:
        remove(folder)


def _remove_orphans(parent: Path, prefix: str) -> None:
    """Folders of killed runs. They hold copies of users' data."""
    for folder in parent.glob(f"{prefix}*"):
        match = re.fullmatch(r"(\d+)-[0-9a-f]{8}", folder.name.removeprefix(prefix))
        if match and not psutil.pid_exists(int(match[1])):
            shutil.rmtree(folder, ignore_errors=True)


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
    return table.select([name for name in names if name in table.schema.names])
