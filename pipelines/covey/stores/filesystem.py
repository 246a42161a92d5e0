"""Opening a file system, and turning its failures into messages."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from covey.errors import InputError, StorageError, is_passing

_PATIENT = {"retries": {"mode": "standard", "max_attempts": 15}}  # outlasts an outage of about a minute
_HASTY = {"retries": {"max_attempts": 0}, "connect_timeout": 5, "read_timeout": 10}
_CREDENTIALS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, or the AWS profile."


def is_s3(url: str) -> bool:
    return url.startswith(("s3://", "s3a://"))


def is_local(url: str) -> bool:
    return "://" not in url


def filesystem(url: str, patient: bool = True) -> Any:
    """Each process takes credentials from its own environment, so none travel with a task."""
    if is_local(url):
        return LocalFileSystem(auto_mkdir=True)
    options: dict[str, Any] = {}
    if is_s3(url):
        options = {
            "endpoint_url": os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
            "config_kwargs": _PATIENT if patient else _HASTY,
            "use_listings_cache": False,  # it would hide other processes' writes
        }
    try:
        return fsspec.core.url_to_fs(url, **options)[0]
    except (ImportError, ValueError) as error:
        raise InputError(f"{url}: {error}") from None


def probe(url: str) -> None:
    """Fail in seconds on a dead endpoint or bad keys, which patient retries would take a minute to report."""
    if is_s3(url):
        store = filesystem(url, patient=False)
        store.retries = 1
        bucket, key, _ = store.split_path(url)
        with explained(url, "reach"):
            store.call_s3("list_objects_v2", Bucket=bucket, Prefix=key.partition("*")[0], MaxKeys=1)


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
    if store.exists(url):
        store.rm(url, recursive=True)


@contextmanager
def explained(url: str, verb: str, kind: type[Exception] = InputError) -> Iterator[None]:
    """Report a storage failure as `kind`, with what to check."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(("botocore", "aio")):
            raise
        reason = (getattr(error, "strerror", None) or str(error) or type(error).__name__).rstrip(".")
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageError(f"Can't {verb} {url}: {reason}. Free some space and run again.") from None
        explanation = kind(f"Can't {verb} {url}: {reason}. {_CREDENTIALS if is_s3(url) else ''}".strip())
        explanation.passing = is_passing(error)  # type: ignore[attr-defined]
        raise explanation from None
