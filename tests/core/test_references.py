"""Whichever search answers, it finds what the table of all distances shows."""

import pickle

import numpy as np
import pytest

from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS
from clustering.neighbours.references import References


@pytest.mark.parametrize("name", METRICS)
def test_every_search_agrees_with_the_table(name):
    rng, metric = np.random.default_rng(0), Metric(name, 3)
    x = rng.random((700, 300 if metric.precomputed else 2)) * (rng.random((700, 1)) < 0.9)
    references = References.of(metric, x[:300], np.arange(300))
    table = metric.pairwise(x, references.x)
    least, rows = np.sort(table)[:, :2].T, np.arange(len(x))
    nearest, *two = references.nearest_two(x)
    np.testing.assert_allclose(two, least)
    np.testing.assert_array_equal(references.nearest_two(x, as_pairwise=True)[1:], least)
    np.testing.assert_array_equal(nearest, table.argmin(axis=1))
    np.testing.assert_array_equal(references.nearest(x), nearest)
    for found, distances in (references.nearest_one(x), references.within(x)):
        np.testing.assert_allclose([distances, table[rows, found]], least[[0, 0]], atol=1e-12)
    labelled = references.labeller(np.arange(300), np.arange(0, 300, 8))(x)
    np.testing.assert_allclose(table[rows, labelled], least[0], atol=1e-12)


def test_the_tree_is_not_sent_to_workers():
    references = References(Metric(), np.eye(3))
    unused = pickle.dumps(references)
    references.within(np.eye(3))
    assert pickle.dumps(references) == unused
