"""DBSCAN, OPTICS, HDBSCAN and grid clustering."""

import sys

import dask.array
import numpy as np
import sklearn.cluster
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import shapes, spirals, wide_mixture
from benchmarks.harness import Result, benchmark, measure_process, timed, versus
from clustering import DBSCAN, HDBSCAN, OPTICS, GridClustering
from clustering.blocks import Runtime

GB = 1e9
BLOCK_ROWS = 1_000_000


def exact_cases(scale):
    """(name, rows, eps, the speed-up wanted)"""
    n, m = scale(1_000_000, 3_000), scale(200_000, 1_000)
    yield f"shapes {n:,} x 2", shapes(n)[0], scale(0.03, 0.5), 2
    yield f"wide mixture {m:,} x 8", wide_mixture(m)[0].astype(np.float64), scale(2.0, 4.0), 5


def in_own_process(code):
    """(seconds, peak bytes)"""
    return measure_process([sys.executable, "-c", code])


def same_cores_and_noise(ours, theirs):
    cores = theirs.core_sample_indices_
    return (
        np.array_equal(ours.core_sample_indices_, cores)
        and np.array_equal(ours.labels_[cores], theirs.labels_[cores])
        and np.array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    )


def against_peers(scale, work, x, eps, times, metric="euclidean"):
    def cpp():
        import dbscan

        return dbscan.DBSCAN(x, eps=eps, min_samples=20)

    runs = {"sklearn": lambda: sklearn.cluster.DBSCAN(eps, min_samples=20, metric=metric, n_jobs=-1).fit(x)}
    if metric == "euclidean" and x.shape[1] <= 20:
        runs["dbscan"] = cpp
    estimator = DBSCAN(eps, min_samples=20, metric=metric)
    estimator.fit(x[:5000])
    seconds, ours = timed(lambda: estimator.fit(x))
    peers = scale.peers(**runs)
    same = not peers or same_cores_and_noise(ours, peers["sklearn"][1])
    quality = "" if not peers else "scikit-learn's cores and noise" if same else "NOT scikit-learn's answer"
    return versus(f"Exact DBSCAN, {work}", seconds, peers, times, quality, same)


@benchmark
def exact_spirals(scale):
    n = scale(1_000_000, 3_000)
    yield against_peers(scale, f"spirals {n:,} x 2", spirals(n)[0], scale(0.05, 0.5), 2)


@benchmark
def exact(scale):
    for name, x, eps, times in exact_cases(scale):
        yield against_peers(scale, name, x, eps, times)
    if not scale.tiny:  # starting a process takes longer than a tiny run may
        _, peak = in_own_process(
            "from benchmarks.data import shapes; from clustering import DBSCAN;"
            "DBSCAN(0.03, min_samples=20).fit(shapes(1_000_000)[0])"
        )
        yield Result(
            "Exact DBSCAN, shapes 1,000,000 x 2: the whole process",
            f"{peak / GB:.2f} GB",
            "",
            "0.5 GB",
            peak < GB / 2,
        )


@benchmark
def embeddings(scale):
    n, d = scale((50_000, 384), (300, 64))
    x = wide_mixture(n, d, 50)[0].astype(np.float64)
    yield against_peers(scale, f"cosine, wide mixture {n:,} x {d}", x, 0.06, 1, "cosine")


@benchmark
def sampled(scale):
    for name, x, eps, _ in exact_cases(scale):
        for min_samples in scale((10, 20, 100), (20,)):
            truth = DBSCAN(eps, min_samples=min_samples).fit_predict(x)
            estimator = DBSCAN(eps, min_samples=min_samples, method="sampled")
            seconds, labels = timed(lambda: estimator.fit_predict(x), repeat=1)  # noqa: B023 (called at once)
            ari, extra = adjusted_rand_score(truth, labels), 100 * ((labels < 0).mean() - (truth < 0).mean())
            kept = len(estimator.components_) / len(x)
            yield Result(
                f"Sampled against exact DBSCAN, {name}, min_samples {min_samples}",
                f"ARI {ari:.4f}, noise {extra:+.2f} points, {kept:.0%} of rows kept, {seconds:.2g} s",
                "",
                "ARI 0.99, noise within 1 point",
                ari >= 0.99 and abs(extra) <= 1,
            )


