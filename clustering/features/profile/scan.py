"""The profiling pass: what is read from one block, and how the parts of several blocks merge."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import spans, stream, uniforms
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.kernels import FEW_VALUES, SLOTS, add_few_values
from clustering.features.profile.counts import Counts, counts_of, heaviest, merge_counts
from clustering.features.profile.moments import add_moments, fill_moments
from clustering.jit import Array

LONGEST_CATEGORY = 256  # bytes: longer text is not counted, unless its column is declared a category
_COMMONEST = 1000  # the values remembered of a column that has too many to count
# The sample behind quantiles: 2**14 rows place a median within 0.4% of rank. Wide tables get fewer.
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES = 2**14, 2**8, 2**22
_SAMPLE_KEY, _MISSING_KEY = stream(0, "profile"), stream(0, "missing")


class Plan(NamedTuple):
    n_rows: int
    weight: str | None
    scalars: list[str]
    others: list[str]
    limits: dict[str, int]
    """The columns counted value by value, each with the most values to count."""
    undeclared: frozenset[str] = frozenset()
    """The text columns among them that may well be free text."""


class Numbers(NamedTuple):
    """Statistics of several columns, or of one vector's components. Rows of no weight don't count."""

    moments: Array
    low: Array
    high: Array
    sample: Array
    """(columns, sampled rows)"""
    sample_weights: Array


class Missing(NamedTuple):
    """A column's missing rows."""

    rows: int
    first: int
    fingerprint: int
    """A sum of hashes of their numbers, so equal for columns that miss the same rows."""


class Part(NamedTuple):
    weight: float
    groups: list[Numbers]
    """The scalar columns, in order."""
    vectors: dict[tuple[str, int], Numbers]
    """By name and length."""
    counts: dict[str, Counts]
    """For a list column, of its lengths. A scalar column with many values has none."""
    missing: dict[str, Missing]
    texts: dict[str, Array]
    """The undeclared text columns, in the rows of the scalars' sample."""


def sample_rate(n_rows: int, width: int) -> float:
    return max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // width), _FEWEST_SAMPLE_ROWS) / max(n_rows, 1)


def scan_block(block: pa.Table, start: int, plan: Plan) -> Part:
    w = arrow.row_weights(block, plan.weight, start)
    w = np.ones(len(block)) if w is None else w
    draws = uniforms(_SAMPLE_KEY, start, len(block))
    part = Part(float(w.sum()), [], {}, {}, {}, {})
    unchecked, sampled = list(plan.others), draws < sample_rate(plan.n_rows, max(len(plan.scalars), 1))
    for lo, hi in arrow.column_groups(len(plan.scalars)):
        names = plan.scalars[lo:hi]
        slots, distinct = np.zeros((len(names), SLOTS, 3)), np.zeros(len(names), np.int64)
        pieces = []
        for rows, tile in arrow.tiles([block[name] for name in names]):
            add_few_values(tile, w[rows], slots, distinct)
            pieces.append(_measure(tile, w[rows], sampled[rows], start + rows.start, names))
        part.groups.append(merge_numbers([numbers for numbers, _ in pieces]))
        unchecked += [names[f] for f in np.flatnonzero(sum(missing for _, missing in pieces))]
        for f in np.flatnonzero(distinct <= FEW_VALUES):
            part.counts[names[f]] = Counts(*slots[f, slots[f, :, 1] > 0].T)
    for name, limit in plan.limits.items():
        short = _without_long_text(block[name]) if name in plan.undeclared else None
        places, values = arrow.codes(block[name] if short is None else short)
        part.counts[name] = _count_values(places, values, w, limit, complete=short is None)
        if name in plan.undeclared and plan.scalars:
            picked, where = np.unique(places[sampled & (w > 0)], return_inverse=True)
            listed = [*values.cast(pa.large_string()).take(picked[picked < len(values)]).to_pylist(), None]
            part.texts[name] = np.array(listed, object)[where]
    for name in plan.others:
        if arrow.kind_of(block[name].type) == "vector":
            _scan_vectors(block[name], name, w, draws, start, plan, part)
    for name in unchecked:
        if (absent := arrow.missing_rows(block[name])) is not None:
            hashes = uniforms(_MISSING_KEY, start, len(block))[absent].view(np.uint64)
            part.missing[name] = Missing(len(hashes), start + int(absent.argmax()), int(hashes.sum()))
    return part


