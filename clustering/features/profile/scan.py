"""The profiling pass: what is read from one block, and how the parts of several blocks merge."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import spans, stream, uniforms
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.kernels import FEW_VALUES, SLOTS, add_few_values, fill_moments
from clustering.features.profile.counts import Tally, heaviest, merge_tallies, tally_of
from clustering.jit import Array

_COMMONEST = 1000  # the values remembered of a column that has too many to count
# The sample behind quantiles: 2**14 rows place a median within 0.4% of rank. Wide tables get fewer.
_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES = 2**14, 2**8, 2**22
_SAMPLE_KEY, _GAP_KEY = stream(0, "profile"), stream(0, "gaps")


class Plan(NamedTuple):
    n_rows: int
    weight: str | None
    scalars: list[str]
    others: list[str]
    limits: dict[str, int]
    """The columns counted value by value, each with the most values to count."""


class Numbers(NamedTuple):
    """Statistics of several columns, or of one vector's components. Rows of no weight don't count."""

    weight: Array
    mean: Array
    squares: Array
    low: Array
    high: Array
    sample: Array
    """(columns, sampled rows)"""
    sample_weights: Array


class Gaps(NamedTuple):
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
    tallies: dict[str, Tally]
    """For a list column, of its lengths. A scalar column with many values has none."""
    gaps: dict[str, Gaps]


def sample_rate(n_rows: int, width: int) -> float:
    return max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // width), _FEWEST_SAMPLE_ROWS) / max(n_rows, 1)


def scan_block(block: pa.Table, start: int, plan: Plan) -> Part:
    w = arrow.row_weights(block, plan.weight, start)
    w = np.ones(len(block)) if w is None else w
    draws = uniforms(_SAMPLE_KEY, start, len(block))
    part = Part(float(w.sum()), [], {}, {}, {})
    unchecked = list(plan.others)
    for lo, hi in arrow.column_groups(len(plan.scalars)):
        names = plan.scalars[lo:hi]
        slots, distinct = np.zeros((len(names), SLOTS, 3)), np.zeros(len(names), np.int64)
        sampled = draws < sample_rate(plan.n_rows, len(plan.scalars))
        pieces = []
        for rows, tile in arrow.tiles([block[name] for name in names]):
            add_few_values(tile, w[rows], slots, distinct)
            pieces.append(_measure(tile, w[rows], sampled[rows], start + rows.start, names))
        part.groups.append(merge_numbers([numbers for numbers, _ in pieces]))
        unchecked += [names[f] for f in np.flatnonzero(sum(missing for _, missing in pieces))]
        for f in np.flatnonzero(distinct <= FEW_VALUES):
            part.tallies[names[f]] = Tally(*slots[f, slots[f, :, 1] > 0].T)
    for name, limit in plan.limits.items():
        part.tallies[name] = _count_values(block[name], w, limit)
    for name in plan.others:
        if arrow.kind_of(block[name].type) == "vector":
            _scan_vectors(block[name], name, w, draws, start, plan, part)
    for name in unchecked:
        if (absent := arrow.missing_rows(block[name])) is not None:
            hashes = uniforms(_GAP_KEY, start, len(block))[absent].view(np.uint64)
            part.gaps[name] = Gaps(len(hashes), start + int(absent.argmax()), int(hashes.sum()))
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
    moments = np.empty((4, len(tile)))
    fill_moments(tile, w, moments)
    picked = np.flatnonzero(sampled)
    missing, weight, mean, squares = moments
    return Numbers(weight, mean, squares, low, high, tile[:, picked], w[picked]), missing


def _extremes(tile: Array) -> tuple[Array, Array]:
    return np.fmin.reduce(tile, axis=1, initial=np.nan), np.fmax.reduce(tile, axis=1, initial=np.nan)


def _scan_vectors(
    column: pa.ChunkedArray, name: str, w: Array, draws: Array, start: int, plan: Plan, part: Part
) -> None:
    size = arrow.lengths(column)
    part.tallies[name] = widths = tally_of(size[size > 0])
    if len(widths.values) != 1:
        return
    width, pieces = int(widths.values[0]), []
    sampled = draws < sample_rate(plan.n_rows, width)
    for lo, hi in spans(len(column), max(arrow.TILE_VALUES // width, 1)):
        tile = np.ascontiguousarray(arrow.vectors(column.slice(lo, hi - lo), width).T)
        pieces.append(_measure(tile, w[lo:hi], sampled[lo:hi], start + lo, [name] * width)[0])
    part.vectors[name, width] = merge_numbers(pieces)


def _count_values(column: pa.ChunkedArray, w: Array, limit: int) -> Tally:
    places, values = arrow.codes(column)
    rows, weights = (np.bincount(places, by, len(values) + 1)[:-1] for by in (None, w))
    tally = _capped(Tally(np.arange(len(values)), rows, weights).take(rows > 0), limit)
    if len(tally.values) > len(values) // 8:  # one conversion is then cheaper than one a value
        return tally._replace(values=np.array(values.to_pylist(), object)[tally.values])
    return tally._replace(values=np.array([values[i].as_py() for i in tally.values], object))


def _capped(tally: Tally, limit: int) -> Tally:
    return tally if tally.complete and len(tally.values) <= limit else heaviest(tally, _COMMONEST)


def merge_numbers(parts: Sequence[Numbers]) -> Numbers:
    """Means and squares merge as in Chan, Golub and LeVeque (1979), which doesn't cancel."""
    weights, means, squares, lows, highs, samples, sample_weights = zip(*parts, strict=True)
    weight = np.sum(weights, axis=0)
    with np.errstate(over="ignore", invalid="ignore"):  # fitting refuses values that large, by name
        mean = (np.divide(weights, np.where(weight > 0, weight, 1)) * means).sum(axis=0)
        total = np.sum(squares, axis=0) + (np.square(means - mean) * weights).sum(axis=0)
    extremes = np.fmin.reduce(lows).astype(np.float64), np.fmax.reduce(highs).astype(np.float64)
    return Numbers(weight, mean, total, *extremes, np.hstack(samples), np.concatenate(sample_weights))


def _merge_gaps(first: Gaps, second: Gaps) -> Gaps:
    return Gaps(first.rows + second.rows, first.first, (first.fingerprint + second.fingerprint) % 2**64)


def _by_key(mappings: Iterable[dict]) -> dict:
    grouped: dict = {}
    for mapping in mappings:
        for key, value in mapping.items():
            grouped.setdefault(key, []).append(value)
    return grouped


def merge_parts(parts: list[Part], limits: dict[str, int]) -> Part:
    weights, groups, vectors, counted, gaps = zip(*parts, strict=True)
    tallies = {}
    for name, pieces in _by_key(counted).items():
        if name in limits:
            tallies[name] = _capped(merge_tallies(pieces), limits[name])
        elif len(pieces) == len(parts) and len((tally := merge_tallies(pieces)).values) <= FEW_VALUES:
            tallies[name] = tally
    return Part(
        sum(weights),
        [merge_numbers(group) for group in zip(*groups, strict=True)],
        {key: merge_numbers(pieces) for key, pieces in _by_key(vectors).items()},
        tallies,
        {name: functools.reduce(_merge_gaps, pieces) for name, pieces in _by_key(gaps).items()},
    )
