"""What every encoder of text shares: a text is a direction, so its length counts for nothing."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from clustering.features.text.kernels import scale_rows
from clustering.jit import Array


@dataclass(frozen=True, eq=False)
class TextEncoder(ABC):
    kind: ClassVar[str] = "text"
    name: str
    factor: float

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def write(self, block: pa.Table, start: int, out: Array) -> None:
        """A text that is missing, or has no known word, is the origin: equally far from all others."""

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}[{i}]" for i in range(self.width)]

    @property
    def factors(self) -> Array:
        return np.full(self.width, self.factor)

    def write_directions(self, vectors: Array, out: Array) -> None:
        """`vectors` are float32, and are overwritten."""
        scale_rows(vectors, self.factor)
        out[:] = vectors

    def describe_range(self, feature: int, low: float, high: float) -> str:
        return f"{low:.3g} < {self.feature_names[feature]} <= {high:.3g}"
