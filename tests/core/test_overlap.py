import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clustering.blocks.keys import key_hashes
from clustering.describe.overlap import Overlap


def test_any_number_of_renumbered_clusters_is_matched():
    rng, k = np.random.default_rng(0), 65_536
    old, order = np.repeat(np.arange(k), 8), rng.permutation(k)
    new = np.where(np.arange(len(old)) % 8, order[old], rng.integers(k, size=len(old)))
    halves = [Overlap.of(old[i::2], new[i::2], np.ones(len(old) // 2)) for i in (0, 1)]
    np.testing.assert_array_equal(Overlap.merge(halves).predecessors(k)[order], np.arange(k))


def test_a_small_cluster_does_not_name_the_one_that_swallowed_it():
    overlap = Overlap.of(np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([500.0, 400, 100]))
    assert overlap.predecessors(2).tolist() == [0, -1]


def test_agreement_is_one_for_a_split_and_nothing_for_strangers():
    old, other = np.random.default_rng(0).integers(20, size=(2, 400))
    assert Overlap.of(old, 2 * old + other % 2, np.ones(400)).agreement() == pytest.approx(1)
    assert abs(Overlap.of(old, other, np.ones(400)).agreement()) < 0.02


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.text("aé", max_size=2), st.text("aé", max_size=2), st.integers(-1, 1)), min_size=2)
)
def test_hashes_are_equal_where_keys_are(rows):
    table = pa.table(list(map(list, zip(*rows, strict=True))), names=list("abc"))
    hashes = key_hashes(pa.concat_tables([table[:1], table[1:]]))[0].tolist()
    assert len(set(hashes)) == len(set(rows)) == len(set(zip(hashes, rows, strict=True)))
    assert key_hashes(table[1:])[0].tolist() == hashes[1:]
    spelt = table.set_column(2, "c", table["c"].cast(pa.string()))
    np.testing.assert_array_equal(key_hashes(table, as_text=True)[0], key_hashes(spelt)[0])
