import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize


@pytest.fixture(scope="session")
def digits():
    x, truth = load_digits(return_X_y=True)
    return x.astype(np.float32), truth


@pytest.fixture
def approximate(monkeypatch):
    """Rows of any number take the searches of large ones."""
    monkeypatch.setattr("clustering.neighbours.graph._EXACT_WORK", 0)
    monkeypatch.setattr("clustering.neighbours.graph._EXACT_READS", 0)
    monkeypatch.setattr("clustering.neighbours.graph._READS_PER_ROW", 300)


@pytest.fixture(scope="session")
def topics():
    """600 unit rows of 3,000 columns: 12 words of their topic's 40, and 12 of any."""
    random, truth = np.random.default_rng(0), np.arange(600) % 4
    words = np.hstack(
        [random.integers(40, size=(600, 12)) + 40 * truth[:, None], random.integers(3000, size=(600, 12))]
    )
    places = np.repeat(np.arange(600, dtype=np.int32), 24), words.ravel().astype(np.int32)
    return normalize(sparse.csr_array((random.uniform(1, 2, words.size), places), (600, 3000))), truth
