"""The parameters of a Gaussian mixture."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from clustering.spec import AlgorithmSpec, Cost

CovarianceType = Literal["full", "tied", "diag", "spherical"]

DEFAULT_SUMMARY = 20_000  # places a few dozen components closely enough for two or three passes to finish
ROWS_PER_COMPONENT = 200


class GaussianMixtureSpec(AlgorithmSpec):
    """A mixture of Gaussians, fitted by expectation-maximisation (EM).

    Starts are searched on a summary, and the best is refined on all rows, in one pass for each iteration.
    """

    count_field: ClassVar[str] = "n_components"

    n_components: int = Field(2, ge=1, le=2_000)
    """The number of Gaussians."""
    covariance_type: CovarianceType = "full"
    """A matrix for each component (full), one for all (tied), a variance for each component and column
    (diag), or one for each component (spherical)."""
    tol: float = Field(1e-3, ge=0)
    """Stop when a pass changes the mean log-likelihood by less than this."""
    reg_covar: float = Field(1e-6, ge=0)
    """Added to every variance, as a share of that column's variance in the data."""
    max_iter: int = Field(100, ge=1)
    """The most EM passes over all rows."""
    n_init: int = Field(3, ge=1, le=100)
    """Starts tried on the summary, of which the likeliest is kept."""
    weights_init: list[float] | None = None
    """The components' starting shares. Needs `means_init`."""
    means_init: list[list[float]] | None = None
    """The starting means. Given, there is no search: EM runs on all rows from here."""
    precisions_init: list[Any] | None = None
    """The starting inverse covariances, shaped as in scikit-learn. Needs `means_init`."""
    summary_size: int | None = Field(None, ge=1)
    """The rows that starts are searched on. By default 20,000, or 200 for each component."""

    @property
    def summary_rows(self) -> int:
        return self.summary_size or max(DEFAULT_SUMMARY, ROWS_PER_COMPONENT * self.n_components)

    def cost(self, n_rows: int, n_features: int) -> Cost:
        held = min(n_rows, self.summary_rows)
        return Cost(5, held, 8 * (4 * held * n_features + 16 * self.n_components * n_features**2))
