"""The shapes that CURE is for, with its default settings."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from clustering import CURE, AgglomerativeClustering


def ellipse(rng, n, centre, axes):
    angle, radius = rng.uniform(0, 2 * np.pi, n), np.sqrt(rng.uniform(size=(n, 1)))
    return radius * np.column_stack([np.cos(angle), np.sin(angle)]) * axes + centre


def long_and_thin(rng):
    return [np.column_stack([rng.uniform(0, 15, 500), rng.normal(2 * i, 0.12, 500)]) for i in range(3)]


def unequal(rng):
    """As in the paper: a large disc, two small ones, and two ellipses."""
    discs = [(1_100, (0, 0), 3), (120, (5, 1), 0.7), (120, (5, -1), 0.7)]
    return [ellipse(rng, *shape) for shape in [*discs, (300, (-2, 5.2), (2, 0.8)), (300, (3.5, 5.2), (2, 0.8))]]


def labelled(parts):
    return np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


@pytest.mark.parametrize("shapes", [long_and_thin, unequal])
@pytest.mark.parametrize("seed", [10, 11])
def test_shapes_in_noise_that_ward_and_single_linkage_get_wrong(shapes, seed):
    rng = np.random.default_rng(seed)
    x, truth = labelled(shapes(rng))
    x, k = np.vstack([x, rng.uniform(x.min(axis=0) - 1, x.max(axis=0) + 1, (len(x) // 40, 2))]), truth[-1] + 1
    assert ari(truth, CURE(k).fit_predict(x)[: len(truth)]) > 0.99
    for linkage in ("ward", "single"):
        assert ari(truth, AgglomerativeClustering(k, linkage=linkage).fit_predict(x)[: len(truth)]) < 0.9


def test_a_small_sparse_cluster_is_no_outlier():
    rng = np.random.default_rng(10)
    x, truth = labelled([rng.normal(at, 1, (n, 2)) for at, n in [(0, 700), ((10, 0), 700), ((5, 20), 14)]])
    assert ari(truth, CURE(3).fit_predict(x)) == 1


@pytest.mark.parametrize("share", [0, 0.05, 0.4])
def test_outliers_leave_the_tree_within_their_share_and_are_still_labelled(share):
    x = np.append(np.random.default_rng(0).normal(size=(399, 2)), [[50, 50]], axis=0)
    model = CURE(2, outlier_share=share).fit(x)
    assert model.n_leaves_ >= (1 - share) * len(x)
    assert (399 in model.leaf_indices_) == (share == 0)
    assert set(model.labels_) == {0, 1}
