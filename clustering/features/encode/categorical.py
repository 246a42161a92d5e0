"""Lookup tables for nominal, ordinal and binary columns."""

from dataclasses import replace
from typing import Any

import numpy as np

from clustering.errors import InputError
from clustering.features.encode.encoders import MISSING, UNSEEN, Lookup
from clustering.features.profile.columns import MAX_CATEGORIES, ColumnProfile
from clustering.features.profile.spellings import SPELLINGS, merge_spellings
from clustering.features.specs import ColumnSpec, PrepareSpec, Value
from clustering.jit import Array
from clustering.metrics.traits import METRICS
from clustering.summaries.quantiles import quantiles
from clustering.summaries.rounding import coarse

ONE_HOT = 1 / np.sqrt(2)  # puts two different categories at a Euclidean distance of 1


def fit_lookup(name: str, spec: ColumnSpec, column: ColumnProfile, prepare: PrepareSpec, metric: str) -> Lookup:
    spellings: dict[str, str] = {}
    if column.kind == "text" and column.categories:
        stated = [value for value in (spec.positive, *(spec.order or ())) if isinstance(value, str)]
        merged, spellings = merge_spellings(column.categories, stated)
        column = replace(column, categories=merged)
    return replace(_lookup(name, spec, column, prepare, metric), spellings=spellings)


def _lookup(name: str, spec: ColumnSpec, column: ColumnProfile, prepare: PrepareSpec, metric: str) -> Lookup:
    seen = column.categories.seen if column.categories else {}
    complete = column.categories is None or column.categories.complete
    factor = 1.0 if METRICS[metric].matching else spec.weight**0.5
    if spec.type == "nominal" and not METRICS[metric].keeps_codes:
        return _one_hot(name, column, prepare, metric, factor)
    if not complete:
        raise InputError(
            f'Column "{name}" has over {MAX_CATEGORIES:,} values, the limit for {spec.type} columns under '
            f"{metric}. Group its values, or leave it out."
        )
    if spec.type == "nominal":
        categories = list(seen)
        values = np.arange(len(categories), dtype=float)
    elif spec.type == "ordinal":
        categories, values = _ranks(name, spec, column.kind, seen, metric)
    else:
        categories, values = _flags(name, spec, column.kind, seen)
    weights = np.array([seen.get(category, 0.0) for category in categories])
    if prepare.missing is None:
        fill = np.nan
    elif spec.type == "ordinal":  # the lower median, which is one of the ranks
        fill = values[values <= quantiles(values, weights, [0.5])[0]][-1]
    else:
        fill = values[coarse(weights).argmax()]
    table = np.append(values, [_unseen(spec, values, fill, metric), fill])[:, None] * factor
    ranked = spec.type == "ordinal" and spec.order is None and bool(categories)
    slots = np.arange(len(categories))
    return Lookup(name, column.kind, categories, slots, table, [name], factor, ranked=ranked)


def _unseen(spec: ColumnSpec, values: Array, fill: float, metric: str) -> float:
    """One step outside the known values, on the typical side: a mismatch with every one of them."""
    if METRICS[metric].presence:
        return 0.0
    step = values[1] - values[0] if spec.type == "ordinal" and len(values) > 1 else 1.0
    return values.max() + step if fill > 0.5 else values.min(initial=0) - step


def _one_hot(name: str, column: ColumnProfile, prepare: PrepareSpec, metric: str, factor: float) -> Lookup:
    assert column.categories is not None
    seen, complete = column.categories.seen, column.categories.complete
    least = prepare.min_category_share * column.weight * (1 - 1e-12)  # to within rounding
    common = max(sum(weight >= least for weight in seen.values()), 1)
    own = min(common, prepare.max_categories - 1)
    pooled = len(seen) > own + 1 or not complete  # a pool of one category is that category
    labels = [*list(seen)[:own], "(rare)"] if pooled else list(seen)
    width = len(labels)
    table = np.eye(width + 2, width)
    table[UNSEEN], table[MISSING] = -_unseen_depth(width, metric), table[0]
    factor *= 1.0 if METRICS[metric].presence else ONE_HOT
    slots, names = np.minimum(np.arange(len(seen)), width - 1), [f"{name}={label}" for label in labels]
    pool, unlisted = width - 1 if pooled else None, UNSEEN if complete else width - 1
    return Lookup(name, column.kind, list(seen), slots, table * factor, names, factor, pool, unlisted)


