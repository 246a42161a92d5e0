"""An algorithm's own pictures, as a few thousand numbers at most. The report draws them."""

from dataclasses import dataclass
from typing import TypeAlias

from clustering.jit import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """A line, such as the k-distance curve, with an optional named level across it."""

    title: str
    caption: str
    x_label: str
    y_label: str
    x: Array
    y: Array
    level: float | None = None
    level_label: str = ""


@dataclass(frozen=True, eq=False)
class Reachability:
    """Reachability distances in cluster order, with each position's label."""

    distances: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class Boxes:
    """For each cluster, the (feature index, low, high) ranges that bound it, in prepared units."""

    ranges: list[list[tuple[int, float, float]]]


Picture: TypeAlias = Curve | Reachability | Boxes
