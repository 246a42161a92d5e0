"""Scores and the choice of k, beside scikit-learn."""

from sklearn import cluster, metrics

from benchmarks.data import mixture
from benchmarks.harness import benchmark, timed, versus
from clustering import KMeans, evaluation


def compare(scale, work, ours, theirs, times, tolerance):
    """Both return a list of scores, which must agree."""
    ours()
    seconds, values = timed(ours)
    peers = scale.peers(sklearn=theirs)
    if not peers:
        return versus(work, seconds, peers, times)
    error = max(abs(a / b - 1) for a, b in zip(values, peers["sklearn"][1], strict=True))
    return versus(work, seconds, peers, times, f"equal to {error:.0e}", error <= tolerance)


@benchmark
def silhouette(scale):
    n = scale(50_000, 500)
    x, labels, _ = mixture(n, 16, 32)
    ours, theirs = (lambda peer=peer: [peer.silhouette_score(x, labels)] for peer in (evaluation, metrics))
    yield compare(scale, f"Exact silhouette, {n:,} x 16", ours, theirs, 8, 1e-5)


@benchmark
def mean_scores(scale):
    n = scale(4_000_000, 2_000)
    x, labels, _ = mixture(n, 16, 64)
    ours, theirs = (
        lambda peer=peer: [peer.davies_bouldin_score(x, labels), peer.calinski_harabasz_score(x, labels)]
        for peer in (evaluation, metrics)
    )
    # scikit-learn sums float32 rows in float32, which is where the two differ.
    yield compare(scale, f"Davies-Bouldin and Calinski-Harabasz, {n:,} x 16, k=64", ours, theirs, 10, 1e-3)


@benchmark
def choose_k(scale):
    n, ks, true_k = scale((4_000_000, range(2, 31), 12), (600, range(2, 6), 3))
    x, _, _ = mixture(n, 16, true_k)

    def loop():
        """The usual recipe: a fit for each k, scored on a sample as large as covey's summary."""
        fits = {k: cluster.KMeans(k, random_state=0).fit_predict(x) for k in ks}
        return max(ks, key=lambda k: metrics.silhouette_score(x, fits[k], sample_size=4_000, random_state=0))

    evaluation.choose_n_clusters(KMeans(), x[:5_000], ks[:2])
    seconds, choice = timed(lambda: evaluation.choose_n_clusters(KMeans(), x, ks))
    peers = scale.peers(sklearn=loop)
    quality = f"k={choice.best} of {true_k} blobs" + "".join(
        f", {name} k={k}" for name, (_, k) in peers.items()
    )
    as_near = all(abs(choice.best - true_k) <= abs(k - true_k) for _, k in peers.values())
    yield versus(f"k from {ks[0]} to {ks[-1]}, {n:,} x 16", seconds, peers, 50, quality, as_near)