def _unseen_depth(width: int, metric: str) -> float:
    """An unseen category is -depth in every feature: as far from each centre as a mismatch, with no new axis.

    All zeros would be nearer. For a centre of shares p, the squared distance is |p|² + 2 depth + width depth²,
    and that of a category the cluster lacks is |p|² + 1.
    """
    if METRICS[metric].presence:
        return 0.0
    if METRICS[metric].power == 1:
        return 1 / width
    if METRICS[metric].takes_p:  # enough for every p
        return max(1 / width, 2**0.5 - 1)
    return ((1 + width) ** 0.5 - 1) / width


def _as_held(value: Value, kind: str, seen: dict[Any, float]) -> Any:
    """A job's value in the column's type. YAML reads `yes` as true and `1` as a number, whatever the column."""
    if kind == "text" and isinstance(value, bool):
        return next((text for text in seen if text.lower() in SPELLINGS[value]), str(value).lower())
    if kind == "text" or not isinstance(value, str):
        return str(value) if kind == "text" else value
    return next((held for held in seen if str(held).lower() == value.lower()), value)


def _some(values: Any) -> str:
    listed = [f'"{value}"' if isinstance(value, str) else str(value) for value in list(values)[:6]]
    return ", ".join(listed[:5]) + (", ..." if len(listed) > 5 else "")


def _ranks(name: str, spec: ColumnSpec, kind: str, seen: dict[Any, float], metric: str) -> tuple[list, Array]:
    if spec.order is None and kind == "text":
        raise InputError(f'Column "{name}" is ordinal text. Give its order, lowest first: {_some(seen)}.')
    order = [_as_held(value, kind, seen) for value in spec.order] if spec.order else sorted(seen)
    ranks = {value: rank for rank, value in enumerate(order)}
    if unknown := [value for value in seen if value not in ranks]:
        raise InputError(f'Column "{name}" holds {_some(unknown)}, which its order lacks. Add it to the order.')
    # Gower, as in daisy, spans the ranks that occur; the other metrics span those declared.
    span = [ranks[value] for value in seen] if METRICS[metric].mixed else list(ranks.values())
    low, high = min(span, default=0), max(span, default=0)
    return order, (np.arange(len(order)) - low) / max(high - low, 1)


def _flags(name: str, spec: ColumnSpec, kind: str, seen: dict[Any, float]) -> tuple[list, Array]:
    categories = sorted(seen)
    if spec.positive is None and kind == "text":
        present, absent = ([text.lower() in SPELLINGS[truth] for text in categories] for truth in (True, False))
        if sum(present) + sum(absent) == len(categories):
            return categories, np.array(present, float)
    if spec.positive is None and len(seen) > 2:
        raise InputError(
            f'Column "{name}" is {spec.type}, but holds {len(seen):,} values: {_some(seen)}. '
            "Make it nominal, or name the present value as `positive`."
        )
    if kind != "text" and set(seen) <= {0, 1}:
        categories = [False, True] if kind == "bool" else [0, 1]
    positive = 1 if spec.positive is None else _as_held(spec.positive, kind, seen)
    if positive not in categories:
        if len(categories) < 2:
            categories += [] if spec.positive is None else [positive]
        elif spec.positive is None and spec.type == "binary":
            positive = categories[-1]
        else:
            fault = "" if spec.positive is None else f", and never {_some([positive])}"
            raise InputError(f'Column "{name}" holds {_some(seen)}{fault}. Name one of them as `positive`.')
    return categories, np.array([category == positive for category in categories], float)
