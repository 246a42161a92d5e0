"""An output folder: its runs, and the pointer to the current one."""

import fcntl
import itertools
import json
import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from covey.errors import InputError, StorageError
from covey.job.loading import RUN_ID
from covey.runs.migrations import require_format
from covey.stores.filesystem import explained, filesystem, is_local, is_s3, probe, remove, write_whole

_SWAP_ATTEMPTS = 50  # each lost one means that another run published


def new_run_id(run_date: date, started: datetime) -> str:
    """Ids sort by run date, then by start: the order in which runs replace each other."""
    return f"{run_date:%Y%m%d}-{started.astimezone(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"


def read_json(url: str) -> dict[str, Any] | None:
    """None if there is no such file. An unreachable store is an error, and never taken for that."""
    with explained(url, "read"):
        try:
            data = filesystem(url).cat_file(url)
        except (FileNotFoundError, NotADirectoryError):
            return None
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise InputError(f"{url} is damaged or cut short: it is not a JSON object. Restore it.") from None


def json_bytes(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n").encode()


def find_run(url: str) -> str:
    """The folder of a run, given that folder or an output."""
    probe(url)
    if current := Output(url).current():
        return f"{url}/{current['path']}"
    if read_json(f"{url}/manifest.json") is None:
        raise InputError(
            f"{url} is neither a finished run nor an output with a published one. "
            "Check the path; a run that failed its checks is opened by its own folder, under runs/."
        )
    return url


def read_run(folder: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A finished run's metrics and manifest."""
    metrics, manifest = (read_json(f"{folder}/{name}.json") for name in ("metrics", "manifest"))
    if metrics is None or manifest is None:
        raise InputError(f"{folder} lacks metrics.json or manifest.json. Restore it.")
    require_format(manifest, f"{folder}/manifest.json")
    return metrics, manifest


@dataclass(frozen=True)
class Output:
    url: str

    @property
    def pointer(self) -> str:
        return f"{self.url}/current.json"

    def run(self, run_id: str) -> str:
        return f"{self.url}/runs/{run_id}"

    def current(self) -> dict[str, Any] | None:
        current = read_json(self.pointer)
        if current is not None and not {"run_id", "path"} <= set(current):
            raise InputError(f"{self.pointer} names no run_id and path. Restore it, or use another output.")
        return current

    def check_access(self, job: str, kind: str) -> None:
        """That this job may publish here, and can write, before any work is done."""
        probe(self.url)
        self._require_owner(self.current(), job, kind)
        trial = f"{self.url}/.access-{secrets.token_hex(4)}"
        with explained(self.url, "write to"):
            write_whole(trial, b"covey")
            filesystem(trial).rm_file(trial)

    def publish(self, run_id: str, job: str, kind: str) -> str:
        """Point at this run unless a later one is current. Returns the id that is current afterwards."""

        def choose() -> tuple[str, bytes | None]:
            current = self.current()
            self._require_owner(current, job, kind)
            if current and current["run_id"] >= run_id:
                return current["run_id"], None
            return run_id, json_bytes({"run_id": run_id, "path": f"runs/{run_id}", "job": job, "kind": kind})

        with explained(self.pointer, "write", StorageError):
            return self._swap_on_s3(choose) if is_s3(self.url) else self._swap_under_lock(choose)

    def prune(self, keep: int, spare: str) -> list[str]:
        """Delete the finished runs that are older than the latest `keep` good ones, and never `spare`."""
        store, current = filesystem(self.url), self.current()
        manifests = store.glob(f"{self.url}/runs/*/manifest.json") if is_s3(self.url) else None
        if manifests is None:  # a local path may hold a glob's special characters
            manifests = filter(
                store.exists, (f"{r}/manifest.json" for r in store.ls(f"{self.url}/runs", False))
            )
        finished = sorted(filter(RUN_ID.fullmatch, (path.split("/")[-2] for path in manifests)))
        passed = (
            run
            for run in reversed(finished)
            if (read_json(f"{self.run(run)}/manifest.json") or {}).get("checks_passed")
        )
        oldest_kept = min([*itertools.islice(passed, keep), current["run_id"] if current else ""])
        old = [run for run in finished if run < oldest_kept and run != spare]
        for run in old:
            remove(f"{self.run(run)}/labels")  # the bulk first: while its manifest stands, the next run goes on
            remove(self.run(run))
        return old

    def _require_owner(self, current: dict[str, Any] | None, job: str, kind: str) -> None:
        owner = (current or {}).get("job", job), (current or {}).get("kind", kind)
        if owner != (job, kind):
            raise InputError(
                f'{self.url} holds the {owner[1]} runs of the job "{owner[0]}", and this is a {kind} run of '
                f'"{job}". Use another output{"" if owner[1] != kind else ", or that name"}.'
            )

    def _swap_under_lock(self, choose: Callable[[], tuple[str, bytes | None]]) -> str:
        folder = os.open(self.url, os.O_RDONLY) if is_local(self.url) else None
        try:
            if folder is not None:
                fcntl.flock(folder, fcntl.LOCK_EX)
            winner, pointer = choose()
            if pointer:
                write_whole(self.pointer, pointer)
            return winner
        finally:
            if folder is not None:
                os.close(folder)

    def _swap_on_s3(self, choose: Callable[[], tuple[str, bytes | None]]) -> str:
        store = filesystem(self.url)
        bucket, key, _ = store.split_path(self.pointer)
        for _ in range(_SWAP_ATTEMPTS):
            try:  # the version first: if it moves on before `choose` reads, the write is refused
                condition = {"IfMatch": store.call_s3("head_object", Bucket=bucket, Key=key)["ETag"]}
            except FileNotFoundError:
                condition = {"IfNoneMatch": "*"}
            winner, pointer = choose()
            try:
                if pointer:
                    store.call_s3("put_object", Bucket=bucket, Key=key, Body=pointer, **condition)
                return winner
            except OSError as error:
                if not any(
                    word in str(error.__cause__) for word in ("PreconditionFailed", "ConditionalRequest")
                ):
                    raise
        raise StorageError(f"Other runs kept replacing {self.pointer}. This run is whole, but not published.")
