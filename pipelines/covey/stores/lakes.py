"""Opening a Delta table, with the endpoint and keys that covey uses for everything else."""

from typing import Any

from covey.stores.extras import needing
from covey.stores.filesystem import filesystem, is_s3


def deltalake() -> Any:
    with needing("delta", "A Delta table"):
        import deltalake

    return deltalake


def delta_table(url: str, version: int | None = None) -> Any:
    return deltalake().DeltaTable(url, version, storage_options=delta_options(url))


def delta_options(url: str) -> dict[str, str] | None:
    """They hold keys, and so stay in the process that made them."""
    if not is_s3(url):
        return None
    from botocore.session import Session

    store = filesystem(url)
    client = store.s3.meta
    options = {"aws_region": client.region_name.replace("aws-global", "us-east-1")}
    if not client.endpoint_url.endswith(".amazonaws.com"):
        options |= {"aws_endpoint_url": client.endpoint_url, "aws_allow_http": "true"}
    keys = store.key, store.secret, store.token
    if not (store.key or store.anon) and (
        found := Session(profile=store.kwargs.get("profile")).get_credentials()
    ):
        keys = found.get_frozen_credentials()[:3]
    named = dict(zip(("aws_access_key_id", "aws_secret_access_key", "aws_session_token"), keys, strict=True))
    return options | ({name: key for name, key in named.items() if key} or {"aws_skip_signature": "true"})
