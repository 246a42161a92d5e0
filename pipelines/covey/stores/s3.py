"""What is particular to S3: its settings, its narrow policies, and its conditional writes."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import fsspec.config

from covey.errors import InputError

_CREDENTIALS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL, or the AWS profile."
_POLICY = "Their policy must allow it too: the manual's page on stores gives the least one."
_PATIENT = {"retries": {"mode": "standard", "max_attempts": 15}}  # outlasts an outage of about a minute
_HASTY = {"retries": {"max_attempts": 0}, "connect_timeout": 5, "read_timeout": 10}
_OWN_KEYS = {"key", "username", "profile", "session", "anon", "aws_access_key_id"}  # in fsspec's settings


def options(url: str, patient: bool = True) -> dict[str, Any]:
    """What s3fs is given. It replaces no setting that the user gave to fsspec."""
    given = {
        name: value for scheme in ("s3", "s3a") for name, value in fsspec.config.conf.get(scheme, {}).items()
    }
    named, own = {*given, *(given.get("client_kwargs") or ())}, given.get("config_kwargs") or {}
    chosen: dict[str, Any] = {
        "config_kwargs": _PATIENT | own if patient else own | _HASTY,
        "use_listings_cache": False,  # it would hide other processes' writes
    }
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_url" not in named:
        chosen["endpoint_url"] = endpoint
    if profile := _profile(url):
        return chosen | ({"anon": True} if profile == "anonymous" else {"profile": profile})
    if named & _OWN_KEYS or "AWS_ACCESS_KEY_ID" in os.environ:
        return chosen
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    return chosen if _has_credentials(settings) else chosen | {"anon": True}


def _profile(url: str) -> str | None:
    """That of the longest prefix in COVEY_S3_PROFILES that holds `url`."""
    profiles = {}
    for entry in filter(str.strip, os.environ.get("COVEY_S3_PROFILES", "").split(",")):
        prefix, _, profile = map(str.strip, entry.rpartition("="))
        if not (prefix and profile):
            raise InputError(f'COVEY_S3_PROFILES holds "{entry}". Write it as lake=reader,ops/segments=writer.')
        profiles[f"{prefix.split('://')[-1].strip('/')}/"] = profile
    holding = [prefix for prefix in profiles if f"{url.partition('://')[2]}/".startswith(prefix)]
    return profiles[max(holding, key=len)] if holding else None


@functools.cache
def _has_credentials(_settings: frozenset[tuple[str, str]]) -> bool:
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        return Session().get_credentials() is not None
    except BotoCoreError:  # they are there but broken, which the first request will say
        return True


def error_code(error: BaseException) -> str:
    """S3's own word for a failure, which s3fs wraps in an OSError."""
    response = getattr(error.__cause__ or error, "response", None) or {}
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    known = {412: "PreconditionFailed", 501: "NotImplemented"}
    return known.get(status) or response.get("Error", {}).get("Code", "")


def advice(error: BaseException) -> str:
    """What to check. A store's own fault is none of the keys'."""
    if isinstance(error, PermissionError):
        return f"{_CREDENTIALS} {_POLICY}"
    return "" if error_code(error) else _CREDENTIALS


def probe(store: Any, url: str) -> None:
    """A refusal to list is an answer too: a public file, or a key that may only read, gives that."""
    bucket, key, _ = store.split_path(url)
    store.retries = 1
    try:
        store.call_s3("list_objects_v2", Bucket=bucket, Prefix=key and f"{key}/", MaxKeys=1)
    except PermissionError as error:
        if error_code(error) != "AccessDenied":
            raise


def remove(store: Any, url: str) -> None:
    """s3fs would drop the errors that a bulk delete reports for single keys."""
    bucket, key, _ = store.split_path(url)
    for page in _pages(store, bucket, key):
        if objects := [{"Key": name} for name in page if f"{name}/".startswith(f"{key}/")]:
            answer = store.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": objects, "Quiet": True})
            if errors := answer.get("Errors"):
                kind = PermissionError if errors[0].get("Code") == "AccessDenied" else OSError
                raise kind(errors[0].get("Message") or errors[0].get("Code"))


def _pages(store: Any, bucket: str, prefix: str) -> Iterator[list[str]]:
    onward: dict[str, str] = {}
    while True:
        page = store.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **onward)
        yield [entry["Key"] for entry in page.get("Contents", ())]
        if not page.get("IsTruncated"):
            return
        onward = {"ContinuationToken": page["NextContinuationToken"]}


def version(store: Any, url: str) -> str | None:
    """The ETag; None if there is no such key."""
    try:
        return store.info(url, refresh=True).get("ETag")
    except FileNotFoundError:
        return None


def put_if(store: Any, url: str, data: bytes, seen: str | None) -> bool | None:
    """Write unless the version has moved on from `seen`: whether it was written. None: the store can't tell."""
    bucket, key, _ = store.split_path(url)
    # Some stores, such as DigitalOcean's, match an ETag only without its quotes.
    conditions = [{"IfMatch": tag} for tag in (seen, seen.strip('"'))] if seen else [{"IfNoneMatch": "*"}]
    for condition in conditions:
        try:
            store.call_s3("put_object", Bucket=bucket, Key=key, Body=data, **condition)
            return True
        except OSError as error:
            if (code := error_code(error)) == "NotImplemented":
                return None
            if code not in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise
            if code == "ConditionalRequestConflict" or version(store, url) != seen:
                return False
    return None
