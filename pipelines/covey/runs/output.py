"""An output folder: its runs, and the pointer to the current one."""

import json
import secrets
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import pydantic_core

from covey.errors import InputError
from covey.runs.migrations import require_format
from covey.stores.filesystem import explained, filesystem, probe, read_bytes, write_whole
from covey.stores.swap import swap


def new_run_id(run_date: date, started: datetime) -> str:
    """Ids sort by run date, then by start: the order in which runs replace each other."""
    return f"{run_date:%Y%m%d}-{started.astimezone(UTC):%Y%m%dT%H%M%S%f}-{secrets.token_hex(2)}"


def replaces(run_id: str, current: str | None) -> bool:
    return current is None or run_id >= current


def read_json(url: str) -> dict[str, Any] | None:
    """None if there is no such file."""
    if (data := read_bytes(url)) is None:
        return None
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        raise InputError(f"{url} is damaged or cut short: it is not a JSON object. Restore it.") from None


def json_bytes(value: Any) -> bytes:
    """The standard library indents in pure Python, which at thousands of clusters is most of a publication."""
    return pydantic_core.to_json(value, indent=2, inf_nan_mode="null") + b"\n"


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

    def publish(self, run_id: str, job: str, kind: str, over_later: bool = False) -> str | None:
        """Point at this run, unless a later one is current. Returns the id that was current before."""

        def decide() -> tuple[str | None, bytes | None]:
            current = self.current()
            self._require_owner(current, job, kind)
            before = current["run_id"] if current else None
            if not (over_later or replaces(run_id, before)):
                return before, None
            return before, json_bytes({"run_id": run_id, "path": f"runs/{run_id}", "job": job, "kind": kind})

        return swap(self.pointer, decide)

    def _require_owner(self, current: dict[str, Any] | None, job: str, kind: str) -> None:
        owner = (current or {}).get("job", job), (current or {}).get("kind", kind)
        if owner != (job, kind):
            raise InputError(
                f'{self.url} holds the {owner[1]} runs of the job "{owner[0]}", and this is a {kind} run of '
                f'"{job}". Use another output{"" if owner[1] != kind else ", or that name"}.'
            )
