"""s3fs, for keys that may list one prefix only. Importing it loads the AWS client."""

from typing import Any

from s3fs import S3FileSystem


class S3Store(S3FileSystem):
    async def _info(self, path: str, *args: Any, **options: Any) -> dict[str, Any]:
        """s3fs first asks for a folder as if it were a file, which `folder/*` does not allow."""
        try:
            return await super()._info(path, *args, **options)
        except PermissionError:
            bucket, key, _ = self.split_path(path)
            key = key.rstrip("/")
            if not (key and await self._first_key(bucket, f"{key}/")):
                if key and await self._first_key(bucket, key) != key:
                    raise FileNotFoundError(path) from None
                raise
            return {"name": f"{bucket}/{key}", "type": "directory", "size": 0}

    async def _first_key(self, bucket: str, prefix: str) -> str | None:
        page = await self._call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, MaxKeys=1)
        return next((entry["Key"] for entry in page.get("Contents", ())), None)