@benchmark
def automatic(scale):
    estimator = DBSCAN("auto", min_samples="auto", min_cluster_size="auto", summary_size=scale(None, 500))
    for d, n in scale(((4, 10_000_000), (16, 1_000_000)), ((4, 2_000),)):
        x, truth, _ = wide_mixture(n, d, 8)
        before, _ = timed(lambda: estimator.fit_predict(x[: n // 4]), repeat=1)  # noqa: B023 (called at once)
        seconds, labels = timed(lambda: estimator.fit_predict(x), repeat=1)  # noqa: B023
        ari = adjusted_rand_score(truth[:200_000], labels[:200_000])
        yield Result(
            f"Automatic DBSCAN, wide mixture {n:,} x {d}",
            f"{seconds:.3g} s, {seconds / before:.1f}x the time of a quarter of the rows; ARI {ari:.2f}",
            "",
            "linear time",
            seconds / before < 4.8,
        )


def shapes_block(block_id, rows):
    return shapes(rows, seed=block_id[0])[0]


def lazy_shapes(n):
    """Shapes that are generated anew by every pass, and never held."""
    rows = min(n // 4, BLOCK_ROWS)
    chunks = ((rows,) * (n // rows), (2,))
    return dask.array.map_blocks(shapes_block, rows=rows, chunks=chunks, meta=np.empty((0, 2)))


def fit_lazy_shapes(n, eps=0.03):
    """The density that makes a core row is the same for every n. Labels every row, and checks the clusters."""
    min_samples = max(round(20 * n / 1e6 * (eps / 0.03) ** 2), 5)
    with Runtime(cache_bytes=2**26).active():
        labels = DBSCAN(eps, min_samples=min_samples, method="sampled").fit(lazy_shapes(n)).labels_
        sizes = dask.array.bincount(labels + 1).compute()[1:]
    if (sizes > n / 10).sum() != 4 and n >= BLOCK_ROWS:
        raise RuntimeError(f"Expected four large clusters, but their sizes are {sizes}.")


@benchmark
def out_of_core(scale):
    small, large = scale((10_000_000, 50_000_000), (1_000, 5_000))
    if scale.tiny:
        runs = [(timed(lambda n=n: fit_lazy_shapes(n), repeat=1)[0], 0) for n in (small, large)]
    else:
        runs = [
            in_own_process(f"import benchmarks.density as b; b.fit_lazy_shapes({n})") for n in (small, large)
        ]
    (before, _), (seconds, peak) = runs
    yield Result(
        f"Sampled DBSCAN, shapes {large:,} x 2, generated by each pass",
        f"{seconds:.3g} s, {seconds / before:.1f}x the time of {small:,} rows; {peak / GB:.2f} GB",
        "",
        "2 GB; linear time",
        peak < 2 * GB and seconds / before < 1.2 * large / small,
    )


def on_shapes(work, estimator, n, limit=None):
    x, truth = shapes(n)
    seconds, labels = timed(lambda: estimator.fit_predict(x), repeat=1)
    ari = adjusted_rand_score(truth[:200_000], labels[:200_000])
    ours = f"{seconds:.3g} s; {labels.max() + 1} clusters, ARI {ari:.3f} to the shapes"
    return Result(
        f"{work}, shapes {n:,} x 2", ours, "", f"{limit} s" if limit else "", seconds < (limit or np.inf)
    )


@benchmark
def optics(scale):
    x = shapes(scale(20_000, 200))[0]
    OPTICS(20).fit(x[:200])
    seconds, ours = timed(lambda: OPTICS(20).fit(x))
    peers = scale.peers(sklearn=lambda: sklearn.cluster.OPTICS(min_samples=20).fit(x))
    same = True
    for _, theirs in peers.values():
        plot = {name: getattr(theirs, f"{name}_") for name in ("reachability", "core_distances", "ordering")}
        same = np.array_equal(ours.labels_, theirs.labels_) and all(
            np.array_equal(ours.labels_at(eps, x), sklearn.cluster.cluster_optics_dbscan(**plot, eps=eps))
            for eps in (0.1, 0.2, 0.4)
        )
    quality = "" if not peers else "the same xi labels and cuts" if same else "NOT the same cuts"
    yield versus(f"OPTICS, shapes {len(x):,} x 2", seconds, peers, 25, quality, same)
    estimator = OPTICS(20, cluster_method="auto", summary_size=scale(None, 500))
    yield on_shapes("OPTICS on data bubbles", estimator, scale(10_000_000, 5_000), 60)


@benchmark
def hdbscan(scale):
    x = shapes(scale(2_000_000, 1_000))[0]
    size = len(x) // 200

    def fast(rows):
        import fast_hdbscan

        # Its min_samples leaves out the row itself.
        return fast_hdbscan.HDBSCAN(min_cluster_size=size, min_samples=19).fit_predict(rows)

    HDBSCAN().fit(x[:500])
    seconds, labels = timed(lambda: HDBSCAN(size, min_samples=20).fit_predict(x))
    peers = {}
    if not scale.tiny:  # the peer takes most of a minute to compile, which the first call is for
        scale.peers(fast_hdbscan=lambda: fast(x[: 3 * size]))
        peers = scale.peers(fast_hdbscan=lambda: fast(x))
    ari = min((adjusted_rand_score(labels, theirs) for _, theirs in peers.values()), default=1)
    quality = f"ARI {ari:.4f} to it" if peers else ""
    yield versus(f"HDBSCAN, shapes {len(x):,} x 2", seconds, peers, 2, quality, ari >= 0.98)
    estimator = HDBSCAN("auto", summary_size=scale(None, 500))
    yield on_shapes("HDBSCAN on data bubbles", estimator, scale(10_000_000, 5_000))


@benchmark
def grid(scale):
    GridClustering().fit(shapes(500)[0])
    yield on_shapes("Grid clustering", GridClustering(), scale(10_000_000, 5_000))
