"""Dropping features that are constant, redundant or irrelevant. One pass, and one more for relevance."""

from dataclasses import replace

import numpy as np

from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.features.encode.encoders import Scaled
from clustering.features.encode.preparation import Preparation
from clustering.features.encode.steps import Selection
from clustering.features.reduce.covariance import covariance
from clustering.features.reduce.relevance import irrelevant
from clustering.features.specs import SelectSpec
from clustering.jit import Array
from clustering.metrics.traits import METRICS

MAX_CORRELATED_FEATURES = 4096  # the covariance of each block is then 128 MB
MAX_RANKED_FEATURES = 10_000


def fit_selection(preparation: Preparation, rows: Rows, spec: SelectSpec, seed: int = 0) -> Preparation:
    """`rows` are those of `preparation`, which has no selection or extraction yet."""
    _check(preparation, spec)
    names, groups = preparation.feature_names, _groups(preparation)
    reasons: dict[int, str] = {}
    if spec.min_variance is not None or spec.max_correlation is not None:
        _, spread = covariance(rows, full=spec.max_correlation is not None)
        variances = np.maximum(spread.diagonal() if spread.ndim == 2 else spread, 0)
        if spec.min_variance is not None:
            unscaled = variances / np.concatenate([encoder.factors for encoder in preparation.encoders]) ** 2
            low = np.flatnonzero(unscaled <= spec.min_variance).tolist()
            reasons = {feature: f"variance {unscaled[feature]:.3g}" for feature in low}
            if len(low) == len(names):
                raise InputError(
                    f"features.select.min_variance is {spec.min_variance:g}, which leaves no feature: the "
                    f"largest variance is {unscaled.max():.3g}. Lower it."
                )
        if spec.max_correlation is not None:
            reasons |= _redundant(spread, spec.max_correlation, groups, names, reasons)
    if spec.relevance:
        left = np.setdiff1d(np.arange(len(names)), list(reasons))
        members = np.split(left, np.flatnonzero(np.diff(groups[left])) + 1)
        for group, score in irrelevant(rows, members, spec.n_features, seed).items():
            reason = f"little cluster structure: correlation {score:.2f} between neighbouring rows"
            reasons |= dict.fromkeys(members[group].tolist(), reason)
    kept = np.setdiff1d(np.arange(len(names)), list(reasons))
    return replace(preparation, selection=Selection(kept, {names[f]: reasons[f] for f in sorted(reasons)}))


def _check(preparation: Preparation, spec: SelectSpec) -> None:
    traits = METRICS[preparation.metric]
    if traits.keeps_codes or traits.geographic:
        why = (
            f"needs numeric features, and {traits.name} keeps categories as codes"
            if traits.keeps_codes
            else f"drops features, and {traits.name} needs both coordinates"
        )
        raise InputError(f"features.select {why}. List the columns you want instead.")
    for setting, limit in (("max_correlation", MAX_CORRELATED_FEATURES), ("relevance", MAX_RANKED_FEATURES)):
        if getattr(spec, setting) is not None and preparation.n_features > limit:
            raise InputError(
                f"features.select.{setting} takes up to {limit:,} features, and there are "
                f"{preparation.n_features:,}. Use features.extract instead."
            )


def _groups(preparation: Preparation) -> Array:
    """Each feature's group. The features of one nominal or cyclic column predict each other by design."""
    return np.cumsum([place == 0 or isinstance(encoder, Scaled) for encoder, place in preparation.encoded])


def _redundant(
    spread: Array, limit: float, groups: Array, names: list[str], dropped: dict[int, str]
) -> dict[int, str]:
    deviations = np.sqrt(np.maximum(spread.diagonal(), 0))
    inverse = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    kept, reasons = np.zeros(len(names), bool), {}
    for feature in (f for f in range(len(names)) if f not in dropped):
        correlations = spread[feature] * inverse * inverse[feature] * (kept & (groups != groups[feature]))
        twin = int(np.abs(correlations).argmax())
        if abs(correlations[twin]) > limit:
            reasons[feature] = f"correlation {correlations[twin]:.3f} with {names[twin]}"
        else:
            kept[feature] = True
    return reasons
