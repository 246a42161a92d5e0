import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import covey

FOUR = {"algorithm": "kmeans", "n_clusters": 4}


def test_a_file_is_clustered_and_its_model_labels_more(topics, tmp_path):
    x, truth = topics
    sparse.save_npz(tmp_path / "rows.npz", x[:400].tocoo())
    result = covey.run(str(tmp_path / "rows.npz"), cluster=FOUR, output=str(tmp_path / "out"))
    labels, model = result.labels().cluster, covey.load_model(str(tmp_path / "out"))
    assert ari(labels, truth[:400]) > 0.95
    assert model.predict(x[:400]).cluster.tolist() == labels.tolist()
    assert ari(model.predict(x[400:]).cluster, truth[400:]) > 0.95
    with pytest.raises(covey.InputError, match="has 2,999 columns, but each of its rows needs 3,000"):
        model.predict(x[:, 1:])


def test_a_matrix_and_dask_blocks_of_it_give_the_same_labels(topics):
    x, leiden = 3 * sparse.csr_matrix(topics[0]), {"algorithm": "leiden", "metric": "cosine"}
    expected = covey.run(x, cluster=leiden).labels()
    assert ari(expected.cluster, topics[1]) > 0.9
    found = covey.run(da.from_array(x, (250, -1), asarray=False), cluster=leiden).labels()
    pd.testing.assert_series_equal(found.cluster, expected.cluster)


def test_a_dense_file_is_read_as_npy_is(tmp_path):
    np.savez(
        tmp_path / "one.npz", np.repeat(9 * np.eye(4), 5, axis=0) + np.random.default_rng(0).random((20, 4))
    )
    assert ari(covey.run(str(tmp_path / "one.npz"), cluster=FOUR).labels().cluster, np.arange(20) // 5) == 1


@pytest.mark.parametrize(
    ("held", "message"),
    [
        ({"x": np.eye(3), "y": np.ones(3)}, "holds 2 arrays: x, y"),
        (
            {"format": "csr", "shape": (2, 3), "data": [1.0], "indices": [7], "indptr": [0, 1, 1]},
            "can't be read",
        ),
        (sparse.csr_array([[1.0, 0], [0, np.nan]]), "NaN or infinity"),
        (sparse.csr_array((9, 5)), "only zeros"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, held, message):
    path = tmp_path / "bad.npz"
    np.savez(path, **held) if isinstance(held, dict) else sparse.save_npz(path, held)
    with pytest.raises(covey.InputError, match=message):
        covey.run(str(path), cluster=FOUR)
