"""The parameters of a Gaussian mixture."""

import math
from typing import Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from clustering.spec import AlgorithmSpec, Cost

CovarianceType = Literal["full", "tied", "diag", "spherical"]

DEFAULT_SUMMARY = 20_000  # places a few dozen components closely enough for two or three passes to finish
ROWS_PER_COMPONENT = 200
_STARTS = 3  # one of each kind: k-means, and merging from plain and from z-scored columns
_SUMMARY_COPIES = 5  # the starts run side by side, each on a scaled copy
_MODEL_COPIES = 24  # models with their factors, and the partial sums that wait to be combined


class GaussianMixtureSpec(AlgorithmSpec):
    """A mixture of Gaussians, fitted by expectation-maximisation (EM).

    Starts are searched on a summary, and the best is refined on all rows, in one pass for each iteration.
    """

    count_field = "n_components"
    start_fields = ("means_init",)
    figures = ("bic", "aic", "log_likelihood")

    n_components: int = Field(2, ge=1, le=1_000)
    """The number of Gaussians."""
    covariance_type: CovarianceType = "full"
    """A matrix for each component (full), one for all (tied), a variance for each component and column
    (diag), or one for each component (spherical)."""
    tol: float = Field(1e-3, ge=0)
    """Stop when a pass over all rows changes the mean log-likelihood by less than this."""
    reg_covar: float | None = Field(None, ge=0)
    """Added to every variance, as a share of the column's squared spread. By default 1e-6, with more for
    discrete columns and for components of few rows. A number, or `precisions_init`, gives plain EM
    without those safeguards."""
    max_iter: int = Field(100, ge=1)
    """The most EM passes over all rows."""
    n_init: int = Field(_STARTS, ge=1, le=100)
    """Starts tried on the summary, of which the likeliest is kept."""
    weights_init: list[PositiveFloat] | None = None
    """The components' starting shares. Needs `means_init`."""
    means_init: list[list[float]] | None = None
    """The starting means. Given, there is no search: EM runs on all rows from here."""
    precisions_init: list[float] | list[list[float]] | list[list[list[float]]] | None = None
    """The starting inverse covariances, shaped as in scikit-learn. Needs `means_init`."""
    summary_size: int | None = Field(None, ge=1)
    """The rows that starts are searched on. By default 20,000, or 200 for each component."""

    @property
    def summary_rows(self) -> int:
        return self.summary_size or max(DEFAULT_SUMMARY, ROWS_PER_COMPONENT * self.n_components)

    def covariance_values(self, n_features: int) -> int:
        k, d = self.n_components, n_features
        return {"full": k * d * d, "tied": d * d}.get(self.covariance_type, k * d)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        held = min(n_rows, self.summary_rows)
        values = _SUMMARY_COPIES * held * n_features + _MODEL_COPIES * self.covariance_values(n_features)
        return Cost(2 if n_rows <= self.summary_rows else 4, held, 8 * values)

    @model_validator(mode="after")
    def _start_is_usable(self) -> Self:
        if self.summary_rows < self.n_components:
            raise ValueError(f"summary_size is {self.summary_size}, below the {self.n_components} components")
        if self.means_init is None and (self.weights_init is not None or self.precisions_init is not None):
            raise ValueError("weights_init and precisions_init need means_init, to say where they apply")
        if self.means_init is not None and self.n_init not in (1, _STARTS):
            raise ValueError(f"n_init is {self.n_init}, but means_init is the only start. Leave one out")
        if self.weights_init is not None and not math.isclose(sum(self.weights_init), 1, abs_tol=1e-6):
            raise ValueError(f"weights_init must add up to 1, not {sum(self.weights_init):g}")
        return self
