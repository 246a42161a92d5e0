"""Principal components and random projection.

Exact PCA is one pass for the d x d covariance, O(n d²). Randomised PCA is subspace iteration (Halko,
Martinsson and Tropp, 2011) at O(n d k) a pass, which stops once the variance it holds has settled.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clustering.blocks import Rows, generator
from clustering.errors import InputError
from clustering.features.encode.preparation import Preparation
from clustering.features.encode.steps import Extraction, is_narrow
from clustering.features.reduce.covariance import covariance, covariance_times
from clustering.features.specs import ExtractSpec
from clustering.jit import Array
from clustering.metrics.traits import METRICS
from clustering.summaries.rounding import coarse

EXACT_FEATURES = 2048  # the covariance of each block is then 32 MB
MAX_COMPONENTS = 2048

_MOST_LAID_OUT = 100
_SPARE = 16  # directions beyond those wanted, which speed up convergence
_FIRST_RANK = 64  # where the search for a share of the variance starts
_SETTLED, _MOST_PASSES = 1e-3, 8  # a pass that adds less than this share to the variance held is the last
# Products in float32 are twice as fast. The pass is repeated in float64 if the weakest component kept has less
# than this share of the strongest one's variance, or if the variance nears the ends of float32's range.
_FLOAT32_RESOLVES, _FLOAT32_RANGE = 1e-3, 1e20
_CENTRED = 1e-6  # a mean below this many standard deviations is the rounding of z-scores
_NO_VARIANCE = 1e-12  # of the largest component's: rounding, not data


def fit_extraction(preparation: Preparation, rows: Rows, spec: ExtractSpec, seed: int = 0) -> Preparation:
    """`rows` are those of `preparation`."""
    metric, width = preparation.metric, rows.n_features
    if not METRICS[metric].scaled:
        raise InputError(f"features.extract mixes columns, which {metric} compares one by one. Remove it.")
    if spec.method == "neighbours":
        from clustering.features.reduce.embedding import fit_embedding

        if METRICS[metric].on_sphere:
            raise InputError(
                "features.extract's neighbours are laid out for straight-line distances, but the cluster "
                f"metric is {metric}. Move it to features.extract.metric."
            )
        if spec.n_components > _MOST_LAID_OUT:
            raise InputError(
                f"features.extract.n_components is {spec.n_components}. Use up to {_MOST_LAID_OUT}."
            )
        return replace(preparation, extraction=fit_embedding(rows, spec, preparation.feature_names, seed))
    if spec.n_components > (most := min(width, MAX_COMPONENTS)):
        limit = f"there are only {width:,} features" if most == width else f"the limit is {most:,}"
        raise InputError(f"features.extract.n_components is {spec.n_components}, but {limit}. Use fewer.")
    names = preparation.feature_names
    if spec.method == "random_projection":
        count = int(spec.n_components)
        loadings = generator(seed, "projection").standard_normal((count, width)) / np.sqrt(count)
        step = Extraction(spec.method, names, np.zeros(width), loadings, np.ones(count), None)
    else:
        step = _pca(rows, spec, names, seed, np.float64 if is_narrow(width, rows.dtype) else rows.dtype)
    return replace(preparation, extraction=step)


def _pca(rows: Rows, spec: ExtractSpec, names: list[str], seed: int, dtype: Any) -> Extraction:
    exact = spec.method == "pca" and rows.n_features <= EXACT_FEATURES
    mean, spread = covariance(rows, exact, dtype if exact else np.float64)
    total = float(np.trace(spread) if exact else spread.sum())
    rough = exact and dtype == np.float32
    if rough and not _FLOAT32_RANGE**-1 < total < _FLOAT32_RANGE:
        return _pca(rows, spec, names, seed, np.float64)
    if not total > 0:
        raise InputError("features.extract: all rows are the same, so they have no components. Remove it.")
    variances, axes = _descending(spread) if exact else _randomised(rows, mean, total, spec.n_components, seed)
    rank = int((variances > _NO_VARIANCE * variances[0]).sum())
    count = min(_count(variances / total, spec.n_components), rank if spec.n_components < 1 else len(variances))
    if rough and variances[count - 1] < _FLOAT32_RESOLVES * variances[0]:
        return _pca(rows, spec, names, seed, np.float64)
    if spec.whiten and count > rank:
        raise InputError(
            f"features.extract.n_components is {count}, but the rows span only {rank} directions, and the "
            f"others can't be whitened. Use {rank} or fewer."
        )
    variances, loadings = np.maximum(variances[:count], 0), np.ascontiguousarray(axes[:, :count].T)
    # The first of the largest loadings is positive, so that rounding can't flip a component.
    size = np.abs(loadings)
    leading = (size >= size.max(axis=1, keepdims=True) * (1 - 1e-6)).argmax(axis=1)
    loadings *= np.sign(loadings[np.arange(count), leading])[:, None]
    if np.abs(mean).max() < _CENTRED * variances[-1] ** 0.5:
        mean = np.zeros_like(mean)  # which spares a subtraction
    # Rounded, so that other blocks and another BLAS give the same rows, whose ties then break alike.
    mean, loadings = coarse(mean, np.sqrt(variances[:rank][-1])), coarse(loadings, 1.0)
    factors = coarse(variances**-0.5) if spec.whiten else np.ones(count)
    return Extraction("pca" if exact else "randomized_pca", names, mean, loadings, factors, variances / total)


def _descending(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def _count(shares: Array, wanted: float) -> int:
    """More than there are, if they don't reach the wanted share."""
    return int(wanted if wanted >= 1 else np.searchsorted(np.cumsum(shares), wanted, "right") + 1)


def _randomised(rows: Rows, mean: Array, total: float, wanted: float, seed: int) -> tuple[Array, Array]:
    width, random = rows.n_features, generator(seed, "pca")
    rank, axes = int(wanted) if wanted >= 1 else _FIRST_RANK, np.empty((width, 0))
    while True:
        fresh = random.standard_normal((width, min(rank + _SPARE, width) - axes.shape[1]))
        variances, axes = _iterate(rows, mean, np.hstack([axes, fresh]), rank)
        if _count(variances / total, wanted) <= rank or len(variances) == width:
            return variances, axes
        if rank >= MAX_COMPONENTS:
            raise InputError(
                f"features.extract.n_components is {wanted}, but {MAX_COMPONENTS:,} components, the limit, "
                f"hold only {variances[:rank].sum() / total:.2f} of the variance. Ask for less."
            )
        # No later component holds more than the last one found, which bounds how many more are needed.
        needed = (wanted * total - variances[:rank].sum()) / max(variances[rank - 1], _NO_VARIANCE * total)
        rank = int(min(rank + max(rank, 1.5 * needed), MAX_COMPONENTS))


def _iterate(rows: Rows, mean: Array, product: Array, rank: int) -> tuple[Array, Array]:
    held = 0.0
    for _ in range(_MOST_PASSES):
        basis = np.linalg.qr(product)[0]
        product = covariance_times(rows, mean, basis)
        variances, rotation = _descending(basis.T @ product)
        held, before = variances[:rank].sum(), held
        if held - before < _SETTLED * held:
            break
    return variances, basis @ rotation
