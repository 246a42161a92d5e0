"""Telling a lakehouse's table from a plain folder of files."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from covey.errors import InputError
from covey.stores.filesystem import filesystem

LAKE_FORMATS = ("delta", "iceberg")
CATALOG = "iceberg://"
_REQUESTS = 16  # at a time, to a remote store


def table_at(url: str) -> str | None:
    """The format of the table that `url` names, if it names one."""
    if url.startswith(CATALOG) or url.endswith(".metadata.json"):
        return "iceberg"
    store = filesystem(url)
    with suppress(PermissionError):  # above the folders that the job may see
        if store.exists(f"{url}/_delta_log"):
            return "delta"
        if store.exists(f"{url}/.hoodie"):
            raise InputError(
                f"{url} is a Hudi table, whose folder holds old versions of its rows too. covey can't tell "
                "them apart. Export it as Parquet, Delta or Iceberg."
            )
        if store.isdir(f"{url}/metadata") and metadata_files(url):
            return "iceberg"
    return None


def tables_above(urls: Iterable[str]) -> dict[str, str]:
    """The format of each table that holds any of these files."""
    folders = set()
    for parent in {url.rpartition("/")[0] for url in urls if not re.search(r"\.(csv|tsv|gz|jsonl|xlsx)$", url)}:
        while parent not in folders and parent and not parent.endswith(":/"):
            folders.add(parent)
            parent = parent.rpartition("/")[0]
    unpartitioned = sorted(folder for folder in folders if "=" not in folder.rpartition("/")[2])
    with ThreadPoolExecutor(_REQUESTS) as pool:
        formats = zip(unpartitioned, pool.map(table_at, unpartitioned), strict=True)
        return {folder: format_ for folder, format_ in formats if format_}


def metadata_files(url: str) -> list[str]:
    """The names of an Iceberg table's metadata files."""
    names = (path.rpartition("/")[2] for path in filesystem(url).ls(f"{url}/metadata", detail=False))
    return [name for name in names if re.fullmatch(r"v?\d+.*\.metadata\.json(\.gz)?", name)]
