"""The Gaussian mixture estimator."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from clustering.blocks import Block, generator
from clustering.blocks.arrays import answer
from clustering.estimator import Clusterer
from clustering.jit import Array
from clustering.mixture.em import log_likelihood
from clustering.mixture.model import MixtureModel
from clustering.model import Fit


class GaussianMixture(Clusterer, algorithm="gaussian_mixture"):
    """A mixture of Gaussians, fitted by expectation-maximisation (EM).

    After `fit`, `weights_`, `means_`, `covariances_`, `precisions_`, `precisions_cholesky_`, `converged_`,
    `n_iter_` and `lower_bound_` are as in scikit-learn.
    """

    model_: MixtureModel
    tol: float

    def predict_proba(self, X: Any) -> Any:
        """Each row's probability of belonging to each component."""
        rows = self._rows(X)
        return answer(rows.blocks.map(_probabilities, self.model_), rows, X, np.float64, self.n_clusters_)

    def score_samples(self, X: Any) -> Any:
        """Each row's log density."""
        rows = self._rows(X)
        return answer(rows.blocks.map(_log_density, self.model_), rows, X, np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density."""
        total, weight = log_likelihood(self._rows(X, sample_weight), self.model_)
        return total / weight

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["bic"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["aic"]

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Random rows from the mixture, in order of component, and their components."""
        check_is_fitted(self, "model_")
        model, random = self.model_, generator(self._seed(), "mixture sample")
        labels = np.repeat(np.arange(model.n_clusters), random.multinomial(n_samples, model.weights))
        x = random.standard_normal((n_samples, model.means.shape[1]))
        roots = np.linalg.inv(model.factors) if model.has_matrices else 1 / model.factors
        for j in range(model.n_clusters):
            own, root = labels == j, roots[j % len(roots)]
            x[own] = x[own] @ root if model.has_matrices else x[own] * root
        return x + model.means[labels], labels

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        rows = self._rows(X, sample_weight)
        return self.model_.criteria(*log_likelihood(rows, self.model_))

    def _adopt(self, fit: Fit) -> None:
        super()._adopt(fit)
        if self.tol > 0 and not fit.details["converged"]:
            message = f"EM did not converge in {fit.details['n_iter']} passes. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _probabilities(block: Block, model: MixtureModel) -> Array:
    return model.probabilities(block.x)


def _log_density(block: Block, model: MixtureModel) -> Array:
    return model.log_density(block.x)
