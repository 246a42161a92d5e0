"""What the tests of sources and exports share."""

import contextlib
from pathlib import Path

import pyarrow as pa

from covey.job.source import Input
from covey.sources.chunks import Request
from covey.sources.files import find_files
from covey.sources.opening import open_dataset
from covey.stores.scratch import scratch_folder


@contextlib.contextmanager
def opened(path, named=None, block_rows=None, asked=None, **options):
    """`asked` holds further fields of the request."""
    place = str(path) if "://" in str(path) or str(path).startswith("env:") else str(Path(path).absolute())
    source = Input(path=place, **options)
    with scratch_folder(None) as scratch:
        fields = {"others": "auto", "scratch": scratch, "block_rows": block_rows} | (asked or {})
        yield open_dataset(find_files(source), Request(source, named or {}, **fields))


def read(*arguments, **options):
    with opened(*arguments, **options) as dataset:
        table = dataset.table(dataset.schema.names)
        blocks = table.blocks.collect()
        assert tuple(map(len, blocks)) == table.sizes
        assert max(table.sizes) <= dataset.block_rows
        return pa.concat_tables(blocks).to_pydict()


def saved(content, name="data.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name
