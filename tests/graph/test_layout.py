import numpy as np
import pandas as pd
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score as ari

import covey
from clustering.metrics.metric import Metric
from clustering.neighbours.layout import Layout

NEIGHBOURS = {"extract": {"method": "neighbours"}}


def test_neighbours_stay_close_and_new_rows_land_among_their_kind(digits):
    (x, new), (truth, new_truth) = ((part[::2], part[1::2]) for part in digits)
    layout = Layout.of(x, Metric("cosine"), 2)
    assert trustworthiness(x, layout.positions) > 0.97
    np.testing.assert_array_equal(layout(x), layout.positions)
    nearest = Metric().pairwise(layout(new), layout.positions).argmin(axis=1)
    assert (truth[nearest] == new_truth).mean() > 0.95


@pytest.mark.parametrize("n", [1, 2, 5])
def test_a_few_rows_get_places_of_their_own(digits, n):
    layout = Layout.of(digits[0][:n], Metric(), 3)
    assert len(np.unique(layout.positions, axis=0)) == n
    assert np.isfinite(layout(digits[0][:9])).all() and layout(digits[0][:0]).shape == (0, 3)


def test_hdbscan_finds_the_digits_after_it_and_the_stored_model_labels_new_ones(digits, tmp_path):
    frame, truth = pd.DataFrame({"pixels": list(digits[0])}), digits[1]
    cluster = {"algorithm": "hdbscan", "min_cluster_size": 25}
    result = covey.run(frame[:1200], features=NEIGHBOURS, cluster=cluster, output=str(tmp_path))
    assert ari(result.labels().cluster, truth[:1200]) > 0.75
    model = covey.load_model(str(tmp_path))
    labels = model.predict(frame).cluster
    assert labels[:1200].tolist() == result.labels().cluster.tolist()
    assert ari(labels[1200:], truth[1200:]) > 0.7
    assert len(model.explain(frame[:3])) == 3 and model.transform(frame).shape == (len(frame), 5)


def test_a_layout_has_no_directions_to_cluster_by(digits):
    frame = pd.DataFrame({"pixels": list(digits[0][:50])})
    with pytest.raises(covey.InputError, match=r"Move it to features\.extract\.metric"):
        covey.run(frame, features=NEIGHBOURS, cluster={"algorithm": "hdbscan", "metric": "cosine"})
