"""What a job says about its columns, and how they become features."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from clustering.metrics.traits import ProductMetric
from clustering.spec import Spec

ColumnType = Literal[
    "interval",
    "ratio",
    "nominal",
    "ordinal",
    "binary",
    "asymmetric_binary",
    "vector",
    "elapsed",
    "cyclic",
    "latitude",
    "longitude",
    "text",
    "sparse",
]
PLACE_TYPES = ("latitude", "longitude")
MEASURED_TYPES = ("interval", "ratio", *PLACE_TYPES)
Scale = Literal["zscore", "robust", "minmax", "none"]
Missing = Literal["impute", "drop", "error"]
Value = bool | int | float | str

# The types that each optional setting of a column applies to.
_APPLIES_TO = {
    "order": ("ordinal",),
    "positive": ("binary", "asymmetric_binary"),
    "period": ("cyclic",),
    "scale": ("interval", "ratio", "elapsed", "vector"),
    "offset": ("ratio",),
    "unit": ("interval", "ratio", "elapsed"),
    "sentinels": MEASURED_TYPES,
    "clip": MEASURED_TYPES,
    **dict.fromkeys(("model", "revision"), ("text",)),
    "dimensions": ("text", "sparse"),
}


class ColumnSpec(Spec):
    """How one column is compared. A bare type, such as `interval`, is short for `{type: interval}`."""

    type: ColumnType
    """interval: numbers. ratio: numbers on a log scale. nominal, ordinal: categories, without and with an
    order. binary: two values. asymmetric_binary: present or absent. vector: a list of numbers. elapsed: a
    date, as days. cyclic: a date or number, as a place in a repeating period. latitude, longitude: degrees,
    which together are a place on the Earth. text: prose, compared by its words or through a `model`. sparse:
    the rows of a sparse matrix, compared on their main axes."""
    weight: float = Field(1.0, gt=0)
    """Multiplies the column's squared-distance term, or its Gower, Hamming or Jaccard term."""
    order: list[Value] | None = Field(None, min_length=2)
    """An ordinal column's values, lowest first. Numbers need none."""
    positive: Value | None = None
    """The value that means present, where it isn't 1, true or yes."""
    period: Literal["day", "week", "year"] | Annotated[float, Field(gt=0)] | None = None
    """A cyclic column's period: day, week or year for dates, or a number, such as 24 for hours."""
    scale: Scale | None = None
    """This column's scaling, in place of the job's."""
    offset: float | None = Field(None, gt=0)
    """Makes a ratio column log(x + offset), mirrored below zero, so that it takes any number."""
    unit: str | None = Field(None, min_length=1)
    """Any name. Columns with the same one are divided by one spread, so shapes in them stay true."""
    sentinels: list[float] | None = Field(None, min_length=1)
    """Values that stand for unknown, such as -999. They are filled in from similar rows."""
    clip: tuple[float | None, float | None] | None = None
    """The least and greatest value: one beyond counts as that end. Null leaves an end open."""
    model: str | None = Field(None, min_length=1)
    """A text column's sentence model: a name on the Hugging Face hub, or a folder. Omitted: none is used."""
    revision: str | None = Field(None, min_length=1, coerce_numbers_to_str=True)
    """That model's commit, branch or tag; for a folder, its digest. The resolved job pins it."""
    dimensions: int | None = Field(None, ge=2, le=1024)
    """The features that a sparse column, or a text column without a model, becomes. Omitted: 100."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _settings_suit_the_type(self) -> Self:
        for setting, types in _APPLIES_TO.items():
            if getattr(self, setting) is not None and self.type not in types:
                raise ValueError(f"{setting} applies to {', '.join(types)} columns, but type is {self.type}")
        if self.revision and not self.model:
            raise ValueError("revision is that of a model, but there is none")
        if self.dimensions and self.model:
            raise ValueError("a model has its own dimensions. Use features.extract for fewer")
        if self.type == "cyclic" and self.period is None:
            raise ValueError("a cyclic column needs a period: day, week, year or a number")
        if self.clip and self.clip[0] is not None and self.clip[1] is not None and self.clip[0] >= self.clip[1]:
            raise ValueError(f"clip is the least value and then the greatest, not {list(self.clip)}")
        if self.order and len(set(self.order)) < len(self.order):
            raise ValueError(f"order names a value twice: {self.order}")
        return self


class PrepareSpec(Spec):
    """Scaling, missing values and rare categories."""

    scale: Scale | None = None
    """zscore: mean and standard deviation. robust: median and interquartile range. minmax: 0 to 1.
    Omitted: zscore, but none for vector columns and for haversine, hamming, jaccard and gower."""
    missing: Missing | None = None
    """impute: the median or the mode. drop: the row gets no cluster. error: the job stops.
    Omitted: impute, but gower leaves missing values out pair by pair."""
    max_categories: int = Field(50, ge=2, le=1000)
    """The most one-hot features of a nominal column. Its rarest categories share the last."""
    min_category_share: float = Field(0.001, ge=0, lt=1)
    """Categories with a smaller share of the rows share one feature."""


class SelectSpec(Spec):
    """Which features to drop. The tests run in the order of these settings."""

    min_variance: float | None = Field(None, ge=0)
    """Drop features whose variance, before scaling, is this or less."""
    max_correlation: float | None = Field(None, gt=0, lt=1)
    """Drop features whose absolute correlation with an earlier kept feature is above this."""
    relevance: Literal["laplacian"] | None = None
    """Drop features that show no cluster structure, by their Laplacian score."""
    n_features: int | None = Field(None, ge=1)
    """With relevance: keep this many, a nominal or cyclic column counting as one. Omitted: all that show
    structure."""

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if self.n_features is not None and self.relevance is None:
            raise ValueError("n_features needs a ranking: add `relevance: laplacian`")
        if self.min_variance is None and self.max_correlation is None and self.relevance is None:
            raise ValueError("give min_variance, max_correlation or relevance")
        return self


class ExtractSpec(Spec):
    """A few new features in place of the prepared ones."""

    method: Literal["pca", "randomized_pca", "random_projection", "neighbours"] = "pca"
    """pca is exact, in one pass, up to 2,048 features, and randomised beyond. neighbours is nonlinear,
    like UMAP: it draws neighbours together, so that density methods work on embeddings, images and text."""
    n_components: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, lt=1)] = 0.95
    """A count, or below 1, the share of the variance to keep. For neighbours, 5 by default."""
    whiten: bool = False
    """Give each principal component a variance of 1."""
    metric: ProductMetric | None = None
    """For neighbours: what makes rows near. Omitted: cosine from 32 features on, and euclidean below."""

    @model_validator(mode="before")
    @classmethod
    def _neighbours_have_no_variance_to_keep(cls, given: Any) -> Any:
        nonlinear = isinstance(given, dict) and given.get("method") == "neighbours"
        return {"n_components": 5} | given if nonlinear else given

    @model_validator(mode="after")
    def _settings_suit_the_method(self) -> Self:
        principal = self.method.endswith("pca")
        if not principal and self.n_components < 1:
            raise ValueError(f"{self.method} needs a count as n_components, not {self.n_components}")
        if not principal and self.whiten:
            raise ValueError(f"whiten applies to pca, but method is {self.method}")
        if self.metric and self.method != "neighbours":
            raise ValueError(f"metric applies to neighbours, but method is {self.method}")
        return self


class FeaturesSpec(Spec):
    """Selection, then extraction."""

    select: SelectSpec | None = None
    """Drop features that are constant, redundant or irrelevant."""
    extract: ExtractSpec | None = None
    """Replace the features by fewer."""
