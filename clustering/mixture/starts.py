"""Where EM on all rows begins: the likeliest of several mixtures fitted to a summary, or the one given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.kernels.jit import Array
from clustering.mixture.em import EM, Run
from clustering.mixture.floor import Floor
from clustering.mixture.merging import merged
from clustering.mixture.model import MATRIX_TYPES, MixtureModel
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.partition.breathing import search
from clustering.partition.solution import Problem
from clustering.summaries.sample import Summary

WIDE = 64  # beyond this many columns, components are merged with diagonal covariances: d times cheaper

# (tolerance for each column, most iterations). The log-likelihood is a sum over the columns.
_BETWEEN_MERGES = 3e-4, 6
_TO_COMPARE = 1e-4, 30
_TO_SETTLE = 1e-5, 100
_CLEARLY_LIKELIER = 0.02  # nats for each row that a cold start must gain to displace a warm one
_FEWEST_SPARES = 4  # components beyond k, or k of them if that is more, from which merging starts
_BLOCKS, _FEWEST_BLOCK_ROWS = 4, 4_096  # a summary's passes are short, so more tasks would not pay


class Search:
    """Mixtures fitted to a summary."""

    def __init__(self, summary: Summary, covariance_type: str, floor: Floor, seed: int) -> None:
        self.summary, self.seed, self.width = summary, seed, summary.x.shape[1]
        rows = Rows.of(summary.x, summary.w, max(-(-len(summary.x) // _BLOCKS), _FEWEST_BLOCK_ROWS))
        self.em = self.merging = EM(rows, covariance_type, floor)
        if covariance_type in MATRIX_TYPES:
            self.merging = replace(self.em, covariance_type="full" if self.width <= WIDE else "diag")

    def best(self, k: int, n_init: int, previous: Array | None) -> MixtureModel:
        """A start from `previous` centres is kept unless another is clearly likelier."""
        runs = parallel_map(lambda turn: self._run(self.em, self._start(k, turn), _TO_COMPARE), range(n_init))
        best = max(runs, key=lambda run: run.score)
        if previous is not None:
            warm = self._run(self.em, self.em.from_centres(np.array(previous, np.float64)), _TO_COMPARE)
            best = warm if warm.score + _CLEARLY_LIKELIER >= best.score else best
        return self._run(self.em, best.model, _TO_SETTLE).model

    def sweep(self, ks: Sequence[int]) -> list[MixtureModel]:
        """A mixture for each of the ascending ks, each merged from the next. Wide full ones stay diagonal."""
        model, models = self._too_many(ks[-1], 0), []
        for k in reversed(ks):
            model = self._reduced(model, k)
            tied = self.em.covariance_type == "tied"
            models.append(self._run(self.em, model, _BETWEEN_MERGES).model if tied else model)
        return models[::-1]

    def _start(self, k: int, turn: int) -> MixtureModel:
        if turn == 0:
            problem = Problem.of(self.summary, False)
            return self.em.from_centres(search(problem, k, generator(self.seed, "mixture start")).centres)
        return self._reduced(self._too_many(k, turn), k)

    def _too_many(self, k: int, turn: int) -> MixtureModel:
        """From k-means. On every other turn it sees z-scores, in case large units hide the clusters."""
        x, w, scales = self.summary.x, self.summary.w, np.ones(self.width)
        if turn and turn % 2 == 0:
            variances = np.average((x - np.average(x, axis=0, weights=w)) ** 2, axis=0, weights=w)
            scales = np.sqrt(variances + self.em.floor.variances)
        problem = Problem.of(self.summary._replace(x=x / scales.astype(x.dtype)), False)
        seeds = problem.seeded(k + max(k, _FEWEST_SPARES), generator(self.seed, "mixture start", turn))
        model = self.merging.from_centres(problem.settled(seeds).centres * scales, scales**2)
        return self._run(self.merging, model, _BETWEEN_MERGES).model

    def _reduced(self, model: MixtureModel, k: int) -> MixtureModel:
        while model.n_clusters > k:
            model = merged(self.merging.rows, model, model.n_clusters - k)
            model = self._run(self.merging, model, _BETWEEN_MERGES).model
        return model

    def _run(self, em: EM, model: MixtureModel, effort: tuple[float, int]) -> Run:
        return em.run(model, effort[0] * self.width, effort[1])


def given_start(spec: GaussianMixtureSpec, on_summary: EM) -> MixtureModel:
    """The spec's start. Weights and covariances that it leaves out come from the rows nearest to each mean."""
    k, d, kind = spec.n_components, on_summary.rows.n_features, spec.covariance_type
    means = _shaped("means_init", spec.means_init, (k, d))
    model = replace(on_summary.from_centres(means), means=means)
    if spec.weights_init is not None:
        model = replace(model, weights=_shaped("weights_init", spec.weights_init, (k,)))
    if spec.precisions_init is None:
        return model
    precisions = _shaped("precisions_init", spec.precisions_init, model.covariances.shape)
    if model.has_matrices:
        valid = np.allclose(precisions, precisions.mT) and (np.linalg.eigvalsh(precisions) > 0).all()
    else:
        valid = (precisions > 0).all()
    if not valid:
        needed = "symmetric and positive definite" if model.has_matrices else "above 0"
        raise InputError(f"precisions_init must be {needed} for the {kind} covariance type.")
    return replace(model, covariances=np.linalg.inv(precisions) if model.has_matrices else 1 / precisions)


def _shaped(name: str, values: object, shape: tuple[int, ...]) -> Array:
    try:
        array = np.array(values, np.float64)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length. Give an array of shape {shape}.") from None
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but these components and columns need {shape}.")
    return array
