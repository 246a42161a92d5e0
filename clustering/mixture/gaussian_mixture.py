"""A Gaussian mixture at any size: search a coreset for the best start, then finish by EM on all rows.

By default that is two passes for the coreset and, on data with clear clusters, two more.
"""

from collections.abc import Sequence

from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.mixture.em import EM, log_likelihood
from clustering.mixture.floor import find_floors
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.mixture.starts import Search, given_start
from clustering.model import Algorithm, Fit, Model
from clustering.summaries.coreset import summarise
from clustering.summaries.poisson import sample

MOST_COVARIANCES = 2**25  # values in all components' matrices: 268 MB, and each block sums as many
_FEWEST_SAMPLED = 1_000  # rows from which the floor of a given start is found


def fit(rows: Rows, spec: GaussianMixtureSpec, seed: int, previous: Array | None = None) -> Fit:
    _check_size(spec, rows.n_features)
    kind = spec.covariance_type
    if spec.means_init is None:
        summary = summarise(rows, Metric(), spec.summary_rows, seed, spec.n_components)
    else:
        summary = sample(rows, max(spec.summary_rows, _FEWEST_SAMPLED), seed)
    floor, search_floor = find_floors(summary, spec, rows.n_rows)
    em = EM(rows, kind, floor)
    if spec.means_init is None:
        search = Search(summary, kind, search_floor, seed)
        start = search.best(spec.n_components, spec.n_init, previous)
        run = em.finish(start, spec.tol, spec.max_iter)
        total, weight = run.score * rows.total_weight, rows.total_weight
    else:
        run = em.run(given_start(spec, EM(Rows.of(summary.x, summary.w), kind, floor)), spec.tol, spec.max_iter)
        total, weight = log_likelihood(rows, run.model)

    model, exact = run.model, summary.exact or spec.means_init is not None
    factors = model.factors[:, 0] if kind == "spherical" else model.factors.reshape(model.covariances.shape)
    attributes = {
        "weights_": model.weights,
        "means_": model.means,
        "covariances_": model.covariances,
        "precisions_cholesky_": factors,
        "precisions_": factors @ factors.mT if model.has_matrices else factors**2,
        "converged_": run.converged,
        "n_iter_": run.n_iter,
        "lower_bound_": run.score,
    }
    details = {"log_likelihood": total, **model.criteria(total, weight)}
    details |= {"n_iter": run.n_iter, "converged": run.converged}
    return Fit(model, exact, len(summary.x), attributes=attributes, details=details)


def sweep(rows: Rows, spec: GaussianMixtureSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    if spec.means_init is not None:
        raise InputError("means_init fixes the number of components. Give that number, or leave it out.")
    largest = spec.with_k(ks[-1])
    _check_size(largest, rows.n_features)
    summary = summarise(rows, Metric(), largest.summary_rows, seed, ks[-1])
    _, floor = find_floors(summary, largest, rows.n_rows)
    if floor.rows is not None:  # the rows may be a sample already, which holds less than its weights claim
        floor = floor._replace(rows=len(summary.x))
    return [*Search(summary, spec.covariance_type, floor, seed).sweep(ks)]


def _check_size(spec: GaussianMixtureSpec, n_features: int) -> None:
    values = spec.covariance_values(n_features)
    if values > MOST_COVARIANCES:
        raise InputError(
            f"{spec.n_components} components of {n_features:,} columns with covariance_type "
            f"{spec.covariance_type} have {values:,} covariances, above the limit of {MOST_COVARIANCES:,}. "
            "Use covariance_type diag, or extract fewer features."
        )


ALGORITHM = Algorithm(fit, refit=fit, sweep=sweep)
