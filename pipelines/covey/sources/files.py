"""Which files a job's paths name, in which order, and whether they have changed since."""

import glob
import io
import re
import uuid
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from fsspec.utils import infer_compression

from covey.errors import InputError
from covey.job.loading import RUN_ID
from covey.job.source import FRAME, Format, Input
from covey.sources.lakes import LAKE_FORMATS, table_at, tables_above
from covey.stores.filesystem import explained, filesystem, is_local, probe

_EXTENSIONS: dict[Format, tuple[str, ...]] = {
    "parquet": ("parquet", "parq", "pq"),
    "csv": ("csv", "tsv", "tab", "txt", "dat", "data", "psv"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "xlsx": ("xlsx", "xlsm", "xls", "ods"),
    "npy": ("npy",),
    "npz": ("npz",),
}
_FORMATS = {extension: name for name, extensions in _EXTENSIONS.items() for extension in extensions}
_STAMPS = ("ETag", "LastModified", "mtime", "created", "ino", "generation", "etag")
_OUTPUT = re.compile(rf"(^|/)(runs/{RUN_ID.pattern}/|current\.json$|unfinished\.fit$)")  # covey's own files
_FOLDER_MARKS = ("/", "_$folder$")  # empty objects that stand for folders, as EMR writes them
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
    within: str | None = None
    """For a Delta or Iceberg table: a folder or glob, outside which its live files are passed over."""
    copy: str | None = None
    """Where its bytes are read from, if it was downloaded."""

    @property
    def name(self) -> str:
        return _name(self.url)

    @property
    def key(self) -> tuple[str, str | None]:
        """No two files of an input have the same."""
        return self.url, self.within

    @property
    def is_local(self) -> bool:
        return is_local(self.copy or self.url)

    @property
    def compression(self) -> str | None:
        return infer_compression(self.name) if self.format in ("csv", "jsonl") else None

    def open(self) -> Any:
        """The bytes, decompressed."""
        store = filesystem(url := self.copy or self.url)
        if self.format == "parquet" and hasattr(store, "split_path"):  # Arrow plans its own ranges
            return store.open(url, size=self.size, cache_type="none")
        if self.compression == "zip":
            archive = zipfile.ZipFile(io.BytesIO(store.cat_file(url)))
            members = [
                name for name in archive.namelist() if not name.endswith("/") and not name.startswith(_HIDDEN)
            ]
            if len(members) != 1:
                raise InputError(
                    f"{self.url} holds {len(members)} files ({', '.join(members[:5])}). Unpack it."
                )
            return archive.open(members[0])
        return store.open(url, compression=self.compression)

    def at_hand(self, scratch: str) -> "File":
        """A web server need give neither a file's size nor a part of it, so its files are downloaded."""
        if not _is_web(self.url):
            return self
        copy = f"{scratch}/{uuid.uuid4().hex}"
        with filesystem(self.url).open(self.url, block_size=0) as web, filesystem(copy).open(copy, "wb") as own:
            while data := web.read(1 << 20):
                own.write(data)
        return replace(self, size=filesystem(copy).size(copy), copy=copy)


def find_files(source: Input) -> list[File]:
    """The files of each path in turn, sorted naturally."""
    if source.database:
        return [File(source.database, 0, "", "database")]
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
    if len({file.key for file in files}) < len(files):
        raise InputError("input.path names the same file more than once, which would count its rows twice.")
    return files


def require_unchanged(files: Sequence[File], source: Input) -> None:
    """Every pass must have seen the same rows. Files that have arrived since were never read."""
    # A table's snapshot never changes, and the others were read once.
    files = [file for file in files if file.format in _EXTENSIONS and not file.copy]
    now: dict[str, tuple[int, str]] = {}
    for path in source.path if files else ():
        now |= {url: (info["size"], _stamp(info)) for url, info in _listing(path)[1].items()}
    for file in files:
        if now.get(file.url) != (file.size, file.stamp):
            raise InputError(f"{file.url} changed during the run. Run the job again once it is complete.")


def _listing(path: str) -> tuple[str, dict[str, Any]]:
    """The folder that `path` starts from, and the details of each visible file that it names, by URL."""
    store = filesystem(path)
    if _is_web(path) and ("?" in path or _format_of(path)) and "*" not in path.partition("?")[0]:
        return path, {path: {"size": 0} | store.info(path)}
    if store.isfile(path):
        return path, {path: store.info(path)}
    root, matches = path, {path: {"type": "directory"}}
    if glob.has_magic(path) and not store.isdir(path):
        root, matches = re.split(r"[*?\[]", path)[0].rpartition("/")[0], store.glob(path, detail=True)
    listed: dict[str, Any] = {}
    for name, info in matches.items():
        listed |= store.find(name, detail=True) if info["type"] == "directory" else {name: info}
    root, stripped = root.rstrip("/"), store._strip_protocol(root).rstrip("/")
    hidden = _HIDDEN[:1] if path.rpartition("/")[2].startswith("_") else _HIDDEN
    visible = {}
    for name, info in listed.items():
        below = name.split("/")[len(stripped.split("/")) :]
        hide = any(part.startswith(hidden) and "=" not in part for part in below)
        if not (hide or name.endswith(_FOLDER_MARKS) or _OUTPUT.search("/".join(below))):
            visible["/".join([root, *below])] = store.info(name) if info.get("islink") else info
    return root, visible


def _expand(path: str, given: Format | None) -> list[File]:
    if format_ := given if given in LAKE_FORMATS else None if _is_web(path) else table_at(path):
        return [File(path, 0, "", format_)]
    root, listed = _listing(path)
    # A table's folder also holds deleted and unfinished files. Only its log tells which are live.
    tables = {} if path in listed or _is_web(path) else tables_above(listed)
    files = [File(url, 0, "", format_, within=path) for url, format_ in tables.items()]
    inside = tuple(f"{url}/" for url in tables)
    for url in sorted((url for url in listed if not url.startswith(inside)), key=_natural):
        format_ = given or _format_of(url)
        if format_ is None:
            known = ", ".join(_EXTENSIONS)
            fix = "" if url == path else ", or narrow input.path with a pattern such as *.parquet"
            raise InputError(f"{url}: its name doesn't tell its format. Set input.format ({known}){fix}.")
        pairs = (part.partition("=") for part in url[len(root) :].split("/")[:-1] if "=" in part)
        values = {
            key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, _, value in pairs
        }
        files.append(File(url, listed[url]["size"] or 0, _stamp(listed[url]), format_, values))
    return files


def _is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def _name(url: str) -> str:
    return (urlsplit(url).path if _is_web(url) else url).rpartition("/")[2]


def _format_of(url: str) -> Format | None:
    extensions = _name(url).lower().split(".")[1:]
    return next((_FORMATS[name] for name in reversed(extensions[-2:]) if name in _FORMATS), None)


def _stamp(info: dict[str, Any]) -> str:
    return " ".join(str(info[key]) for key in _STAMPS if key in info)


def _natural(url: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", url))]
