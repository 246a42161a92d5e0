"""Opening a file system, and turning its failures into messages."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from covey.errors import InputError, StorageError, is_passing
from covey.job.secrets import holds_secret, without_secrets
from covey.stores import s3

_EXTRAS = {**dict.fromkeys(("gs", "gcs"), "gcs"), **dict.fromkeys(("az", "abfs", "abfss"), "azure")}
_CLIENTS = ("botocore", "aio", "azure", "gcsfs", "google", "ftplib", "paramiko")  # whose errors are a store's


def is_s3(url: str) -> bool:
    return url.startswith(("s3://", "s3a://"))


def is_local(url: str) -> bool:
    return "://" not in url


def filesystem(url: str, patient: bool = True) -> Any:
    """Each process takes credentials from its own environment, so none travel with a task."""
    if is_local(url):
        return LocalFileSystem(auto_mkdir=True)
    if is_s3(url):
        from covey.stores.s3_store import S3Store

        return S3Store(**s3.options(url, patient))
    try:
        return fsspec.core.url_to_fs(url)[0]
    except (ImportError, ValueError) as error:
        extra = isinstance(error, ImportError) and _EXTRAS.get(url.partition("://")[0])
        reason = f"this store needs an extra: pip install 'covey[{extra}]'" if extra else error
        raise InputError(without_secrets(f"{url}: {reason}")) from None


def probe(url: str) -> None:
    """Fail in seconds on a dead endpoint or bad keys, which patient retries would take a minute to report."""
    if holds_secret(url):
        raise InputError("The path holds a password or token. Give credentials through the environment.")
    if is_s3(url):
        with explained(url, "reach"):
            s3.probe(filesystem(url, patient=False), url.partition("*")[0].rstrip("/"))


def read_bytes(url: str) -> bytes | None:
    """None if there is no such file. An unreachable store is an error, and never taken for that."""
    with explained(url, "read"):
        try:
            return filesystem(url).cat_file(url)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except PermissionError:  # S3 may say so of a missing key
            if is_s3(url) and s3.version(filesystem(url), url) is None:
                return None
            raise


def children(url: str) -> list[str]:
    """The names in a folder, if it is there."""
    with explained(url, "list"):
        try:
            paths = os.listdir(url) if is_local(url) else filesystem(url).ls(url, detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
    return [path.rstrip("/").rpartition("/")[2] for path in paths]


def write_whole(url: str, data: Any) -> None:
    """Write bytes so that a reader sees all of them or none."""
    store = filesystem(url)
    if not is_local(url):
        store.pipe_file(url, bytes(data))
        return
    folder, name = os.path.split(url)
    partial = os.path.join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        with store.open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, url)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def remove(url: str) -> None:
    """Remove a file or folder, if it is there."""
    store = filesystem(url)
    with explained(url, "delete", StorageError), suppress(FileNotFoundError):
        if is_s3(url):
            s3.remove(store, url)
        elif store.exists(url):
            store.rm(url, recursive=True)


@contextmanager
def explained(url: str, verb: str, kind: type[Exception] = InputError) -> Iterator[None]:
    """Report a storage failure as `kind`, with what to check."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(_CLIENTS):
            raise
        reason = (getattr(error, "strerror", None) or str(error) or type(error).__name__).rstrip(".")
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageError(f"Can't {verb} {url}: {reason}. Free some space and run again.") from None
        advice = s3.advice(error) if is_s3(url) else ""
        explanation = kind(without_secrets(f"Can't {verb} {url}: {reason}. {advice}".strip()))
        explanation.passing = is_passing(error)  # type: ignore[attr-defined]
        raise explanation from None
