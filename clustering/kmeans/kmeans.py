"""k-means: search a coreset for the centres, then refine them by Lloyd's passes over all rows.

By default that is two passes for the coreset and, on data with clear clusters, two more.
"""

from clustering.blocks import Rows
from clustering.jit import Array
from clustering.kmeans.centres import CentreModel, embedded
from clustering.kmeans.lloyd import lloyd
from clustering.kmeans.passes import passes_over
from clustering.kmeans.specs import KMeansSpec
from clustering.kmeans.starts import find_starts, sweep
from clustering.model import Algorithm, Fit


def fit(rows: Rows, spec: KMeansSpec, seed: int, previous: Array | None = None) -> Fit:
    rows = embedded(rows, spec.spherical)
    starts = find_starts(rows, spec, seed, previous)
    runs = (
        lloyd(passes_over(rows, start), start, spec.max_iter, spec.least_gain, spec.spherical)
        for start in starts.centres
    )
    if len(starts.centres) == 1:
        best = next(runs)
    else:
        best = min(runs, key=lambda run: passes_over(rows).sums(run.centres).squares.sum())
    return Fit(
        CentreModel(best.centres, spec.spherical),
        starts.exact,
        starts.summary_rows,
        best.labels,
        attributes={"cluster_centers_": best.centres, "n_iter_": best.n_iter},
        details={"n_iter": best.n_iter, **starts.details},
    )


ALGORITHM = Algorithm(fit, fit, sweep)
