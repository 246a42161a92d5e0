"""What is true of each metric. Other code asks these records, and never a metric's name.

A job's schema reads this file, so it imports neither NumPy nor numba.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

DEGREES = {"latitude": 90, "longitude": 360}  # how far from 0: longitudes come as -180 to 180, or as 0 to 360


class Traits(NamedTuple):
    name: str
    has_means: bool = False
    """Rows are points in space (`Metric.cartesian`), so clusters have means, and a coreset finds far rows.
    Under any other metric, rows that differ can be at distance zero."""
    scaled: bool = False
    """It measures the scaled, one-hot matrix, which all such metrics can share."""
    by_chord: bool = False
    """It ranks pairs as the straight line between their embedded rows does."""
    on_sphere: bool = False
    """Embedded rows have length 1."""
    geographic: bool = False
    """A row is a latitude and a longitude, and a distance has a unit of its own."""
    power: float | None = None
    """The power of the minkowski metric that equals it."""
    takes_p: bool = False
    """The spec's `p` gives the power."""
    matching: bool = False
    """It compares column by column, so a weight applies to a column's term, and not to its values."""
    keeps_codes: bool = False
    """A category stays one column of codes."""
    presence: bool = False
    """It sees only whether a value is zero, and ignores what both rows lack."""
    mixed: bool = False
    """It takes columns of any type, with missing values, and divides each by its range."""
    precomputed: bool = False
    """A row holds its distances to the training rows."""
    column_types: tuple[str, ...] | None = None
    """The only types of column that it takes."""

    @property
    def straight(self) -> bool:
        """Whether it is the straight line between the rows as they are."""
        return self.by_chord and not self.on_sphere

    @property
    def by_products(self) -> bool:
        """Whether dot products give it or its square, whose sum a cluster's mean then minimises."""
        return self.by_chord and not self.geographic


# In the order of the kernels' codes in `distance`.
METRICS = {
    traits.name: traits
    for traits in (
        Traits("euclidean", has_means=True, scaled=True, by_chord=True, power=2),
        Traits("manhattan", has_means=True, scaled=True, power=1),
        Traits("minkowski", has_means=True, scaled=True, takes_p=True),
        Traits("chebyshev", has_means=True, scaled=True),
        Traits("cosine", has_means=True, scaled=True, by_chord=True, on_sphere=True),
        Traits(
            "haversine",
            has_means=True,
            by_chord=True,
            on_sphere=True,
            geographic=True,
            column_types=("interval", "vector", "latitude", "longitude"),
        ),
        Traits(
            "hamming",
            matching=True,
            keeps_codes=True,
            column_types=("nominal", "binary", "ordinal", "interval", "elapsed", "vector"),
        ),
        Traits(
            "jaccard",
            matching=True,
            presence=True,
            column_types=("asymmetric_binary", "binary", "nominal", "interval", "vector"),
        ),
        Traits("gower", matching=True, keeps_codes=True, mixed=True),
        Traits("precomputed", precomputed=True),
    )
}


def with_power(name: str, p: float | None) -> Traits:
    """The metric that `name` and `p` amount to: minkowski has a faster form for some powers."""
    equal = (traits for traits in METRICS.values() if METRICS[name].takes_p and traits.power == (p or 2))
    return next(equal, METRICS[name])


def _names(suits: Callable[[Traits], bool]) -> Any:
    return Literal[tuple(name for name, traits in METRICS.items() if suits(traits))]


# Types for a spec's `metric`.
AnyMetric: Any = _names(lambda traits: True)
ProductMetric: Any = _names(lambda traits: traits.by_products)
StraightMetric: Any = _names(lambda traits: traits.straight)
