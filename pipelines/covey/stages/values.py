"""What the stages hand to each other: Run, Ingested, Prepared, Fitted, Evaluated and Published.

No stage changes a value, so any stage can be repeated, or run twice on one value with other settings.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pyarrow as pa

from clustering.blocks import Rows
from clustering.blocks.table import Table
from clustering.describe.projection import ClusterMap
from clustering.features.encode.preparation import Preparation
from clustering.features.profile.columns import Profile
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.pictures import Picture
from covey.job.schema import Job
from covey.runs.models import RunModel
from covey.sources.dataset import Dataset
from covey.sources.files import File
from covey.stages.embedding import Embedded
from covey.stages.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Run:
    """A job for one date, and its account so far."""

    job: Job
    run_date: date
    workspace: Workspace
    notes: tuple[str, ...] = ()
    stages: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Each stage's seconds, passes and tasks."""


@dataclass(frozen=True, eq=False)
class Value:
    run: Run

    @property
    def job(self) -> Job:
        return self.run.job

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.job.name}, {self.run.run_date}>"


@dataclass(frozen=True, eq=False, repr=False)
class Ingested(Value):
    files: list[File]
    dataset: Dataset
    earlier: RunModel | None
    """The model that labels the input, or the one whose cluster ids are kept."""
    earlier_run: str | None
    matrix: Table | None = None
    """The input, where it is a dissimilarity matrix."""
    items: list[str] = field(default_factory=list)
    """The names of that matrix's columns, if it has any."""
    embedded: tuple[Embedded, ...] = ()
    """The vectors of text columns that have a model, once `prepare` has made them."""

    @property
    def n_rows(self) -> int:
        return self.dataset.n_rows

    def table(self, *names: str | None) -> Table:
        """The input's blocks, with at least these columns."""
        table = self.matrix or self.dataset.table((n for n in names if n is not None), self.job.input.id)
        for vectors in self.embedded:
            table = vectors.added_to(table)
        return table


@dataclass(frozen=True, eq=False, repr=False)
class Prepared(Value):
    ingested: Ingested
    profile: Profile
    preparation: Preparation
    rows: Rows
    column_plan: list[dict[str, Any]]
    """Each column's name, type (None: left out), features, reason and hint."""
    projection: dict[str, int]
    """The memory and passes that the job is expected to take."""

    @property
    def n_rows(self) -> int:
        """Those that are clustered."""
        return self.rows.n_rows

    @property
    def feature_names(self) -> list[str]:
        return self.preparation.feature_names


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that the cluster stage decided."""

    algorithm: str
    metric: Metric
    model: Model
    ids: Array
    next_id: int
    settings: list[dict[str, Any]] = field(default_factory=list)
    """Each candidate's settings as a job would write them, with k and automatic values filled in."""
    chosen: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    """For metrics.json: whether the fit was exact, and the algorithm's own figures."""
    exemplars: Array | None = None
    pictures: list[Picture] = field(default_factory=list)
    choice: dict[str, Any] | None = None
    comparison: list[dict[str, Any]] | None = None
    identity: dict[str, Any] | None = None
    selection: dict[str, Any] | None = None
    """Why `auto` chose this algorithm, and the runners-up."""


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Value):
    prepared: Prepared
    outcome: Outcome
    attempt: int = 0
    reused: bool = False
    """Whether the fit is that of an interrupted run."""

    @property
    def n_clusters(self) -> int:
        return self.outcome.model.n_clusters


@dataclass(frozen=True, eq=False, repr=False)
class Evaluated(Value):
    """Its labels are written, in a folder that is removed unless it is published."""

    fitted: Fitted
    run_id: str
    model: RunModel
    metrics: dict[str, Any]
    map: ClusterMap | None

    @property
    def folder(self) -> str:
        return self.run.workspace.output.run(self.run_id)

    @property
    def failed_checks(self) -> list[str]:
        return [check["text"] for check in self.metrics["checks"] if not check["passed"]]


@dataclass(frozen=True, eq=False, repr=False)
class Published:
    """A finished run. It holds on to no rows, scratch folder or cluster."""

    folder: str | None
    """None for a job without an output, whose `labels` are then here."""
    labels: pa.Table | None
    model: RunModel
    metrics: dict[str, Any]
    manifest: dict[str, Any]
    files: Mapping[str, str]
    """What people read: the report, clusters.csv and the resolved job, by file name."""
    map: ClusterMap | None
    index: Any
    """The input's, if that was a pandas frame."""
    current: str | None
    """The output's current run, once this one has tried to take that place."""
