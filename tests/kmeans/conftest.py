import pytest
import sklearn.cluster  # noqa: F401 (loads OpenMP, so that it is found)
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def _one_openmp_thread():
    """scikit-learn's threads spin while they wait, which makes small fits very slow on a busy machine."""
    with threadpool_limits(1, "openmp"):
        yield
