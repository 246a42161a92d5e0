"""Gaussian mixtures beside scikit-learn's."""

import warnings

import numpy as np
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning

from benchmarks.data import wide_mixture
from benchmarks.harness import benchmark, timed, versus
from clustering import GaussianMixture

K = 16


def compare(scale, work, x, options, peer_options, slack):
    """`slack` is how far the mean log-likelihood may fall short of the peer's."""

    def peer():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return mixture.GaussianMixture(K, random_state=0, **options, **peer_options).fit(x)

    GaussianMixture(K, summary_size=200, **options).fit(x[:400])
    seconds, model = timed(lambda: GaussianMixture(K, **options).fit(x), repeat=scale(3, 1))
    peers, score = scale.peers(sklearn=peer), model.score(x)
    theirs = [fitted.score(x.astype(np.float64)) for _, fitted in peers.values()]
    quality = f"log-likelihood {score:.5f}" + "".join(f" (peer {value:.5f})" for value in theirs)
    return versus(work, seconds, peers, 10, quality, all(score >= value - slack for value in theirs))


@benchmark
def em(scale):
    x = wide_mixture(scale(500_000, 1_000))[0]
    start = {
        "weights_init": np.full(K, 1 / K),
        "means_init": x[:K],
        "precisions_init": np.tile(np.eye(8), (K, 1, 1)),
    }
    options = {"max_iter": 20, "tol": 0, **start}
    work = f"20 EM passes, full covariance, {len(x):,} x 8, k={K}, same start"
    yield compare(scale, work, x, options, {"init_params": "random_from_data"}, 1e-4)


@benchmark
def defaults(scale):
    x = wide_mixture(scale(500_000, 1_000))[0]
    yield compare(scale, f"Gaussian mixture by default, {len(x):,} x 8, k={K}", x, {}, {}, 1e-3)
