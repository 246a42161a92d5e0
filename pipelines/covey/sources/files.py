"""Which files a job's paths name, in which order, and whether they have changed since."""

import glob
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from fsspec.utils import infer_compression

from covey.errors import InputError
from covey.job.loading import RUN_ID
from covey.job.source import FRAME, Format, Input
from covey.stores.filesystem import explained, filesystem, is_local, probe

_EXTENSIONS: dict[Format, tuple[str, ...]] = {
    "parquet": ("parquet", "parq", "pq"),
    "csv": ("csv", "tsv", "tab", "txt", "dat", "data", "psv"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "xlsx": ("xlsx", "xlsm", "xls", "ods"),
    "npy": ("npy",),
}
_FORMATS = {extension: name for name, extensions in _EXTENSIONS.items() for extension in extensions}
_STAMPS = ("ETag", "LastModified", "mtime", "created", "ino", "generation", "etag")
_OUTPUT = re.compile(rf"(^|/)(runs/{RUN_ID.pattern}/|current\.json$|unfinished\.fit$)")  # covey's own files
_HIDDEN = (".", "_", "~$")  # markers, checksums and lock files that writers leave beside their data


@dataclass(frozen=True)
class File:
    url: str
    size: int
    stamp: str
    """Changes whenever the file is written."""
    format: str
    partitions: dict[str, str | None] = field(default_factory=dict)
    """The `key=value` folders between the job's path and the file."""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def compression(self) -> str | None:
        return infer_compression(self.url) if self.format in ("csv", "jsonl") else None

    def open(self) -> Any:
        """The bytes, decompressed."""
        store = filesystem(self.url)
        if self.format == "parquet" and hasattr(store, "split_path"):  # Arrow plans its own ranges
            return store.open(self.url, size=self.size, cache_type="none")
        if self.compression == "zip":
            archive = zipfile.ZipFile(io.BytesIO(store.cat_file(self.url)))
            members = [
                name for name in archive.namelist() if not name.endswith("/") and not name.startswith(_HIDDEN)
            ]
            if len(members) != 1:
                raise InputError(
                    f"{self.url} holds {len(members)} files ({', '.join(members[:5])}). Unpack it."
                )
            return archive.open(members[0])
        return store.open(self.url, compression=self.compression)


def find_files(source: Input) -> list[File]:
    """The files of each path in turn, sorted naturally."""
    files = []
    for path in source.path:
        if path == FRAME:
            raise InputError("This job was run on a frame. Give it one again: covey.run(job, input=frame).")
        probe(path)
        with explained(path, "read"):
            found = _expand(path, source.format)
        if not found:
            raise InputError(f"input.path: no data file matches {path}. Check the path.")
        files += found
    if len({file.url for file in files}) < len(files):
        raise InputError("input.path names the same file more than once, which would count its rows twice.")
    return files


def require_unchanged(files: Sequence[File], source: Input) -> None:
    """Every pass must have seen the same rows. Files that have arrived since were never read."""
    if source.path == [FRAME]:
        return
    now: dict[str, tuple[int, str]] = {}
    for path in source.path:
        now |= {url: (info["size"], _stamp(info)) for url, info in _listing(path)[1].items()}
    for file in files:
        if now.get(file.url) != (file.size, file.stamp):
            raise InputError(f"{file.url} changed during the run. Run the job again once it is complete.")


def _listing(path: str) -> tuple[str, dict[str, Any]]:
    """The folder that `path` starts from, and the details of each visible file that it names, by URL."""
    store = filesystem(path)
    if store.isfile(path):
        return path, {path: store.info(path)}
    root, matches = path, {path: {"type": "directory"}}
    if glob.has_magic(path) and not store.isdir(path):
        root, matches = re.split(r"[*?\[]", path)[0].rpartition("/")[0], store.glob(path, detail=True)
    listed: dict[str, Any] = {}
    for name, info in matches.items():
        listed |= store.find(name, detail=True) if info["type"] == "directory" else {name: info}
    depth = len(store._strip_protocol(root).rstrip("/").split("/"))
    hidden = _HIDDEN[:1] if path.rpartition("/")[2].startswith("_") else _HIDDEN
    visible = {}
    for name, info in listed.items():
        url, below = name if is_local(path) else store.unstrip_protocol(name), name.split("/")[depth:]
        hide = any(part.startswith(hidden) and "=" not in part for part in below)
        if not (hide or name.endswith("/") or _OUTPUT.search("/".join(below))):
            visible[url] = store.info(name) if info.get("islink") else info
    return root.rstrip("/"), visible


def _expand(path: str, given: Format | None) -> list[File]:
    root, listed = _listing(path)
    files = []
    for url in sorted(listed, key=_natural):
        format_ = given or _format_of(url)
        if format_ is None:
            known = ", ".join(_EXTENSIONS)
            fix = "" if url == path else ", or narrow input.path with a pattern such as *.parquet"
            raise InputError(f"{url}: its name doesn't tell its format. Set input.format ({known}){fix}.")
        pairs = (part.partition("=") for part in url[len(root) :].split("/")[:-1] if "=" in part)
        values = {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, _, value in pairs
        }
        files.append(File(url, listed[url]["size"], _stamp(listed[url]), format_, values))
    return files


def _format_of(url: str) -> Format | None:
    extensions = url.lower().rsplit("/", 1)[-1].split(".")[1:]
    return next((_FORMATS[name] for name in reversed(extensions[-2:]) if name in _FORMATS), None)


def _stamp(info: dict[str, Any]) -> str:
    return " ".join(str(info[key]) for key in _STAMPS if key in info)


def _natural(url: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", url))]
