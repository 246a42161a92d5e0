"""The centre and spread of each numeric column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clustering.errors import InputError
from clustering.features.encode.encoders import Scaled
from clustering.features.profile.columns import Profile, Statistics
from clustering.features.specs import ColumnSpec, PrepareSpec
from clustering.jit import Array
from clustering.metrics.traits import METRICS

# Quartiles differ by rounding alone if they are within a few roundings of float32, or of a sum that should
# have been zero, while the column as a whole varies far more.
_SINGLE_ROUNDINGS, _CANCELLED, _OF_THE_DEVIATION = 2.0**-21, 1e-9, 1e-4


def fit_scales(
    columns: Mapping[str, ColumnSpec], profile: Profile, prepare: PrepareSpec, metric: str
) -> dict[str, Scaled]:
    traits, found = METRICS[metric], {}
    squares: dict[str | None, list[Array | float]] = {}
    for name, spec in columns.items():
        if statistics := profile.columns[name].statistics:
            scale = "minmax" if traits.mixed else str(spec.scale or prepare.scale)
            found[name] = *_centre_and_spread(name, statistics, scale), statistics.quartiles[1]
            squares.setdefault(spec.unit, []).append(found[name][1] ** 2 if spec.unit else 0)
    shared = {unit: np.sqrt(sum(parts) / len(parts)) for unit, parts in squares.items()}
    encoders = {}
    for name, spec in columns.items():
        if name not in found:  # gower, which leaves the column out of every pair
            encoders[name] = Scaled(name, profile.columns[name].kind, 0.0, 1.0, np.nan)
            continue
        centre, spread, median = found[name]
        spread = shared[spec.unit] if spec.unit else spread
        unit = np.pi / 180 if traits.geographic else 1.0 if traits.matching else spec.weight**0.5
        parts = centre, unit / np.where(spread > 0, spread, 1.0), median if prepare.missing else median * np.nan
        stored: list[Any] = [np.array(part) if spec.type == "vector" else float(part) for part in parts]
        encoders[name] = Scaled(name, profile.columns[name].kind, *stored)
    return encoders


def _centre_and_spread(name: str, found: Statistics, scale: str) -> tuple[Array, Array]:
    """The spread of a constant is 0."""
    (first, median, third), span = found.quartiles, found.high - found.low
    if not np.isfinite([found.mean, found.std, span]).all():
        raise InputError(
            f'Column "{name}" reaches {np.abs([found.low, found.high]).max():g}, too large to square. '
            "Correct its values, or use a larger unit."
        )
    if scale == "none":
        return np.zeros_like(span), np.ones_like(span)
    residue = np.minimum(np.maximum(_SINGLE_ROUNDINGS * abs(median), _CANCELLED), _OF_THE_DEVIATION * found.std)
    centre, spread = {
        "zscore": (found.mean, found.std),
        "robust": (median, np.where(third - first > residue, third - first, 0)),
        "minmax": (found.low, span),
    }[scale]
    for fallback in (found.std, span):  # mostly one value; too small to square
        spread = np.where(spread > 0, spread, fallback)
    return centre, np.where(found.constant, 0, spread)
