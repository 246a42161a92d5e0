"""What an operator changes for one run of a deployed job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from covey.errors import InputError
from covey.job.cluster import MODELS
from covey.job.loading import build_job
from covey.job.schema import Job

_SHARED_SETTINGS = ("n_clusters", "metric")


@dataclass(frozen=True)
class Changes:
    algorithm: str | None = None
    k: int | None = None
    overrides: Sequence[str] = ()
    """As for `--set`."""
    publish: bool | None = None
    """By default, a run that changes anything is a trial."""

    @property
    def words(self) -> list[str]:
        return [word for word in (self.algorithm, f"k={self.k}" if self.k else None, *self.overrides) if word]

    @property
    def of_columns(self) -> list[str]:
        return [setting for setting in self.overrides if setting.startswith("columns.")]

    def without_columns(self) -> Self:
        return replace(self, overrides=[each for each in self.overrides if each not in self.of_columns])

    def applied(self, job: Job, folder: Path, inferred: Mapping[str, Any] | None = None) -> Job:
        """Relative paths start at `folder`. `inferred` columns stand in for those that the job doesn't list."""
        values, settings = job.written(), [*self.overrides]
        if inferred:  # what was inferred for one type may not suit another
            keys = {setting.partition("=")[0].strip() for setting in self.of_columns}
            values["columns"] = {
                name: {} if f"columns.{name}.type" in keys else spec for name, spec in inferred.items()
            }
        if self.algorithm:
            values = _with_algorithm(values, self.algorithm)
        if self.k:
            settings.insert(0, f"{'cut' if job.model else 'cluster.n_clusters'}={self.k}")
        if self.words:
            values["publish"] = False
        if self.publish is not None:
            settings.append(f"publish={self.publish}")
        changed = build_job(values, settings, job.name, folder)
        if changed.output is None:
            raise InputError(f"{job.name}: output is required.")
        return changed


def _with_algorithm(values: dict[str, Any], algorithm: str) -> dict[str, Any]:
    """One algorithm's settings mean nothing to another, but k and the metric carry over where they can."""
    cluster = values.get("cluster") or {}
    entries = cluster if isinstance(cluster, list) else [cluster]
    chosen = next((entry for entry in entries if entry.get("algorithm") == algorithm), None)
    if chosen is None:
        chosen = {"algorithm": algorithm}
        for key in _SHARED_SETTINGS:
            with suppress(KeyError, ValidationError):
                MODELS[algorithm].model_validate(chosen | {key: entries[0][key]})
                chosen[key] = entries[0][key]
    return {key: value for key, value in values.items() if key != "choose_by"} | {"cluster": chosen}
