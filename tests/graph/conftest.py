import numpy as np
import pytest
from sklearn.datasets import load_digits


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
