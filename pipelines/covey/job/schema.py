"""The job: one typed value that the YAML file, `covey schema` and Prefect's form all share."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, field_validator, model_validator

from clustering.evaluation.scores.catalogue import EXTERNAL, INTERNAL
from clustering.features.specs import ColumnSpec, FeaturesSpec, PrepareSpec
from clustering.metrics.traits import METRICS
from clustering.registry import ALGORITHMS
from clustering.spec import Spec
from covey.job.checks import Checks, location
from covey.job.cluster import AnyCluster, Cluster
from covey.job.compute import Compute
from covey.job.export import Exports
from covey.job.schedule import Schedule
from covey.job.secrets import holds_secret
from covey.job.source import Input, Texts, holds_password

LABEL_COLUMNS = ("row", "cluster", "distance", "margin", "probability", "role")
_FITTING_KEYS = ("columns", "prepare", "features", "cluster", "choose_by", "previous", "names_from")

Clusters: Any = Annotated[
    Annotated[AnyCluster, Field(title="one algorithm"), Tag("one")]
    | Annotated[list[AnyCluster], Field(min_length=1, title="several, compared"), Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, list) else "one"),
]
ScoreName: Any = Literal[*INTERNAL, *EXTERNAL]


class Job(Spec):
    """A clustering job. Only `input` and `output` are required, and from Python only `input`."""

    model_config = ConfigDict(hide_input_in_errors=True)  # a refused path may hold a password

    name: str = Field("job", pattern=r"^[^/\\%&<>\x00-\x1f]+$", max_length=200, coerce_numbers_to_str=True)
    """The job's name, which owns its output. By default the file's stem."""
    input: Input
    """The rows. A path alone is short for `{path: ...}`."""
    output: str | None = Field(None, min_length=1)
    """The folder for runs, local or an fsspec URL."""
    cluster: Clusters | None = Field(None, json_schema_extra={"position": -1})  # first in Prefect's form
    """The algorithm and its settings, or a list of them to compare. By default both it and k are chosen."""
    choose_by: ScoreName | None = None
    """With a list under `cluster`: publish the best by this score. By default the first is published."""
    model: str | None = None
    """In place of `cluster`: an output or a run, whose model labels the input."""
    cut: int | None = Field(None, ge=1)
    """With `model`, for a hierarchy: cut the stored tree into this many clusters."""
    columns: dict[str, ColumnSpec] | None = Field(None, min_length=1)
    """The columns to cluster on, each with its type. By default they are inferred."""
    describe: Texts = Field([])
    """Columns to profile for each cluster, without clustering on them."""
    prepare: PrepareSpec = PrepareSpec()
    """Scaling, missing values and rare categories."""
    features: FeaturesSpec = FeaturesSpec()
    """Feature selection and extraction."""
    names: dict[int, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field({})
    """Your names for cluster ids, shown in place of the generated ones."""
    names_from: str | None = Field(None, min_length=1)
    """The run, or output, whose clusters `names` were chosen for. The job takes its ids from there, once."""
    checks: Checks = Checks()
    """Bounds that a run must meet to be published: `min_` or `max_`, then a figure's name."""
    previous: str = "current"
    """Whose cluster ids to keep: `current`, `none`, or a run's id or path."""
    export: Exports = Field([])
    """Tables at fixed places, which each published run replaces with its labels."""
    publish: bool = True
    """False makes a trial: a whole run that doesn't become current, and deletes and exports nothing."""
    keep_runs: int | None = Field(None, ge=1)
    """Keep this many of the latest published runs, and what was made since. By default nothing is deleted."""
    run_date: date | None = None
    """The date that the run is for, which fills in `{run_date}`. By default the scheduled day, or today."""
    seed: int = 0
    """The seed of every random choice."""
    compute: Compute = Compute()
    """Where the work is done."""
    schedule: Schedule | None = None
    """When the job runs, once it is served or deployed."""

    @property
    def kind(self) -> str:
        return "labelling" if self.model else "fitting"

    @property
    def candidates(self) -> list[Cluster]:
        """The algorithms to fit; none for a labelling job."""
        return self.cluster if isinstance(self.cluster, list) else [self.cluster] if self.cluster else []

    @property
    def metric(self) -> str:
        return self.candidates[0].spec.metric_name

    def written(self) -> dict[str, Any]:
        """As in a job file, without the keys that are at their default."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude={"cluster"})
        if self.cluster:
            clusters = [candidate.written() for candidate in self.candidates]
            values["cluster"] = clusters if isinstance(self.cluster, list) else clusters[0]
        if self.names:
            values["names"] = dict(self.names)
        return {name: values[name] for name in type(self).model_fields if name in values}

    @model_validator(mode="before")
    @classmethod
    def _with_default_algorithm(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("model"):
            return given
        source, cluster = given.get("input"), given.get("cluster") or {}
        if isinstance(source, dict) and source.get("kind") == "dissimilarity":
            defaults = {"algorithm": "kmedoids", "metric": "precomputed"}
            entries = cluster if isinstance(cluster, list) else [cluster]
            entries = [defaults | entry if isinstance(entry, dict) else entry for entry in entries]
            cluster = entries if isinstance(cluster, list) else entries[0]
        return given | {"cluster": cluster}

    @field_validator("columns", mode="before")
    @classmethod
    def _names_are_text(cls, value: Any) -> Any:
        return {str(name): spec for name, spec in value.items()} if isinstance(value, dict) else value

    @field_validator("previous", mode="before")
    @classmethod
    def _null_is_none(cls, value: Any) -> Any:
        return "none" if value is None else value

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        paths = [
            *self.input.path,
            *(target.path for target in self.export),
            self.output,
            self.model,
            self.previous,
            self.names_from,
            self.compute.scratch,
        ]
        if any(holds_secret(path) for path in paths if path):
            raise ValueError("a path holds a password or token. Give credentials through the environment")
        databases = [self.input.database, *(target.database for target in self.export)]
        if any(holds_password(url) for url in databases if url):
            raise ValueError(
                "a database's URL holds a password. Put the URL in the environment, and give env:NAME"
            )
        return self

    @model_validator(mode="after")
    def _columns_have_one_role(self) -> Self:
        for name in self.input.id:
            if name in LABEL_COLUMNS:
                raise ValueError(f'input.id: "{name}" is a column of the labels. Rename it, or leave it out')
        if self.input.truth in (self.columns or {}):
            raise ValueError(
                f'input.truth: "{self.input.truth}" is also under columns, which would spoil the scores'
            )
        if re.search(r"://.*([*?\[]|//)", self.output or ""):
            raise ValueError("output: a URL with *, ?, [ or // in it can't be listed reliably. Rename it")
        if "{run_date}" in (self.output or ""):
            raise ValueError("output: {run_date} applies to the input. One output holds the runs of all dates")
        return self

    @model_validator(mode="after")
    def _fits_or_labels(self) -> Self:
        if self.model:
            for key in _FITTING_KEYS:
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(
                        f"{key} is for fitting, but with `model` the stored model decides. Remove one"
                    )
            if self.checks.attempts > 1 or any(
                "stability" in name or "moved" in name for name in self.checks.bounds
            ):
                raise ValueError("checks: attempts, stability and moved_share are for fitting, not for `model`")
        elif self.cut:
            raise ValueError("cut applies to a job with `model`")
        for name in self.checks.bounds:
            figure = location(name).partition("algorithm.")[2]
            owners = {entry.name for entry in ALGORITHMS.values() if figure in entry.spec.figures}
            if figure and not owners & {candidate.entry.name for candidate in self.candidates}:
                raise ValueError(f"checks.{name} is for a job that fits {' or '.join(sorted(owners))}")
            if name.endswith("distance_ratio") and not self.model:
                raise ValueError(f"checks.{name} applies to a job with `model`")
        if self.run_date and self.schedule:
            raise ValueError("run_date would give every scheduled run the same date. Remove one")
        scores = [name for name in self.checks.bounds if location(name).startswith("external")]
        if not self.input.truth and (scores or self.choose_by in EXTERNAL):
            raise ValueError(
                f"{f'checks.{scores[0]}' if scores else 'choose_by'} needs known classes in input.truth"
            )
        if self.choose_by and len(self.candidates) < 2:
            raise ValueError("choose_by picks from a list of two or more under cluster")
        return self

    @model_validator(mode="after")
    def _metrics_suit_the_data(self) -> Self:
        metrics = {candidate.spec.metric_name for candidate in self.candidates}
        if len(metrics) > 1 and not all(METRICS[name].scaled for name in metrics):
            raise ValueError(
                f"cluster: {' and '.join(sorted(metrics))} can't share one prepared matrix. Use two jobs"
            )
        matrix = self.input.kind == "dissimilarity"
        if any(METRICS[name].precomputed != matrix for name in metrics):
            raise ValueError("`input.kind: dissimilarity` and `cluster.metric: precomputed` go together")
        if matrix and (self.columns or self.prepare != PrepareSpec() or self.features != FeaturesSpec()):
            raise ValueError("a dissimilarity matrix is used as it is. Remove columns, prepare and features")
        for candidate in self.candidates:
            has_unit = matrix or candidate.spec.traits.geographic
            if candidate.lengths and self.prepare.scale is None and not has_unit:
                raise ValueError(
                    f"cluster.{candidate.lengths[0]} is a length, so prepare.scale must say in which unit: "
                    "none for the data's own, or zscore for standard deviations"
                )
        return self
