"""The scikit-learn face of every algorithm. An estimator validates; the algorithm's module does the work."""

import functools
import inspect
import numbers
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self, get_args

import numpy as np
from dask.base import is_dask_collection
from dask.system import CPU_COUNT
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from clustering.blocks import Block, Blocks, Rows, runtime
from clustering.blocks.arrays import answer, as_rows
from clustering.blocks.narrow import NARROW
from clustering.blocks.schedulers import single_threaded_blas
from clustering.blocks.sparse import DENSE_ONLY, is_sparse
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.aliases import own_name
from clustering.metrics.directions import without_zero_rows
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS, Traits
from clustering.model import Fit, Model
from clustering.registry import ALGORITHMS, Entry
from clustering.spec import AlgorithmSpec


def _on_own_threads(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def limited(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (count := self.n_jobs) is None:
            return method(self, *args, **kwargs)
        if not isinstance(count, numbers.Integral) or count == 0:
            raise InputError(f"n_jobs is {count!r}. Use a number of threads, -1 for all cores, or None.")
        with replace(runtime(), workers=max(int(count) + (CPU_COUNT + 1) * (int(count) < 0), 1)).active():
            return method(self, *args, **kwargs)

    return limited


class Clusterer(ClusterMixin, BaseEstimator):
    """`class KMeans(Clusterer, algorithm="kmeans")` takes its parameters and their text from the spec.

    All estimators also take `random_state` (default 0) and `n_jobs`. Those that honour Gower take `columns`.
    """

    entry: ClassVar[Entry]
    random_state: Any
    n_jobs: int | None
    preparation_: Any

    def __init_subclass__(cls, algorithm: str | None = None, **kwargs: Any) -> None:
        if algorithm:
            cls.entry = ALGORITHMS[algorithm]
            _derive_constructor(cls, cls.entry.spec)
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and not name.startswith("_"):
                setattr(cls, name, _on_own_threads(method))
        super().__init_subclass__(**kwargs)

    @_on_own_threads
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        spec = self._spec()
        rows = self._rows(X, sample_weight, reset=True).cached()
        if rows.n_rows < (spec.k or 1):
            raise InputError(f"n_samples={rows.n_rows} should be >= {spec.count_field or 'one'}={spec.k or 1}.")
        if rows.total_weight == 0:
            raise InputError("Every sample_weight is zero. At least one weight must be a non-zero number.")
        rows = without_zero_rows(rows, self._traits, spec.k or 1)[0]
        with single_threaded_blas():
            fit = self.entry.algorithm.fit(rows, spec, self._seed())
            self._adopt(fit)
            self.labels_ = answer(self._label_training_rows(rows, fit), rows, X, np.int32)
        if spec.k and fit.model.n_clusters < spec.k:
            message = f"Found {fit.model.n_clusters} clusters, not {spec.k}: there are too few distinct rows."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    @_on_own_threads
    def predict(self, X: Any) -> Any:
        rows = self._rows(X)
        return answer(rows.blocks.map(label_block, self.model_), rows, X, np.int32)

    def _adopt(self, fit: Fit) -> None:
        self.model_, self.exact_, self.n_clusters_ = fit.model, fit.exact, fit.model.n_clusters
        for name, value in fit.attributes.items():
            setattr(self, name, value)

    def _label_training_rows(self, rows: Rows, fit: Fit) -> Blocks[Array]:
        """Overridden where this pass also yields attributes, such as `inertia_`."""
        return fit.labels or rows.blocks.map(label_block, fit.model)

    def _spec(self) -> Any:
        given = {name: getattr(self, name) for name in self.entry.spec.model_fields}
        plain = {name: np.asarray(v).tolist() if hasattr(v, "__array__") else v for name, v in given.items()}
        try:
            return self.entry.spec(**plain)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc'][:1])) or 'parameters'}: {e['msg']}" for e in error.errors())
            raise InputError(f"{type(self).__name__}: {'; '.join(faults)}") from None

    @property
    def _traits(self) -> Traits:
        """An unknown metric has none: scikit-learn asks for tags before `fit` has refused it."""
        name = str(own_name(getattr(self, "metric", Metric.name)))
        return METRICS.get(name, Traits(name))

    @property
    def _takes_sparse(self) -> bool:
        return self.entry.spec.takes_sparse and (self._traits.by_products or self._traits.name not in METRICS)

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _rows(self, X: Any, sample_weight: Any = None, reset: bool = False) -> Rows:
        """Checked rows: the training rows if `reset`, otherwise new rows of the same columns."""
        if not reset:
            check_is_fitted(self, "model_")
        traits, columns = self._traits, getattr(self, "columns", None)
        if is_sparse(X) and not self._takes_sparse:
            metric = f" with the {traits.name} metric" * self.entry.spec.takes_sparse
            raise InputError(f"{type(self).__name__}{metric} needs dense rows, and X is sparse. {DENSE_ONLY}")
        if traits.mixed:
            from clustering.features.encode.gower import gower_rows

            named = X._meta if is_dask_collection(X) and hasattr(X, "columns") else X
            validate_data(self, named, reset=reset, skip_check_array=True)
            known = None if reset else self.preparation_
            rows, self.preparation_ = gower_rows(X, sample_weight, columns, known)
            return rows
        if columns is not None:
            raise InputError(f"columns applies to the gower metric, but metric is {traits.name}.")
        if is_dask_collection(X):
            rows = as_rows(X, sample_weight)
            named = X._meta if hasattr(X, "columns") else np.empty((0, rows.n_features))
            validate_data(self, named, reset=reset, skip_check_array=True)
        else:
            types = [np.float64, np.float32, *(() if is_sparse(X) else NARROW)]
            kinds = {"dtype": types, "accept_sparse": "csr", "ensure_all_finite": False}
            X = validate_data(self, X, reset=reset, **kinds)
            rows = as_rows(X, sample_weight)
        if reset and traits.precomputed and rows.n_rows != rows.n_features:
            raise InputError(f"A precomputed matrix must be square, not {rows.n_rows} x {rows.n_features}.")
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._traits.precomputed
        tags.input_tags.allow_nan = self._traits.mixed
        tags.input_tags.sparse = self._takes_sparse
        return tags


def label_block(block: Block, model: Model) -> Array:
    return model.label(block.x)


def _derive_constructor(cls: Any, spec: type[AlgorithmSpec]) -> None:
    fields = spec.model_fields
    defaults = {name: field.default for name, field in fields.items()} | {"random_state": 0, "n_jobs": None}
    texts = {name: field.description or "" for name, field in fields.items()}
    texts["random_state"] = "The seed. None draws a new one for each fit."
    texts["n_jobs"] = (
        "Threads of this process; -1 is one for each core, as is None unless Dask is set otherwise."
    )
    if "metric" in fields and any(METRICS[name].mixed for name in get_args(fields["metric"].annotation)):
        defaults["columns"], texts["columns"] = None, "For gower: each column's type, as in a job."
    kinds = inspect.Parameter
    signature = inspect.Signature(
        [kinds("self", kinds.POSITIONAL_OR_KEYWORD)]
        + [
            kinds(name, kinds.KEYWORD_ONLY if i else kinds.POSITIONAL_OR_KEYWORD, default=default)
            for i, (name, default) in enumerate(defaults.items())
        ]
    )

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name in defaults:
            setattr(self, name, bound.arguments[name])

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    cls.__init__ = __init__
    lines = [f"{name} : default={defaults[name]!r}\n    {' '.join(texts[name].split())}" for name in defaults]
    summary = inspect.cleandoc(cls.__doc__ or spec.__doc__ or "")
    cls.__doc__ = "\n".join([summary, "", "Parameters", "----------", *lines])
