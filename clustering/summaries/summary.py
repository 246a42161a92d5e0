"""`Summary`: the weighted rows in memory that every solver works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from clustering.blocks import Block
from clustering.jit import Array
from clustering.summaries.equal_rows import group_equal


@dataclass(frozen=True, eq=False)
class Summary:
    """Real rows in input order, each weighted by how much of the data it stands for."""

    x: Array
    w: Array
    """Above zero."""
    numbers: Array
    """The rows' positions in the data."""
    exact: bool = field(default=True, kw_only=True)
    """Whether it was made of every row of positive weight, and not of a sample."""

    PER_ROW: ClassVar[tuple[str, ...]] = ("x", "w", "numbers")
    """The fields that hold a value for each row. A subclass adds its own."""

    @staticmethod
    def whole(x: Array, w: Array | None = None) -> "Summary":
        return Summary(x, np.ones(len(x)) if w is None else w, np.arange(len(x)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The parts' rows, one after another."""
        if len(parts) == 1:
            return parts[0]
        joined: dict[str, Any] = {f: np.concatenate([getattr(p, f) for p in parts]) for f in cls.PER_ROW}
        return replace(parts[0], **joined)

    def __len__(self) -> int:
        return len(self.w)

    def take(self, index: Array) -> Self:
        """The rows at these positions, or under this mask."""
        index = np.flatnonzero(index) if index.dtype == bool else index
        return replace(self, **{name: getattr(self, name).take(index, axis=0) for name in self.PER_ROW})

    def distinct(self) -> tuple[Self, Array]:
        """The first of each set of equal rows, with their summed weight; and each row's place among those."""
        firsts, places, _ = group_equal(self.x)
        if len(firsts) == len(places):
            return self, places
        return replace(self.take(firsts), w=np.bincount(places, self.w)), places


def rows_at(block: Block, index: Array) -> tuple[Array, Array, Array]:
    """The fields of a summary of some of a block's rows, each at its own weight."""
    w = np.ones(len(index)) if block.w is None else block.w[index]
    return block.x.take(index, axis=0), w, block.start + index
