"""The truncated SVD as a scikit-learn transformer."""

import numbers
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from clustering.blocks import Block, Rows
from clustering.blocks.arrays import answer, as_rows
from clustering.blocks.schedulers import single_threaded_blas
from clustering.blocks.sparse import is_sparse
from clustering.errors import InputError
from clustering.features.reduce.truncated import SparseAxes, truncated_svd
from clustering.jit import Array


class TruncatedSVD(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Dense rows of `n_components` features from sparse ones, a SciPy matrix or a Dask array of them.

    Fitted: `components_` and `singular_values_`.
    """

    axes_: SparseAxes
    _n_features_out: int

    def __init__(self, n_components: int = 2, *, random_state: Any = 0) -> None:
        self.n_components, self.random_state = n_components, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, count, seed = self._rows(X, reset=True), self.n_components, self.random_state
        if not isinstance(count, numbers.Integral) or not 1 <= int(count) <= rows.n_features:
            raise InputError(
                f"n_components is {count!r}. Use a whole number from 1 to n_features={rows.n_features}."
            )
        seed = seed if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31)
        with single_threaded_blas():
            self.axes_ = truncated_svd(rows, int(count), int(seed))
        self.singular_values_, self._n_features_out = self.axes_.singular_values, int(count)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "axes_")
        rows = self._rows(X, reset=False)
        return answer(rows.blocks.map(_projected, self.axes_), rows, X, rows.dtype, self._n_features_out)

    @property
    def components_(self) -> Array:
        return self.axes_.components(self.n_features_in_)

    def _rows(self, X: Any, reset: bool) -> Rows:
        if not is_dask_collection(X):
            kinds = {"dtype": [np.float64, np.float32], "accept_sparse": "csr", "ensure_all_finite": False}
            return as_rows(csr_array(validate_data(self, X, reset=reset, **kinds)))
        validate_data(self, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
        if not is_sparse(X):
            raise InputError(
                "TruncatedSVD takes a Dask array of sparse blocks. Use X.map_blocks(scipy.sparse.csr_array)."
            )
        return as_rows(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float64", "float32"]
        return tags


def _projected(block: Block, axes: SparseAxes) -> Array:
    return axes(block.x)
