"""Prepared points, back in the data's own units."""

import numpy as np
import pyarrow as pa

from clustering.describe.columns import CircleColumn, NumberColumn
from clustering.describe.spelling import spell
from clustering.features.encode.encoders import Cyclic, Encoder, Globe, Lookup, Scaled
from clustering.features.encode.preparation import Preparation
from clustering.jit import Array


def own_units(preparation: Preparation, points: Array) -> dict[str, pa.Array]:
    """By column, for points before extraction: numbers, or text for categories and times. A vector has none."""
    encoded = points
    if preparation.selection:
        encoded = np.full((len(points), len(preparation.encoded)), np.nan)
        encoded[:, preparation.selection.kept] = points
    ends = np.cumsum([len(encoder.factors) for encoder in preparation.encoders])
    used, found = set(preparation.sources), {}
    for encoder, features in zip(preparation.encoders, np.split(encoded, ends[:-1], axis=1), strict=True):
        if encoder.name in used and (values := _undone(encoder, features)) is not None:
            found[encoder.name] = values
    return found


def _undone(encoder: Encoder, features: Array) -> pa.Array | None:
    match encoder:
        case Lookup():
            return _categories(encoder, features)
        case Scaled() if encoder.kind != "vector":
            values = features[:, 0] / (encoder.factor or np.inf) + encoder.centre
            if encoder.logarithm:
                values = encoder.logarithm.undone(values)
            column = NumberColumn(encoder.name, values, pa.timestamp("s"))
        case Cyclic():
            turns = np.arctan2(features[:, 1], features[:, 0]) / (2 * np.pi)
            values = (turns.round(12) % 1) * encoder.period
            column = CircleColumn(encoder.name, values, pa.timestamp("s"), encoder.period, 0)
        case Globe():
            axes = features / encoder.factor + encoder.centre
            angles = (
                np.arctan2(axes[:, 1], axes[:, 0]) if encoder.latitude else np.arcsin(axes[:, 0].clip(-1, 1))
            )
            return pa.array(np.degrees(angles), from_pandas=True)
        case _:
            return None
    if encoder.kind != "time":
        return pa.array(values, pa.float64(), from_pandas=True)
    distinct, places = np.unique(values, return_inverse=True)
    return pa.array([column.shown(value, exact=True) for value in distinct.tolist()], pa.string()).take(places)


def _categories(encoder: Lookup, features: Array) -> pa.Array:
    """The nearest category: at a centre, the commonest."""
    slots, first = np.unique(encoder.slots, return_index=True)
    names = [
        "(rare)" if slot == encoder.pool else spell(encoder.categories[i])
        for slot, i in zip(slots, first, strict=True)
    ]
    known, table = np.isfinite(features), encoder.table[slots]
    nearest = (known @ np.square(table).T - 2 * np.nan_to_num(features) @ table.T).argmin(axis=1)
    return pa.array(names, pa.string()).take(pa.array(nearest, mask=~known.any(axis=1)))
