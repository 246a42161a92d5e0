"""k-means: search a coreset for the centres, then refine them by Lloyd's passes over all rows.

By default that is two passes for the coreset and, on data with clear clusters, two more.
"""

from clustering.blocks import Rows
from clustering.jit import Array
from clustering.kmeans.centres import CentreModel, embedded, globe_of
from clustering.kmeans.lloyd import lloyd
from clustering.kmeans.passes import passes_over
from clustering.kmeans.specs import KMeansSpec
from clustering.kmeans.starts import find_starts, sweep
from clustering.model import Algorithm, Fit

_SPARSE_GAIN = 1e-6  # most of a sparse row's SSE is its own rare columns, which no centre can lower


def fit(rows: Rows, spec: KMeansSpec, seed: int, previous: Array | None = None) -> Fit:
    if spec.is_sized:
        rows.require_dense("A bound on sizes")
    if spec.is_sized and spec.n_clusters > 1:
        from clustering.kmeans import sizes

        return sizes.fit(rows, spec, seed, previous)
    if spec.is_sized:
        spec.possible_ks([1], rows.total_weight, whole=False)
    globe, rows = globe_of(rows, spec), embedded(rows, spec)
    starts = find_starts(rows, spec, seed, previous)
    most = spec.passes_after_quick(rows.n_rows, starts.summary_rows) if starts.quick else spec.max_iter
    tol = _SPARSE_GAIN if rows.sparse and spec.tol == "auto" else spec.least_gain
    runs = (
        lloyd(passes_over(rows, None if starts.quick else start), start, most, tol, spec.spherical)
        for start in starts.centres
    )
    if len(starts.centres) == 1:
        best = next(runs)
    else:
        best = min(runs, key=lambda run: passes_over(rows).sums(run.centres).squares.sum())
    model, n_iter = CentreModel(best.centres, spec.spherical, globe), best.n_iter + starts.quick
    return Fit(
        model,
        starts.exact,
        starts.summary_rows,
        best.labels,
        attributes={"cluster_centers_": model.locations, "n_iter_": n_iter},
        details={"n_iter": n_iter, **starts.details},
    )


ALGORITHM = Algorithm(fit, fit, sweep)
