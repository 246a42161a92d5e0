import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clustering.blocks import Rows
from clustering.metrics.metric import Metric
from clustering.summaries.coreset import summarise
from clustering.summaries.moments import Moments, cluster_moments, merge_cluster_moments, merge_moments
from clustering.summaries.poisson import sample
from clustering.summaries.priority import Keyed, keep_least, least_by_label, least_keys, stands_for
from clustering.summaries.quantiles import group_quantiles, places_at, quantiles
from clustering.summaries.summary import Summary

LEVELS = [0, 0.1, 0.25, 0.5, 0.75, 1]
seeds = st.integers(0, 2**32)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9), st.integers(0, 5)), min_size=1, max_size=30))
def test_whole_weights_give_the_quantiles_of_repeated_values(cells):
    groups, values, w = np.array(sorted(cells)).T
    found = group_quantiles(values, w, np.bincount(groups, minlength=4), LEVELS)
    for j in range(4):
        repeated = values[groups == j].repeat(w[groups == j])
        assert found[j] == pytest.approx(
            np.quantile(repeated, LEVELS) if len(repeated) else [np.nan] * 6, nan_ok=True
        )


@given(seeds, st.sampled_from([1e-9, 0.1, 1, 1e6]))
def test_other_weights_count_by_their_proportions(seed, scale):
    random = np.random.default_rng(seed)
    values, w = np.sort(random.integers(0, 12, 20)), random.random(20)
    expected = np.quantile(values, LEVELS, weights=w, method="inverted_cdf")
    assert quantiles(values, w * scale, LEVELS).tolist() == expected.tolist()
    assert values[places_at(w * scale, LEVELS)].tolist() == expected.tolist()


@pytest.mark.parametrize("scale", [1e-6, 0.1, 1, 1.5, 1000])
def test_equal_weights_of_any_size_give_the_plain_median(scale):
    assert quantiles(np.array([1, 2, 10, 20]), np.full(4, scale), [0.5]).tolist() == [6]


@given(st.lists(st.sampled_from([0.1, 0.2, 0.5, 3, np.inf]), max_size=12), st.integers(0, 12))
def test_the_least_keys_are_those_of_a_stable_sort(keys, size):
    order = sorted(range(len(keys)), key=keys.__getitem__)
    places, threshold = least_keys(np.array(keys), size)
    assert places.tolist() == sorted(i for i in order[:size] if keys[i] < np.inf)
    assert threshold == (keys[order[size]] if size < len(keys) else np.inf)


def test_priority_samples_merge_and_estimate_totals():
    random, n = np.random.default_rng(0), 20_000
    w = random.pareto(1.5, n)
    rows = Keyed(np.zeros((n, 1)), w, np.arange(n), random.random(n) / w)
    parts = [keep_least([rows.take(part)], 2000) for part in np.array_split(np.arange(n), 7)]
    places, threshold = least_keys(rows.keys, 2000)
    assert keep_least(parts, 2000).numbers.tolist() == places.tolist()
    assert w[places] @ stands_for(w[places], threshold) == pytest.approx(w.sum(), rel=0.05)


@given(seeds, st.sampled_from(["columns", "total", "matrix"]))
def test_merged_moments_are_those_of_all_rows(seed, kind):
    random = np.random.default_rng(seed)
    x, w = random.normal(1e6, [1, 3, 0], (40, 3)), random.random(40) * (np.arange(40) >= 10)

    def moments(at):
        mean = np.average(x[at] - 1e6, 0, w[at]) + 1e6 if w[at].any() else np.zeros(3)
        matrix = (x[at] - mean).T * w[at] @ (x[at] - mean)
        return Moments(
            w[at].sum(), mean, {"columns": np.diag, "total": np.trace, "matrix": np.array}[kind](matrix)
        )

    merged = merge_moments(map(moments, random.permutation(np.arange(40).reshape(8, 5))))
    for found, expected in zip(merged, moments(np.arange(40)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-7)
    assert merged.mean[2] == 1e6


@given(seeds)
def test_cluster_moments_are_each_clusters_own(seed):
    random = np.random.default_rng(seed)
    x, w, labels = random.normal(1e6, 1, (60, 2)), random.integers(0, 3, 60) / 2, random.integers(-1, 9, 60)
    parts = np.split(np.arange(60), np.sort(random.integers(0, 60, 4)))
    found = merge_cluster_moments([cluster_moments(x[at], w[at], labels[at]) for at in parts]).clusters()
    assert found.labels.tolist() == sorted(set(labels[(w > 0) & (labels >= 0)]))
    for label, rows, members, weight, mean, scatter in zip(*found, strict=True):
        own = labels == label
        assert (rows, members, weight) == (own.sum(), np.count_nonzero(w[own]), w[own].sum())
        np.testing.assert_allclose(mean, np.average(x[own], 0, w[own]), rtol=1e-14)
        assert scatter == pytest.approx(w[own] @ np.square(x[own] - mean).sum(axis=1), abs=1e-7)


def test_equal_rows_merge_in_order_of_first_appearance():
    rows, places = Summary.whole(np.array([[2.0], [1], [2], [np.nan], [np.nan]]), np.arange(1.0, 6)).distinct()
    assert (rows.numbers.tolist(), rows.w.tolist(), places.tolist()) == ([0, 1, 3], [4, 2, 9], [0, 1, 0, 2, 2])


@pytest.mark.parametrize("name", ["euclidean", "cosine", "haversine", "hamming"])
def test_a_summary_is_real_rows_whatever_the_blocks_and_is_all_of_them_if_they_fit(name):
    random = np.random.default_rng(0)
    x, w = random.random((5000, 2)), random.integers(0, 4, 5000) * 0.3
    whole = summarise(Rows.of(x, w), Metric(name), 5000, 0)
    assert whole.exact
    assert (whole.numbers.tolist(), whole.w.tolist()) == (np.flatnonzero(w).tolist(), w[w > 0].tolist())
    first, second = (summarise(Rows.of(x, w, block_rows), Metric(name), 500, 0) for block_rows in (5000, 333))
    assert not first.exact
    assert first.w.tolist() == second.w.tolist()
    assert first.numbers.tolist() == second.numbers.tolist()
    assert (first.x == x[first.numbers]).all()
    assert w[first.numbers].all()
    assert first.w.sum() == pytest.approx(w.sum(), rel=0.1)


def test_a_cosine_summary_keeps_a_rare_direction_however_short_its_rows():
    x = np.random.default_rng(0).normal([100, 0], [20, 1], (50_000, 2))
    x[:5] = [90, 0] * np.array([-1e-3, 1]) + x[:5] * 1e-5
    assert summarise(Rows.of(x), Metric("cosine"), 300, 0).numbers[:5].tolist() == [0, 1, 2, 3, 4]
    assert sample(Rows.of(x), 300, 0).numbers[0] >= 5


@given(seeds, st.integers(1, 40), st.integers(0, 4))
def test_every_label_keeps_its_least_keys(seed, size, each):
    random = np.random.default_rng(seed)
    keys, labels = np.where(random.random(30) < 0.2, np.inf, random.random(30)), random.integers(-1, 4, 30)
    order = [i for i in np.argsort(keys) if keys[i] < np.inf]
    expected = set(order[:size]).union(*([i for i in order if labels[i] == j][:each] for j in range(-1, 4)))
    assert least_by_label(keys, labels, 4, size, each).tolist() == sorted(expected)
