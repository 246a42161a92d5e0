"""BIRCH, exact Ward, and every tree method at scale, on the wide mixture."""

from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import wide_mixture
from benchmarks.harness import Result, benchmark, timed, versus
from clustering import CURE, AgglomerativeClustering, Birch, DivisiveClustering

K = 16
LINKAGES = ("single", "complete", "average", "centroid", "ward", "genie")
METHODS = {f"{name} linkage": partial(AgglomerativeClustering, K, linkage=name) for name in LINKAGES} | {
    "CURE": partial(CURE, K),
    "DIANA": partial(DivisiveClustering, K),
}


@benchmark
def birch(scale):
    x, truth, _ = wide_mixture(scale(500_000, 3_000))

    def betula():
        import betula_cluster

        return betula_cluster.Betula(K, feature="spherical", method="ward").fit_predict(x)

    def sklearn():
        from sklearn.cluster import Birch

        return Birch(n_clusters=K, threshold=2.5).fit_predict(x)  # its default of 0.5 runs out of memory

    Birch(K).fit(x[:5_000])
    seconds, labels = timed(lambda: Birch(K).fit_predict(x))
    peers = scale.peers(betula_cluster=betula, sklearn=sklearn)
    ours, *theirs = (adjusted_rand_score(truth, found) for _, found in [(0, labels), *peers.values()])
    quality = f"ARI {ours:.3f}" + (f" against {max(theirs):.3f}" if theirs else "")
    met = round(ours, 3) >= round(max(theirs, default=0), 3)
    yield versus(f"BIRCH to {K} clusters, {len(x):,} x 8", seconds, peers, 2, quality, met)


@benchmark
def ward(scale):
    x = wide_mixture(scale(20_000, 300))[0].astype(np.float64)

    def fastcluster():
        import fastcluster

        return fastcluster.linkage_vector(x, "ward")

    def scipy():
        from scipy.cluster.hierarchy import linkage

        return linkage(x, "ward")

    AgglomerativeClustering(K).fit(x[:1_000])
    seconds, tree = timed(lambda: AgglomerativeClustering(K).fit(x).linkage_matrix_)
    peers = scale.peers(fastcluster=fastcluster) or scale.peers(scipy=scipy)
    same = all(np.allclose(tree, theirs, rtol=1e-9) for _, theirs in peers.values())
    quality = ("the same tree" if same else "another tree") if peers else ""
    yield versus(f"Exact Ward, {len(x):,} x 8", seconds, peers, 2, quality, same)


@benchmark
def large(scale):
    """Fitting and labelling all rows, with default settings."""
    x, truth, _ = wide_mixture(scale(10_000_000, 600))
    scored = slice(200_000)
    for name, method in METHODS.items():
        method(summary_size=400).fit(x[:600])
        seconds, labels = timed(partial(method(summary_size=scale(None, 100)).fit_predict, x), repeat=1)
        ours = f"{seconds:.3g} s; ARI {adjusted_rand_score(truth[scored], labels[scored]):.3f}"
        yield Result(f"{name}, {len(x):,} x 8", ours, "", "under 15 s", seconds < 15)


@benchmark
def summarised(scale):
    """A default-sized sample against the exact run, over several seeds: a tree can turn on a few rows."""
    n, size = scale((15_000, 5_000), (200, 100))
    sets = [wide_mixture(n, seed=seed)[:2] for seed in range(scale(5, 1))]
    for name, method in METHODS.items():
        exact, sampled = (
            np.array(
                [adjusted_rand_score(truth, method(summary_size=rows).fit_predict(x)) for x, truth in sets]
            )
            for rows in (n, size)
        )
        yield Result(
            f"{name}, {size:,} of {n:,} rows, mean of {len(sets)} data sets",
            f"ARI {sampled.mean():.3f}; worst change {(sampled - exact).min():+.3f}",
            f"exact run {exact.mean():.3f}",
            "at most 0.02 lower",
            sampled.mean() >= exact.mean() - 0.02,
        )
