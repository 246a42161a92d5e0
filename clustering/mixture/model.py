"""A Gaussian mixture as a stored model, and the E-step that everything else is built on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clustering.blocks import concatenate, spans
from clustering.errors import InputError
from clustering.jit import Array
from clustering.mixture.kernels import as_table, as_tiles, score_diagonal, score_full, to_odds
from clustering.model import Assignment, Model

MATRIX_TYPES = ("full", "tied")

_CHUNK_VALUES = 2**16  # a chunk's rows and scores together stay in the L2 cache
_FEWEST_CHUNK_ROWS = 256  # enough to outweigh reading the components' matrices


class Expectation(NamedTuple):
    """The E-step on a chunk of m rows."""

    rows: slice
    x: Array
    """Those rows in float64."""
    labels: Array
    odds: Array
    """(k, at least m): each component's probability, relative to the likeliest one's."""
    totals: Array
    """The sums of the odds."""
    peaks: Array
    """The log of the likeliest component's weight times its density."""

    @property
    def log_density(self) -> Array:
        return self.peaks + np.log(self.totals)


@dataclass(frozen=True, eq=False)
class MixtureModel(Model):
    covariance_type: str
    weights: Array
    means: Array
    covariances: Array
    """Full (k, d, d), tied (d, d), diag (k, d) or spherical (k,)."""

    @property
    def n_clusters(self) -> int:
        return len(self.means)

    @property
    def has_matrices(self) -> bool:
        return self.covariance_type in MATRIX_TYPES

    @property
    def n_parameters(self) -> int:
        k, d = self.means.shape
        triangle = d * (d + 1) // 2
        spread = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}[self.covariance_type]
        return k - 1 + k * d + spread

    def criteria(self, log_likelihood: float, total_weight: float) -> dict[str, float]:
        """BIC and AIC, from the total log-likelihood of rows of that weight. Lower is better."""
        return {
            "bic": self.n_parameters * math.log(total_weight) - 2 * log_likelihood,
            "aic": 2 * self.n_parameters - 2 * log_likelihood,
        }

    @cached_property
    def spreads(self) -> Array:
        """The covariances in one of two forms: matrices (k or 1, d, d), or variances (k, d)."""
        k, d = self.means.shape
        if self.has_matrices:
            return self.covariances.reshape(-1, d, d)
        return np.broadcast_to(self.covariances.reshape(k, -1), (k, d))

    @cached_property
    def factors(self) -> Array:
        """U, shaped like `spreads`, so that (x - mean) U is standard normal. A matrix is upper triangular."""
        if self.has_matrices:
            return np.linalg.inv(np.linalg.cholesky(self.spreads, upper=True))
        return 1 / np.sqrt(self.spreads)

    @cached_property
    def log_peaks(self) -> Array:
        """The log of each component's weight times its density at its mean."""
        scales = np.einsum("kff->kf", self.factors) if self.has_matrices else self.factors
        return np.log(self.weights) + np.log(scales / math.sqrt(2 * math.pi)).sum(axis=1)

    def expect(self, x: Array) -> Iterator[Expectation]:
        """The E-step, chunk by chunk, so that its memory doesn't grow with the rows."""
        k, d = self.means.shape
        for lo, hi in spans(len(x), max(_CHUNK_VALUES // (k + 2 * d), _FEWEST_CHUNK_ROWS)):
            rows, m = np.require(x[lo:hi], np.float64, ["C", "W"]), hi - lo
            joint = self.log_joint(rows)
            labels, (peaks, totals) = np.empty(joint.shape[1], np.int32), np.empty((2, joint.shape[1]))
            to_odds(joint, labels, peaks, totals)
            if not totals.all():
                raise InputError(
                    f"Values up to {np.abs(rows).max():.3g} are too large to square. Scale the columns."
                )
            yield Expectation(slice(lo, hi), rows, labels[:m], joint, totals[:m], peaks[:m])

    def log_joint(self, x: Array) -> Array:
        """(k, at least len(x)): the log of each component's weight times its density at float64 rows."""
        tiles = as_tiles(x)
        joint = np.empty((self.n_clusters, len(tiles) * tiles.shape[2]))
        if self.covariance_type == "tied":  # whitened once for all components, which are then unit spheres
            tiles = self.factors[0].T @ (tiles - self._origin[:, None])
        score = score_full if self.covariance_type == "full" else score_diagonal
        score(tiles, *self._operands, self.log_peaks, joint)
        return joint

    def assign(self, x: Array) -> Assignment:
        labels, totals = concatenate([(part.labels, part.totals) for part in self.expect(x)])
        return Assignment(labels, {"probability": 1 / totals})

    def log_density(self, x: Array) -> Array:
        return np.concatenate([part.log_density for part in self.expect(x)])

    def probabilities(self, x: Array) -> Array:
        """(rows, k): each row's probability of belonging to each component."""
        out = np.empty((len(x), self.n_clusters))
        for part in self.expect(x):
            out[part.rows] = (part.odds[:, : len(part.x)] / part.totals).T
        return out

    @cached_property
    def _origin(self) -> Array:
        return self.means[self.weights.argmax()]

    @cached_property
    def _operands(self) -> tuple[Array, Array]:
        """The means and precisions as the scoring kernels take them."""
        k, d = self.means.shape
        if self.covariance_type == "tied":
            return (self.means - self._origin) @ self.factors[0], np.ones((k, d))
        if self.covariance_type != "full":
            return self.means.copy(), np.ascontiguousarray(1 / self.spreads)
        return self.means.copy(), as_table(self.factors)
