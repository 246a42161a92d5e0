"""A few far rows that a mixture has swallowed, and what it takes to weigh their claim to a component.

k-means gains more by halving a large cluster than by serving a handful of rows, so no start need hold them.
And on a sample, halving one Gaussian gains by chance about as much as they would. That gain is charged for
as in Takeuchi's information criterion (1976): for each parameter, the weight that one sampled row stands for.
"""

import numpy as np

from clustering.jit import Array
from clustering.mixture.model import MixtureModel
from clustering.summaries.sample import Summary

_SURPRISE = 25.0  # a Gaussian's own rows stray this far with a chance under exp(-this)
_CHANCE_GAIN = 1.0  # nats for each parameter and sampled row's weight


def strays(summary: Summary, model: MixtureModel) -> Array:
    """Whether each row is among those, around the least likely one, that no component could have drawn."""
    d, parts = summary.x.shape[1], list(model.expect(summary.x))
    labels = np.concatenate([part.labels for part in parts])
    squares = 2 * (model.log_peaks[labels] - np.concatenate([part.peaks for part in parts]))
    far = squares > d + 2 * np.sqrt(d * _SURPRISE) + 2 * _SURPRISE  # Laurent and Massart's bound (2000)
    if far.any():
        worst = squares.argmax()
        factor, gaps = model.factors[labels[worst] % len(model.factors)], summary.x[far] - summary.x[worst]
        far[far] = ((gaps @ factor if model.has_matrices else gaps * factor) ** 2).sum(axis=1) < squares[far]
    return far


def chance_gains(summary: Summary, model: MixtureModel) -> Array:
    """What each component adds to the mean log-likelihood of a sample, beyond what it adds on all rows."""
    labels, shares, k = model.label(summary.x), summary.w / summary.w.sum(), model.n_clusters
    typical = np.bincount(labels, shares * shares / np.bincount(labels, shares)[labels], k)
    own = model.means.shape[1] + 1 if model.covariance_type == "tied" else model.n_parameters / k
    return _CHANCE_GAIN * own * typical
