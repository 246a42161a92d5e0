"""A latitude and a longitude as one place, so that a kilometre counts the same in every direction.

A region that a flat map shows truly keeps its two columns, with the longitude shortened. Anything larger, or
across the date line, becomes points of a sphere. Either way a place has the variance of two z-scored columns.
"""

from collections.abc import Mapping

import numpy as np

from clustering.errors import InputError
from clustering.features.encode.encoders import Cleaning, Globe, Scaled
from clustering.features.profile.columns import ColumnProfile, Profile
from clustering.features.profile.names import pair_places
from clustering.features.specs import PLACE_TYPES, ColumnSpec
from clustering.jit import Array
from clustering.metrics.traits import DEGREES
from clustering.summaries.rounding import coarse

_MOST_STRETCH = 1.2  # of a degree of longitude, from one edge of a flat map to the other: 10% either way
_WIDEST_MAP = 90  # degrees of longitude


def places_among(columns: Mapping[str, ColumnSpec]) -> list[tuple[str, str]]:
    return pair_places(*([name for name in columns if columns[name].type == role] for role in PLACE_TYPES))


def fit_place(
    pair: tuple[str, str], columns: Mapping[str, ColumnSpec], profile: Profile
) -> list[Scaled] | list[Globe]:
    """The latitude's encoder and the longitude's. `profile` is that of the cleaned columns."""
    specs, profiles = [columns[name] for name in pair], [profile.columns[name] for name in pair]
    if specs[0].weight != specs[1].weight:
        raise InputError(f'"{pair[0]}" and "{pair[1]}" are one place. Give them the same weight.')
    north, east = found = [column.statistics for column in profiles if column.statistics]
    for name, role, figures in zip(pair, PLACE_TYPES, found, strict=True):
        if (farthest := max(figures.low, figures.high, key=abs)) and abs(farthest) > DEGREES[role]:
            raise InputError(
                f'Column "{name}" reaches {farthest:g}, but a {role} lies within {DEGREES[role]} degrees of 0.'
            )
    cleanings, fills = map(Cleaning.of, specs), [figures.quartiles[1] for figures in found]
    rings = np.cos(np.radians([north.low, north.high, np.clip(0, north.low, north.high)]))
    if east.high - east.low <= _WIDEST_MAP and rings.max() <= _MOST_STRETCH * rings.min():
        ring = float(coarse(np.cos(np.radians(north.mean))))
        factor = _factor(north.std**2 + (ring * east.std) ** 2, specs[0].weight)
        parts = zip(pair, found, (factor, factor * ring), fills, cleanings, strict=True)
        return [Scaled(name, "number", f.mean, by, fill, cleaning=c) for name, f, by, fill, c in parts]
    # The centre treats the two columns as independent, which is near enough for a scale.
    (ring, height), around = map(_mean_direction, profiles)
    centre = coarse(np.array([height, *(ring * around)]), 1.0)
    factor = _factor(1 - sum(centre**2), specs[0].weight)
    latitude = Globe(pair[0], "number", centre[:1], factor, fills[0], next(cleanings))
    return [latitude, Globe(pair[1], "number", centre[1:], factor, fills[1], next(cleanings), latitude)]


def _factor(variance: float, weight: float) -> float:
    return float(np.sqrt(2 * weight / variance)) if variance > 0 else 1.0


def _mean_direction(column: ColumnProfile) -> Array:
    """The mean cosine and sine of a column of degrees."""
    assert column.statistics is not None
    sample = column.distribution
    degrees, weights = (sample.points, sample.weights) if sample else ([column.statistics.mean], None)
    return np.average([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1, weights=weights)
