"""What selection and extraction leave in a model."""

from dataclasses import dataclass

import numpy as np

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
        matrix, mean = (self.loadings.T * self.factors).astype(x.dtype), self.mean.astype(x.dtype)
        if not mean.any():
            return x @ matrix
        out = np.empty((len(x), len(self.loadings)), x.dtype)
        for lo in range(0, len(x), step := strip_rows(x)):
            np.matmul(x[lo : lo + step] - mean, matrix, out=out[lo : lo + step])
        return out


def strip_rows(x: Array) -> int:
    """Rows to centre at a time: few enough to stay in cache, and enough for BLAS to run at full speed."""
    return max(2**16 // x.shape[1], 512)
