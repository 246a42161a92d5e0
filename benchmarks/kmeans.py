"""The k-means family. Every SSE is recomputed from the centres, with each row at its nearest."""

import dask
import numpy as np
from scipy.spatial.distance import cdist
from sklearn import cluster as sklearn_cluster
from sklearn.metrics import pairwise_distances_argmin

import clustering
from benchmarks.data import mixture
from benchmarks.harness import Result, benchmark, timed, versus
from clustering.blocks import Rows
from clustering.registry import ALGORITHMS

PASSES = 20
LAYOUTS = ("overlapping", "grid", "curve", "unequal")


def sse(x, centres):
    centres = np.asarray(centres, np.float64)
    parts = (part.astype(np.float64) for part in np.array_split(x, len(x) // 100_000 + 1))
    return sum(((part - centres[pairwise_distances_argmin(part, centres)]) ** 2).sum() for part in parts)


def blobs(layout, k, rows_each, seed):
    """k blobs of sd 1 in 2-D, and their means. In the unequal layout, one in five has 20 times the rows."""
    rng = np.random.default_rng(seed)
    if layout == "grid":
        means = 4.5 * np.column_stack(np.divmod(np.arange(k), int(np.ceil(np.sqrt(k)))))
    elif layout == "curve":
        means = np.column_stack([6.0 * np.arange(k), 12 * np.sin(np.arange(k) / 4)])
    else:
        apart, means = 3.5 if layout == "overlapping" else 12.0, np.zeros((1, 2))
        while len(means) < k:
            mean = rng.uniform(0, 1.4 * apart * np.sqrt(k), (1, 2))
            if cdist(mean, means).min() > apart:
                means = np.concatenate([means, mean])
    sizes = np.full(k, rows_each)
    if layout == "unequal":
        sizes = np.where(np.arange(k) % 5, rows_each // 4, 5 * rows_each)
    x = np.repeat(means, sizes, axis=0)
    return x + rng.normal(size=x.shape), means


def one_centre_each(centres, means):
    """Whether the centroid index (Fränti, Rezaei and Zhao, 2014) is zero."""
    distances = cdist(centres, means)
    return all(len(set(distances.argmin(axis))) == len(means) for axis in (0, 1))


def _lloyd_peers(x, start):
    options = {"n_clusters": len(start), "init": start, "max_iter": PASSES, "tol": 0}

    def faiss():
        import faiss

        model = faiss.Kmeans(x.shape[1], len(start), niter=PASSES, max_points_per_centroid=len(x))
        model.train(x, init_centroids=start)
        return model.centroids

    def sklearnex():
        from sklearnex.cluster import KMeans

        return KMeans(n_init=1, **options).fit(x).cluster_centers_

    def dask_ml():
        from dask_ml.cluster import KMeans

        return KMeans(**options).fit(x).cluster_centers_

    def sklearn():
        return sklearn_cluster.KMeans(n_init=1, **options).fit(x).cluster_centers_

    return {peer.__name__: peer for peer in (sklearn, faiss, sklearnex, dask_ml)}


def _lloyd(scale, n, d, k, times, peers):
    n, k = scale(n, 2_000), scale(k, min(k, 64))
    x, _, _ = mixture(n, d, k)
    start = x[np.random.default_rng(0).choice(n, k, replace=False)]
    model = clustering.KMeans(k, init=start, max_iter=PASSES, tol=0)
    model.fit(x[:2_000])
    seconds, _ = timed(lambda: model.fit(x))
    runs = _lloyd_peers(x, start)
    results = scale.peers(**{name: runs[name] for name in scale(peers, peers[:1])})
    quality, met = "", True
    if "sklearn" in results:
        # scikit-learn ranks and sums in float32, so its path parts from the exact one at borderline rows.
        theirs = results["sklearn"][1]
        excess = sse(x, model.cluster_centers_) / sse(x, theirs) - 1
        gap = np.median(np.linalg.norm(model.cluster_centers_ - theirs, axis=1))
        quality, met = f"SSE {excess:+.4%} of sklearn's, median centre {gap:.0e} away", abs(excess) < 1e-3
    yield versus(f"{PASSES} Lloyd passes, {n:,} x {d}, k={k}", seconds, results, times, quality, met)


@benchmark
def lloyd_medium(scale):
    yield from _lloyd(scale, 4_000_000, 16, 64, 3, ["sklearn", "faiss", "sklearnex", "dask_ml"])


@benchmark
def lloyd_narrow(scale):
    yield from _lloyd(scale, 8_000_000, 2, 32, 3, ["sklearn"])


@benchmark
def lloyd_wide(scale):
    yield from _lloyd(scale, 500_000, 128, 1024, 2, ["sklearn", "faiss"])


@benchmark
def lloyd_odd_shapes(scale):
    for n, d, k, times in scale(
        ((3_000_000, 21, 50, 3), (6_000_000, 3, 25, 3), (200_000, 96, 700, 2)), ((0, 3, 5, 3),)
    ):
        yield from _lloyd(scale, n, d, k, times, ["sklearn"])


def _default_fit(scale, name, times, most_excess=None):
    n, k = scale((4_000_000, 64), (2_000, 8))
    x, _, means = mixture(n, 16, k)
    model = getattr(clustering, name)(k)
    model.fit(x[:50_000])
    seconds, _ = timed(lambda: model.fit(x))
    peers = scale.peers(sklearn=lambda: getattr(sklearn_cluster, name)(k, random_state=0).fit(x))
    ideal = sse(x, means)
    ours = sse(x, model.cluster_centers_) / ideal - 1
    theirs = [sse(x, peer.cluster_centers_) / ideal - 1 for _, peer in peers.values()]
    quality = f"SSE {ours:+.2%} of the true means'" + "".join(f" (sklearn {value:+.2%})" for value in theirs)
    met = ours <= (min(theirs, default=np.inf) if most_excess is None else most_excess)
    yield versus(f"{name}, default fit with labels, {n:,} x 16, k={k}", seconds, peers, times, quality, met)


@benchmark
def default(scale):
    yield from _default_fit(scale, "KMeans", 20, most_excess=0.01)


@benchmark
def minibatch(scale):
    yield from _default_fit(scale, "MiniBatchKMeans", 20)


@benchmark
def bisecting(scale):
    yield from _default_fit(scale, "BisectingKMeans", 3)


@benchmark
def every_blob(scale):
    fits = {"covey": clustering.KMeans}
    if scale.with_peers:
        fits["sklearn"] = sklearn_cluster.KMeans
        fits["sklearn with 10 restarts"] = lambda k, **options: sklearn_cluster.KMeans(k, n_init=10, **options)
    cases = [
        (layout, k, seed)
        for layout in LAYOUTS
        for k in scale((15, 30, 50, 100), (15,))
        for seed in range(scale(5, 1))
    ]
    found = dict.fromkeys(fits, 0)
    for layout, k, seed in cases:
        x, means = blobs(layout, k, scale(300, 40), seed)
        for name, make in fits.items():
            found[name] += one_centre_each(make(k, random_state=seed).fit(x).cluster_centers_, means)
    ours = found.pop("covey")
    peers = ", ".join(f"{name} {count}" for name, count in found.items())
    work = "Runs that put one centre on each of 15 to 100 blobs in 2-D"
    yield Result(work, f"{ours} of {len(cases)}", peers, "every run", ours == len(cases))


@benchmark
def threads(scale):
    n, k = scale((10_000_000, 32), (2_000, 4))
    x, _, _ = mixture(n, 16, k)
    model, seconds = clustering.KMeans(k).fit(x[:50_000]), {}
    for count in (1, 2):
        with dask.config.set(num_workers=count):
            seconds[count], _ = timed(lambda: model.fit(x), repeat=5)
    ratio = seconds[1] / seconds[2]
    ours = f"{seconds[1]:.3g} s to {seconds[2]:.3g} s, {ratio:.2f}x"
    yield Result(f"KMeans, one thread to two, {n:,} x 16, k={k}", ours, "", "1.8x", ratio >= 1.8)


@benchmark
def sweep(scale):
    n, ks = scale((5_000, range(2, 51)), (300, range(2, 6)))
    rows, entry = Rows.of(mixture(n, 16, 30)[0]), ALGORITHMS["kmeans"]
    entry.algorithm.sweep(rows, entry.spec(), 0, ks[:2])
    seconds, _ = timed(lambda: entry.algorithm.sweep(rows, entry.spec(), 0, ks))
    yield Result(
        f"KMeans for each k from 2 to {ks[-1]}, {n:,} x 16", f"{seconds:.3g} s", "", "1 s", seconds < 1
    )
