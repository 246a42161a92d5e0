"""The base of every declaration of parameters. Specs import nothing heavier than pydantic."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, model_validator

from clustering.metrics.aliases import own_name
from clustering.metrics.traits import METRICS, Traits, with_power


class Spec(BaseModel):
    """Immutable settings. A field's docstring is its text in the reference and the Prefect form."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


class Cost(NamedTuple):
    """What a fit is projected to take, from the data's shape alone."""

    passes: int
    """Typical passes over all rows, labelling aside."""
    summary_rows: int
    """Rows that the solver holds in memory."""
    solver_bytes: int
    """The solver's peak memory, summary included."""


class AlgorithmSpec(Spec):
    """An algorithm's parameters, defaults and bounds. The first field is the estimator's positional one.

    A subclass declares `metric` with a type from `metrics.traits`, so that any other is refused with
    the names of those it honours, and `p` if minkowski is among them.
    """

    count_field: ClassVar[str | None] = None
    """The field that holds k, which a job always spells `n_clusters`."""
    length_fields: ClassVar[tuple[str, ...]] = ()
    """Fields that are distances. A job that gives one a number must state its scaling."""
    start_fields: ClassVar[tuple[str, ...]] = ()
    """Fields that may hold starting centres, which then settle k."""
    cut_fields: ClassVar[tuple[str, ...]] = ()
    """Fields that, given a value, take the place of k."""
    leaves_noise: ClassVar[bool] = False
    """Whether clusters are dense regions, with noise between them."""
    makes_tree: ClassVar[bool] = False
    """Whether the model is a `TreeModel`, which can be cut at another k."""
    chooses: ClassVar[bool] = False
    """Whether it picks another algorithm, whose model it then gives."""
    takes_sparse: ClassVar[bool] = False
    """Whether it takes `Sparse` rows, under a metric that is `by_products`."""
    figures: ClassVar[tuple[str, ...]] = ()
    """The figures among a fit's `details` that a job's checks can bound."""

    @classmethod
    def job_defaults(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Where a job that gives these keys has other defaults than the library, which follows scikit-learn."""
        return {}

    @property
    def k(self) -> int | None:
        return getattr(self, self.count_field) if self.count_field else None

    @property
    def metric_name(self) -> str:
        return getattr(self, "metric", "euclidean")

    @property
    def traits(self) -> Traits:
        return with_power(self.metric_name, getattr(self, "p", None))

    def with_k(self, k: int) -> Self:
        return self.model_copy(update={str(self.count_field): k})

    def for_choosing_k(self) -> Self:
        """Without the settings that only the whole data can meet."""
        return self

    def for_sample(self, k: int, n_rows: int) -> Self:
        """What finds in a sample of this many rows the k clusters that these settings found in all."""
        return self

    def possible_ks(self, ks: Sequence[int], total: float, whole: bool) -> list[int]:
        """Those that the other settings allow, for rows of this total weight; `InputError` if none."""
        return list(ks)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        raise NotImplementedError

    def table_cost(self, n_rows: int, n_features: int, n_columns: int, itemsize: int) -> Cost:
        """Where more is known: the columns, in which a category counts once, and the bytes of a value."""
        return self.cost(n_rows, n_features)

    @model_validator(mode="before")
    @classmethod
    def _metric_by_any_name(cls, given: Any) -> Any:
        return (
            given | {"metric": own_name(given["metric"])}
            if isinstance(given, dict) and "metric" in given
            else given
        )

    @model_validator(mode="after")
    def _p_needs_minkowski(self) -> Self:
        if getattr(self, "p", None) not in (None, 2) and not METRICS[self.metric_name].takes_p:
            raise ValueError(f"p applies to the minkowski metric, but metric is {self.metric_name}")
        return self
