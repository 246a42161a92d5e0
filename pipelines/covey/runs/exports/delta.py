"""Exporting to a Delta table: one commit replaces all of its rows."""

from collections.abc import Iterator
from contextlib import contextmanager

from covey.errors import StorageError
from covey.job.export import Export
from covey.runs.exports.table import MARK, Segments, foreign, portable
from covey.stores.filesystem import children, explained, filesystem, write_whole
from covey.stores.lakes import delta_options, delta_table, deltalake


def check(target: Export) -> None:
    url = target.where
    with _explained(url):
        if filesystem(url).isfile(url):
            raise foreign(url)
        if "_delta_log" in (names := children(url)) and children(f"{url}/_delta_log"):
            if delta_table(url).metadata().description != MARK:
                raise foreign(f"The Delta table {url}")
        elif names and "_covey" not in names:
            raise foreign(f"The folder {url}")


def write(target: Export, segments: Segments) -> None:
    check(target)
    url, reader = target.where, segments.reader(portable)
    with _explained(url):
        write_whole(f"{url}/_covey", MARK.encode())  # a first write that fails leaves files, but no log
        segments.confirm()
        options = {"mode": "overwrite", "schema_mode": "overwrite", "storage_options": delta_options(url)}
        deltalake().write_deltalake(url, reader, description=MARK, **options)


@contextmanager
def _explained(url: str) -> Iterator[None]:
    failure = deltalake().exceptions.DeltaError
    try:
        with explained(url, "write", StorageError):
            yield
    except failure as error:
        raise StorageError(f"Can't write {url}: {error}") from None