def _measure(tile: Array, w: Array, sampled: Array, start: int, names: list[str]) -> tuple[Numbers, Array]:
    """A tile's statistics, and the count of missing rows in each of its columns."""
    low, high = _extremes(tile)
    if np.isinf(low).any() or np.isinf(high).any():
        row, f = np.argwhere(np.isinf(tile.T))[0]
        where = arrow.place(start + row, names[f])
        raise InputError(f"{where} is {tile[f, row]}. Replace infinite values, or leave the column out.")
    if not w.all():
        low, high = _extremes(tile[:, w > 0])
        sampled = sampled & (w > 0)
    moments, missing, picked = np.zeros((len(tile), 3, 2)), np.empty(len(tile)), np.flatnonzero(sampled)
    fill_moments(tile, w, low, high, moments, missing)
    return Numbers(moments, low, high, tile[:, picked], w[picked]), missing


def _extremes(tile: Array) -> tuple[Array, Array]:
    low, high = (pick.reduce(tile, axis=1, initial=np.nan).astype(np.float64) for pick in (np.fmin, np.fmax))
    return low, high


def _scan_vectors(
    column: pa.ChunkedArray, name: str, w: Array, draws: Array, start: int, plan: Plan, part: Part
) -> None:
    size = arrow.lengths(column)
    part.counts[name] = widths = counts_of(size[size > 0])
    if len(widths.values) != 1:
        return
    width, pieces = int(widths.values[0]), []
    sampled = draws < sample_rate(plan.n_rows, width)
    for lo, hi in spans(len(column), max(arrow.TILE_VALUES // width, 1)):
        tile = np.ascontiguousarray(arrow.vectors(column.slice(lo, hi - lo), width).T)
        pieces.append(_measure(tile, w[lo:hi], sampled[lo:hi], start + lo, [name] * width)[0])
    part.vectors[name, width] = merge_numbers(pieces)


def _without_long_text(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """With null for each cell that is too long to be a category. None if no cell is."""
    if pa.types.is_dictionary(column.type) and not any(
        _without_long_text(pa.chunked_array([chunk.dictionary])) for chunk in column.chunks
    ):
        return None
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        column = column.cast(pa.large_string())
    long = pc.greater(pc.binary_length(column), LONGEST_CATEGORY)
    if not pc.any(long).as_py():
        return None
    return column.take(pc.if_else(long, pa.scalar(None, pa.int64()), pa.array(np.arange(len(column)))))


def _count_values(places: Array, values: pa.Array, w: Array, limit: int, complete: bool) -> Counts:
    rows, weights = (np.bincount(places, by, len(values) + 1)[:-1] for by in (None, w))
    counted = _capped(Counts(np.arange(len(values)), rows, weights, complete).take(rows > 0), limit)
    if len(counted.values) > len(values) // 8:  # one conversion is then cheaper than one a value
        return counted._replace(values=np.array(values.to_pylist(), object)[counted.values])
    return counted._replace(values=np.array([values[i].as_py() for i in counted.values], object))


def _capped(counted: Counts, limit: int) -> Counts:
    return counted if counted.complete and len(counted.values) <= limit else heaviest(counted, _COMMONEST)


def merge_numbers(parts: Sequence[Numbers]) -> Numbers:
    moments, lows, highs, samples, sample_weights = zip(*parts, strict=True)
    merged = np.zeros_like(moments[0])
    for part in moments:
        add_moments(merged, part)
    extremes = np.fmin.reduce(lows), np.fmax.reduce(highs)
    return Numbers(merged, *extremes, np.hstack(samples), np.concatenate(sample_weights))


def _merge_missing(first: Missing, second: Missing) -> Missing:
    return Missing(first.rows + second.rows, first.first, (first.fingerprint + second.fingerprint) % 2**64)


def _by_key(mappings: Iterable[dict]) -> dict:
    grouped: dict = {}
    for mapping in mappings:
        for key, value in mapping.items():
            grouped.setdefault(key, []).append(value)
    return grouped


def merge_parts(parts: list[Part], limits: dict[str, int]) -> Part:
    weights, groups, vectors, by_block, missing, texts = zip(*parts, strict=True)
    counts = {}
    for name, pieces in _by_key(by_block).items():
        if name in limits:
            counts[name] = _capped(merge_counts(pieces), limits[name])
        elif len(pieces) == len(parts) and len((counted := merge_counts(pieces)).values) <= FEW_VALUES:
            counts[name] = counted
    return Part(
        sum(weights),
        [merge_numbers(group) for group in zip(*groups, strict=True)],
        {key: merge_numbers(pieces) for key, pieces in _by_key(vectors).items()},
        counts,
        {name: functools.reduce(_merge_missing, pieces) for name, pieces in _by_key(missing).items()},
        {name: np.concatenate(pieces) for name, pieces in _by_key(texts).items()},
    )
