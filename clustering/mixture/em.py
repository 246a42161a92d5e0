"""Expectation-maximisation (Dempster, Laird and Rubin, 1977), in one pass for each iteration.

A pass scores each chunk of rows and at once adds it to the components' sums, so memberships are never kept.
It costs O(rows x k x d²) with full covariances, O(rows x (d² + k x d)) with a tied one where clusters are
distinct, and O(rows x k x d) otherwise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.jit import Array
from clustering.mixture.floor import Floor
from clustering.mixture.kernels import add_statistics, no_sums
from clustering.mixture.model import MATRIX_TYPES, MixtureModel

_EMPTY = 1e-100  # of the total weight: the size given to a component without rows, so that it has a logarithm
_ROUNDING = 1e-11  # of a sum of squares: more than its rounding error, so that matrices stay positive definite
_RESOLUTION = 1e-15  # of a mean: no component is narrower than the spacings between floats there
_ROWS_PER_COLUMN = 3  # with fewer rows for each column, a covariance matrix is shrunk toward its diagonal


class Statistics(NamedTuple):
    """Weighted sums for each component, about the mean that it had."""

    log_likelihood: float
    weight: float
    sizes: Array
    sums: Array
    squares: Array
    scatter: Array
    """The lower triangles of (k, 1 or 0, d, d) products."""

    @property
    def mean_log_likelihood(self) -> float:
        return self.log_likelihood / self.weight


class Ascent(NamedTuple):
    model: MixtureModel
    score: float
    """The mean log-likelihood that the last pass found."""
    n_iter: int
    converged: bool


@dataclass(frozen=True, eq=False)
class EM:
    """Steps on `rows` toward a mixture of `covariance_type`, from a mixture of any type."""

    rows: Rows
    covariance_type: str
    floor: Floor

    def from_centres(self, centres: Array, scales: Array | None = None) -> MixtureModel:
        """A component for the rows nearest to each centre, in columns divided by `scales`."""
        # Narrow in the data's units: otherwise tiny distances would vanish beside the densities' constant.
        k, variances = len(centres), self.floor.variances.min() if scales is None else scales**2
        spheres = MixtureModel("diag", np.full(k, 1 / k), centres, np.ones(centres.shape) * variances)
        return self._maximise(self.rows.reduce(_statistics, add, spheres, self.covariance_type, True), centres)

    def step(self, model: MixtureModel) -> tuple[float, MixtureModel]:
        """The mean log-likelihood of `model`, and the next model."""
        statistics = self.rows.reduce(_statistics, add, model, self.covariance_type, False)
        return statistics.mean_log_likelihood, self._maximise(statistics, model.means)

    def run(self, model: MixtureModel, tol: float, max_iter: int) -> Ascent:
        """Until a pass finds the likelihood changed by less than `tol`, as scikit-learn does."""
        score = -np.inf
        for n_iter in range(1, max_iter + 1):
            previous, (score, model) = score, self.step(model)
            if abs(score - previous) < tol:
                return Ascent(model, score, n_iter, True)
        return Ascent(model, score, max_iter, False)

    def finish(self, model: MixtureModel, tol: float, max_iter: int) -> Ascent:
        """Until the next step would gain less than `tol`. The score is that of the model returned.

        A pass already shows what its step will gain, so this takes two passes fewer than `run` and a score.
        """
        n_iter = 0
        while True:
            (score, improved), n_iter = self.step(model), n_iter + 1
            converged = _gain(model, improved) < tol
            if converged or n_iter == max_iter:
                return Ascent(model, score, n_iter, converged)
            model = improved

    def _maximise(self, statistics: Statistics, means: Array) -> MixtureModel:
        d, kind = means.shape[1], self.covariance_type
        sizes = np.maximum(statistics.sizes, _EMPTY * statistics.weight)
        weights, shifts = sizes / sizes.sum(), statistics.sums[:, :d] / sizes[:, None]
        means, squares = means + shifts, statistics.squares[:, :d] / sizes[:, None]
        variances = np.maximum(squares - shifts**2, 0)
        floors = self.floor.variances + _ROUNDING * squares + (_RESOLUTION * means) ** 2
        if kind not in MATRIX_TYPES:
            variances += floors
            return MixtureModel(kind, weights, means, variances if kind == "diag" else variances.mean(axis=1))

        lower = statistics.scatter[:, :d, :d]
        matrices, pooled = np.where(np.tri(d, dtype=bool), lower, lower.mT), weights @ variances
        if kind == "tied":
            matrices = matrices / sizes.sum() - (shifts.T * weights) @ shifts
            shares, variances, floors = np.ones(1), pooled[None], (weights @ floors)[None]
        else:
            matrices /= sizes[:, None, None]
            matrices -= shifts[:, :, None] * shifts[:, None, :]
            shares = weights
        if self.floor.rows is not None:
            # From few rows a matrix is nearly singular: it fits those rows, and finds any other impossible.
            rows = self.floor.rows * shares[:, None]
            kept = np.clip((rows / d - 1) / (_ROWS_PER_COLUMN - 1), 0, 1)
            matrices *= kept[:, :, None]
            variances = kept * variances + (1 - kept) * (rows * variances + pooled) / (rows + 1)
        matrices[:, np.arange(d), np.arange(d)] = variances + floors
        return MixtureModel(kind, weights, means, matrices if kind == "full" else matrices[0])


def log_likelihood(rows: Rows, model: MixtureModel) -> tuple[float, float]:
    """The rows' total log-likelihood and total weight. One pass."""
    return rows.reduce(_log_likelihood, add, model)


def _log_likelihood(block: Block, model: MixtureModel) -> tuple[float, float]:
    w = block.weights
    return float((w * model.log_density(block.x)).sum()), float(w.sum())


def _statistics(block: Block, model: MixtureModel, covariance_type: str, hard: bool) -> Statistics:
    """With `hard`, each row belongs wholly to its likeliest component."""
    k, means, w, total = model.n_clusters, model.means.copy(), block.weights, 0.0
    sums = no_sums(k, means.shape[1], {"full": k, "tied": 1}.get(covariance_type, 0))
    for part in model.expect(block.x):
        total += (w[part.rows] * part.log_density).sum()
        odds, totals = ((part.labels == np.arange(k)[:, None]) * 1.0, 1.0) if hard else (part.odds, part.totals)
        add_statistics(part.x, odds, w[part.rows] / totals, means, *sums)
    return Statistics(float(total), float(w.sum()), *sums)


def _gain(old: MixtureModel, new: MixtureModel) -> float:
    """What a step adds to the mean log-likelihood, at least: the divergence of `old` from `new`."""
    shifts, d = new.means - old.means, old.means.shape[1]
    if old.has_matrices:
        traces = ((new.spreads @ old.factors) * old.factors).sum(axis=(1, 2))
        squares = traces + ((shifts[:, None] @ old.factors) ** 2).sum(axis=(1, 2))
    else:
        squares = ((new.spreads + shifts**2) / old.spreads).sum(axis=1)
    return max(float(new.weights @ (new.log_peaks - old.log_peaks + (squares - d) / 2)), 0.0)
