"""What selection and extraction leave in a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clustering.features.kernels import write_product
from clustering.jit import Array


@dataclass(frozen=True, eq=False)
class Selection:
    kept: Array
    """Ascending places among the features that come in."""
    dropped: dict[str, str]
    """Each other feature's name, and the reason."""

    def __call__(self, x: Array) -> Array:
        return x.take(self.kept, axis=1)


@dataclass(frozen=True, eq=False)
class Extraction:
    method: str
    """The one that ran."""
    inputs: list[str]
    mean: Array
    loadings: Array
    """(components, inputs). Principal components have length 1."""
    factors: Array
    """What each component is then multiplied by: 1, unless whitened."""
    explained: Array | None
    """Each principal component's share of the variance."""

    @property
    def feature_names(self) -> list[str]:
        return [f"{'rp' if self.explained is None else 'pc'}{i + 1}" for i in range(len(self.loadings))]

    def __call__(self, x: Array) -> Array:
        narrow = is_narrow(x.shape[1], x.dtype)
        matrix = np.ascontiguousarray(self.loadings.T * self.factors, np.float64 if narrow else x.dtype)
        out, mean = np.empty((len(x), len(self.loadings)), x.dtype), self.mean.astype(x.dtype)
        for lo in range(0, len(x), step := strip_rows(x) if mean.any() else len(x) + 1):
            strip = x[lo : lo + step] - mean if mean.any() else x
            (write_product if narrow else np.matmul)(strip, matrix, out[lo : lo + step])
        return out


def is_narrow(width: int, dtype: np.dtype[Any]) -> bool:
    """Whether products that round alike on every processor cost about as little as BLAS's, in `dtype`."""
    return width <= (32 if dtype == np.float32 else 128)


def strip_rows(x: Array) -> int:
    """Rows to centre at a time: few enough to stay in cache, and enough for BLAS to run at full speed."""
    return max(2**16 // x.shape[1], 512)
