"""k-medoids beside FasterPAM on a full matrix, and on a mixed table beside k-prototypes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from benchmarks.data import wide_mixture
from benchmarks.harness import Result, benchmark, measure_process, timed, versus
from clustering import KMedoids

K = 16
FIT_ALONE = """
from benchmarks.data import wide_mixture
from clustering import KMedoids
KMedoids({k}).fit(wide_mixture({n})[0])
"""


def mixed_table(n):
    """The wide mixture, and two categories that follow its blobs in four rows of five."""
    x, truth, _ = wide_mixture(n)
    frame, rng = pd.DataFrame(x, columns=list("abcdefgh")), np.random.default_rng(1)
    for name, levels in ("plan", 4), ("region", 7):
        codes = np.where(rng.random(n) < 0.8, truth % levels, rng.integers(0, levels, n))
        frame[name] = pd.Categorical.from_codes(codes, [f"{name} {i}" for i in range(levels)])
    return frame, truth


@benchmark
def euclidean(scale):
    n = scale(20_000, 300)
    x = wide_mixture(n)[0]

    def fasterpam():
        import kmedoids
        from sklearn.metrics import pairwise_distances

        return kmedoids.fasterpam(pairwise_distances(x), K, random_state=0).medoids

    KMedoids(K, summary_size=100).fit(x[:300])
    seconds, model = timed(lambda: KMedoids(K).fit(x))
    peers = scale.peers(kmedoids=fasterpam)
    costs = [cdist(x, x[medoids]).min(axis=1).sum() for _, medoids in peers.values()]
    excess = model.inertia_ / min(costs, default=model.inertia_) - 1
    quality = f"cost {model.inertia_:,.0f}" + (f", {excess:+.2%}" if peers else "")
    yield versus(f"k-medoids, {n:,} x 8, k={K}", seconds, peers, 5, quality, excess <= 0.005)

    if not scale.tiny:
        command = [sys.executable, "-c", FIT_ALONE.format(k=K, n=n)]
        _, peak = measure_process(command, cwd=Path(__file__).parent.parent, stdout=subprocess.DEVNULL)
        yield Result("The same: memory of the whole process", f"{peak / 1e9:.2f} GB", "", "0.5 GB", peak < 5e8)


@benchmark
def gower(scale):
    n, few = scale(5_000_000, 1_000), scale(20_000, 100)
    frame, truth = mixed_table(n)

    def prototypes():
        from kmodes.kprototypes import KPrototypes

        model = KPrototypes(scale(K, 2), n_init=1, random_state=0)
        return model.fit_predict(frame[:few].to_numpy(), categorical=[8, 9])

    KMedoids(K, metric="gower", summary_size=100).fit(frame[:300])
    seconds, labels = timed(lambda: KMedoids(K, metric="gower").fit_predict(frame), repeat=scale(3, 1))
    peers = scale.peers(kmodes=prototypes)
    work = f"Gower k-medoids, {n:,} mixed rows (the peer: {few:,})"
    yield versus(work, seconds, peers, 1, f"ARI {adjusted_rand_score(truth[:few], labels[:few]):.3f}")
