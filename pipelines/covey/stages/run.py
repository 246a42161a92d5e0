"""What the stages of one run hand to each other."""

import logging
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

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
from covey.runs.output import Output
from covey.sources.dataset import Dataset
from covey.sources.files import File
from covey.stages.memory import Budget

log = logging.getLogger("covey")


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


@dataclass
class Run:
    job: Job
    run_date: date
    started: datetime
    id: str
    scratch: str
    budget: Budget
    notes: list[str] = field(default_factory=list)
    stages: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each stage's seconds, passes and tasks."""
    attempt: int = 0
    reused_fit: bool = False

    # ingest
    earlier: RunModel | None = None
    """The model that labels the input, or the one whose cluster ids are kept."""
    earlier_run: str | None = None
    files: list[File] = field(init=False)
    dataset: Dataset = field(init=False)
    matrix: Table | None = None
    items: list[str] = field(default_factory=list)
    """The names of a dissimilarity matrix's columns, if it has any."""

    # prepare, select, extract
    profile: Profile = field(init=False)
    column_plan: list[dict[str, Any]] = field(init=False)
    preparation: Preparation = field(init=False)
    rows: Rows = field(init=False)
    projection: dict[str, int] = field(init=False)

    # cluster, evaluate, publish
    outcome: Outcome = field(init=False)
    model: RunModel = field(init=False)
    metrics: dict[str, Any] = field(init=False)
    map: ClusterMap | None = None
    manifest: dict[str, Any] = field(init=False)
    finished: bool = False
    current: str | None = None
    """The output's current run once this one has tried to publish."""

    @property
    def output(self) -> Output:
        return Output(self.job.output)

    @property
    def folder(self) -> str:
        return self.output.run(self.id)

    @property
    def failed_checks(self) -> list[str]:
        return [check["text"] for check in self.metrics["checks"] if not check["passed"]]

    def table(self, *names: str | None) -> Table:
        """The input's blocks, with at least these columns."""
        return self.matrix or self.dataset.table(name for name in names if name is not None)

    def note(self, text: str) -> None:
        """Something the run's owner should know: logged now, and kept in the manifest and the report."""
        if text not in self.notes:
            self.notes.append(text)
            log.warning("%s", text)
