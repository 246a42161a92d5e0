import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from clustering.blocks import Blocks, Rows, spans
from clustering.evaluation import tally as tally_module
from clustering.evaluation.scores.evaluate import evaluate
from clustering.evaluation.tally import merge_tallies, tally
from clustering.metrics.metric import Metric


def gather(x, labels, w=None, block_rows=None, truth=None, size=None):
    rows = Rows.of(x, w, block_rows)
    table, parts = pa.table({"row": np.arange(len(x))}), spans(len(x), rows.sizes[0])
    tables = Blocks.of(table[lo:hi] for lo, hi in parts)
    known = truth and Blocks.of(truth[lo:hi] for lo, hi in parts)
    found = rows.reduce(
        tally, merge_tallies, rows.split(labels), labels.max() + 1, 0, Metric(), tables, known, size
    )
    return found, evaluate(rows, rows.split(labels), found)


@given(st.integers(7, 900), st.booleans())
def test_the_sample_does_not_depend_on_the_blocks(block_rows, weighted):
    random = np.random.default_rng(0)
    x, labels = random.normal(size=(1000, 2)), np.sort(random.geometric(0.5, 1000) - 2)
    w = random.lognormal(0, 2, 1000) * (random.random(1000) < 0.9) if weighted else None
    (one, _), (many, _) = (gather(x, labels, w, rows, size=60) for rows in (1000, block_rows))
    np.testing.assert_array_equal(many.sample.numbers, one.sample.numbers)
    np.testing.assert_array_equal(many.sample.x, x[one.sample.numbers])
    assert many.sample.table["row"].to_pylist() == one.sample.numbers.tolist()
    np.testing.assert_allclose(many.sample.w, one.sample.w)
    np.testing.assert_allclose(many.sample.sums(many.sample.w), np.roll(np.bincount(labels + 1, w), -1))
    np.testing.assert_allclose(many.moments.scatter, one.moments.scatter, atol=1e-9)
    assert (many.sample.w >= many.sample.own * (1 - 1e-9)).mean() > 0.9


def test_a_rare_far_cluster_is_in_the_sample_and_scored():
    x = np.random.default_rng(0).normal(size=(1_000_000, 1))
    labels = (np.arange(len(x)) % 20_000 == 7).astype(np.int32)
    found, result = gather(x + 100 * labels[:, None], labels)
    assert found.sample.sums()[1] == 50
    assert len(found.sample) <= 20_050
    assert result.clusters[1]["rows"] == 50
    assert result.clusters[1]["silhouette"] > 0.95
    assert result.clusters[0]["spread"] == pytest.approx(1, abs=0.01)


def test_thousands_of_clusters_keep_the_sample_bounded():
    labels = np.arange(60_000, dtype=np.int32) % 3000
    x = np.random.default_rng(0).normal(size=(60_000, 1)) + 20 * labels[:, None]
    found, result = gather(x, labels, size=4000)
    assert len(found.sample) <= 4 * 4000
    assert found.sample.sums()[:-1].min() >= 2
    assert result.internal["silhouette"] == pytest.approx(0.94, abs=0.02)


def test_truth_with_nulls_across_blocks():
    labels = np.arange(90, dtype=np.int32) // 30
    words = [None] * 10 + ["a"] * 25 + ["b"] * 25 + ["c"] * 30
    truth = pa.chunked_array([pa.array(words).dictionary_encode()])
    _, result = gather(np.arange(90.0)[:, None], labels, block_rows=10, truth=truth)
    assert result.external["ari"] == pytest.approx(adjusted_rand_score(words[10:], labels[10:]))


def test_a_truth_column_of_ids_is_dropped_with_the_reason(monkeypatch):
    monkeypatch.setattr(tally_module, "MOST_CLASSES", 20)
    labels = np.arange(90, dtype=np.int32) % 2
    _, result = gather(np.arange(90.0)[:, None], labels, block_rows=10, truth=pa.array(range(90)))
    assert result.external["ari"] is None
    assert "different values" in result.undefined["ari"]
