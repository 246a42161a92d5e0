"""A job's `cluster`: one model per algorithm, derived from the algorithm's spec."""

import copy
from typing import Annotated, Any, ClassVar, Literal, Self, Union

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, create_model, model_validator

from clustering.auto.specs import AUTO_RANGE
from clustering.evaluation.scores.catalogue import CHOICE_RULES, unfit_for
from clustering.registry import ALGORITHMS, Entry
from clustering.spec import AlgorithmSpec, Spec

DEFAULT_ALGORITHM = "auto"
PLAIN_ALGORITHM = "kmeans"  # of a job that names none, but gives settings that only this has
Rule: Any = Literal[*CHOICE_RULES]
MAX_SWEEP = 200  # values of k in a range; each is a fit and a silhouette on the summary


class KRange(Spec):
    """Try every number of clusters in this range."""

    model_config = ConfigDict(title="range")

    min: int = Field(AUTO_RANGE[0], ge=1)
    max: int = Field(AUTO_RANGE[1], ge=2)
    by: Rule | None = Field(None, exclude_if=lambda rule: rule is None)
    """The rule that picks k. By default the silhouette."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not 0 <= self.max - self.min < MAX_SWEEP:
            raise ValueError(f"max must lie between min and min + {MAX_SWEEP - 1}")
        return self


class Cluster(Spec):
    """An algorithm and its settings."""

    entry: ClassVar[Entry]

    @staticmethod
    def of(entry: Entry, spec: AlgorithmSpec) -> "Cluster":
        values = spec.model_dump()
        if spec.count_field:
            values["n_clusters"] = values.pop(spec.count_field)
        return MODELS[entry.name].model_validate(values)

    @property
    def rule(self) -> str | None:
        """The one by which the job asks for k to be chosen."""
        return getattr(getattr(self, "n_clusters", None), "by", None)

    @property
    def ks(self) -> range | None:
        """The values of k to choose from, if there is a choice."""
        count = getattr(self, "n_clusters", None)
        count = KRange() if count == "auto" and not self.entry.spec.chooses else count
        return range(count.min, count.max + 1) if isinstance(count, KRange) else None

    @property
    def spec(self) -> AlgorithmSpec:
        """The library's parameters. Where k is yet to be chosen, it is the range's largest."""
        values = {name: value for name, value in self if name not in ("algorithm", "n_clusters")}
        if count_field := self.entry.spec.count_field:
            count = getattr(self, "n_clusters")  # noqa: B009
            values[count_field] = self.ks[-1] if self.ks else None if count == "auto" else count
        return self.entry.spec(**values)

    @property
    def lengths(self) -> list[str]:
        """The distances and places that the job gives as numbers, which are in prepared units."""
        lengths = [
            name for name in self.entry.spec.length_fields if getattr(self, name) not in (None, "auto", 0)
        ]
        return lengths + [
            name for name in self.entry.spec.start_fields if isinstance(getattr(self, name), list)
        ]

    @property
    def has_start(self) -> bool:
        """Whether the job gives starting centres."""
        return bool(set(self.lengths) & set(self.entry.spec.start_fields))

    def written(self, **changes: Any) -> dict[str, Any]:
        """As in a job file: the algorithm, k, and the settings that aren't the default."""
        values = self.model_dump(mode="json") | changes
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        defaults |= self.entry.spec.job_defaults(values)
        always = ("algorithm", "n_clusters", *self.entry.spec.job_defaults(values))
        return {name: value for name, value in values.items() if name in always or value != defaults[name]}

    @model_validator(mode="before")
    @classmethod
    def _with_job_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = cls.entry.spec.job_defaults(given) | given
        if "n_clusters" in cls.model_fields and values.get("n_clusters", "auto") == "auto":
            if any(values.get(name) is not None for name in cls.entry.spec.cut_fields):
                values["n_clusters"] = None
            for centres in map(values.get, cls.entry.spec.start_fields):
                if isinstance(centres, list):
                    values["n_clusters"] = len(centres)
        return values

    @model_validator(mode="after")
    def _suits_the_algorithm(self) -> Self:
        try:
            _ = self.spec
        except ValidationError as error:
            fault = error.errors()[0]
            name = "n_clusters" if fault["loc"][:1] == (self.entry.spec.count_field,) else None
            raise ValueError(
                f"{name}: {fault['msg']}" if name else fault["msg"].removeprefix("Value error, ")
            ) from None
        if self.rule and (lacks := unfit_for(self.rule, self.spec)):
            raise ValueError(f"n_clusters.by is {self.rule}, which {lacks}")
        return self


def _derive(entry: Entry) -> type[Cluster]:
    spec = entry.spec
    fields: dict[str, Any] = {"algorithm": (Literal[entry.name], entry.name)}
    for name, declared in spec.model_fields.items():
        if name == spec.count_field:
            text = "The number of clusters, `auto` ({} to {}), or a range, with a rule `by` which to choose."
            text = text.format(*AUTO_RANGE)
            count = Annotated[int, Field(ge=1, strict=True)] | KRange | Literal["auto"]
            optional = type(None) in getattr(declared.annotation, "__args__", ())
            fields["n_clusters"] = (count | None if optional else count, Field("auto", description=text))
        else:
            field = copy.copy(declared)
            field.default = spec.job_defaults({}).get(name, declared.default)
            fields[name] = (declared.annotation, field)
    sourceless = {"use_attribute_docstrings": False}  # searching for its source would take most of the time
    model = create_model(
        entry.name,
        __base__=Cluster,
        __doc__=spec.__doc__,
        __module__=__name__,
        __cls_kwargs__=sourceless,
        **fields,
    )
    model.entry = entry
    return model


def _with_algorithm(value: Any) -> Any:
    if not isinstance(value, dict) or "algorithm" in value:
        return value
    return {"algorithm": PLAIN_ALGORITHM if value.keys() & PLAIN_KEYS else DEFAULT_ALGORITHM, **value}


MODELS = {name: _derive(entry) for name, entry in ALGORITHMS.items()}
PLAIN_KEYS = sorted(MODELS[PLAIN_ALGORITHM].model_fields.keys() - MODELS[DEFAULT_ALGORITHM].model_fields.keys())
globals().update(MODELS)  # so that pickle finds them
AnyCluster: Any = Annotated[
    Union[tuple(MODELS.values())],  # noqa: UP007
    Field(discriminator="algorithm"),
    BeforeValidator(_with_algorithm),
]
