"""Fewer components from more, by merging those that one Gaussian would describe as well.

EM can't move a component from a cluster that has two to a pair of clusters that share one. Starting with too
many and merging leaves no such pair. The loss of a merge is Runnalls's bound (2007), less the entropy of
choosing between the two components, plus the part of that entropy which remains once a row is known. So the
halves of one Gaussian merge at no loss, whereas the bound alone would sooner absorb a small, distinct cluster.
"""

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.jit import Array
from clustering.mixture.model import MixtureModel
from clustering.summaries.rounding import coarse

_PARTNERS = 2  # a component is tried with this many others: those likeliest at its mean
_NO_SHARE = 1e-300  # stands for 0 under a logarithm
_ROUNDING = 1e-11  # of a merged variance: keeps the matrix of two far, narrow components positive definite


def merged(rows: Rows, model: MixtureModel, count: int) -> MixtureModel:
    """After the `count` merges of least loss, or fewer, since a component takes part in one at most.

    The covariance type is any but tied.
    """
    pairs = _neighbours(model)
    joined = _joined(model, pairs)
    doubt, weight = rows.reduce(_doubt, add, model, pairs)
    # A component's mean log-likelihood on its own rows is its log peak less d / 2, which cancels here.
    apart = (model.weights * model.log_peaks)[pairs].sum(axis=1)
    loss = apart + doubt / weight - joined.weights * joined.log_peaks
    chosen, alone = [], np.ones(model.n_clusters, bool)
    for pair in np.argsort(coarse(loss, 1.0), kind="stable")[:count]:
        if alone[pairs[pair]].all():
            chosen.append(pair)
            alone[pairs[pair]] = False
    return MixtureModel(
        model.covariance_type,
        np.concatenate([model.weights[alone], joined.weights[chosen]]),
        np.concatenate([model.means[alone], joined.means[chosen]]),
        np.concatenate([model.covariances[alone], joined.covariances[chosen]]),
    )


def _neighbours(model: MixtureModel) -> Array:
    """(pairs, 2) components."""
    k = model.n_clusters
    joint = model.log_joint(model.means)[:, :k]
    np.fill_diagonal(joint, -np.inf)
    partners = np.argsort(-coarse(joint), axis=0, kind="stable")[: min(_PARTNERS, k - 1)]
    codes = np.unique(np.minimum(partners, np.arange(k)) * k + np.maximum(partners, np.arange(k)))
    return np.column_stack(np.divmod(codes, k))


def _joined(model: MixtureModel, pairs: Array) -> MixtureModel:
    """For each pair, the one Gaussian with its weight, mean and covariance."""
    a, b = pairs.T
    weights, offsets = model.weights[a] + model.weights[b], model.means[b] - model.means[a]
    if model.has_matrices:
        between = offsets[:, :, None] * offsets[:, None, :] * (1 + _ROUNDING * np.eye(offsets.shape[1]))
    else:
        between = offsets**2 if model.covariance_type == "diag" else (offsets**2).mean(axis=1)
    of_a, of_b = model.weights[a] / weights, model.weights[b] / weights
    covariances = (of_a * model.covariances[a].T + of_b * model.covariances[b].T + of_a * of_b * between.T).T
    means = model.means[a] + of_b[:, None] * offsets
    return MixtureModel(model.covariance_type, weights, means, covariances)


def _doubt(block: Block, model: MixtureModel, pairs: Array) -> tuple[Array, float]:
    """For each pair, the weighted entropy of its rows' choice between the two; and the block's weight."""
    doubt, w = np.zeros(len(pairs)), block.weights
    for part in model.expect(block.x):
        odds, scales = part.odds[:, : len(part.x)], w[part.rows] / part.totals
        own = _times_log(odds) @ scales
        doubt += _times_log(odds[pairs[:, 0]] + odds[pairs[:, 1]]) @ scales - own[pairs].sum(axis=1)
    return doubt, float(w.sum())


def _times_log(odds: Array) -> Array:
    return odds * np.log(odds + _NO_SHARE)
