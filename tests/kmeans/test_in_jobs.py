"""k-means' settings, as a job gives them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import covey
from clustering.blocks.table import Table
from clustering.features.encode.fitting import fit_preparation
from clustering.features.profile.columns import profile_table
from clustering.features.specs import ColumnSpec, PrepareSpec


@pytest.fixture(scope="module")
def stops():
    rng = np.random.default_rng(0)
    spread = rng.normal(0, 0.05, (300, 2)) * rng.choice([0.3, 1], (300, 1))
    return pd.DataFrame({"latitude": 52.4 + spread[:, 0], "longitude": 4.9 + spread[:, 1]})


def test_equal_delivery_zones(stops):
    result = covey.run(stops, cluster={"n_clusters": 4, "metric": "haversine", "size_max": 75, "n_init": 1})
    labels = result.labels()
    assert labels.cluster.value_counts().tolist() == [75] * 4
    assert 1_000 < labels.distance.median() < 5_000  # metres
    assert result.model.predict(stops).cluster.tolist() == labels.cluster.tolist()
    assert len(result.model.explain(stops[:2]))


def test_k_is_chosen_among_those_that_the_sizes_allow(stops):
    result = covey.run(stops, cluster={"size_min": 0.2, "size_max": 0.3, "n_init": 1})
    assert result.metrics["choice_of_k"]["ks"] == [4, 5]
    assert result.labels().cluster.value_counts().between(60, 90).all()
    with pytest.raises(covey.InputError, match="at least 90 need 360"):
        covey.run(stops, cluster={"n_clusters": 4, "size_min": 0.3})


@pytest.mark.parametrize(("scale", "narrow"), [(None, np.int8), ("zscore", None)])
def test_vectors_are_cached_as_narrow_as_they_came_unless_scaled(scale, narrow):
    x = np.random.default_rng(0).integers(-99, 99, (50, 8), np.int8)
    table = Table.of(pa.table({"v": pa.FixedSizeListArray.from_arrays(x.ravel(), 8)}))
    columns = {"v": ColumnSpec(type="vector")}
    preparation = fit_preparation(table, profile_table(table, columns), columns, PrepareSpec(scale=scale))
    rows = preparation.rows(table)
    assert rows.narrow == narrow
    np.testing.assert_array_equal(rows.cached().collect()[0], rows.collect()[0])
