"""A coreset by sensitivity sampling (Bachem, Lucic and Krause, 2017), in two passes.

The first pass draws a pilot sample, and k-means++ cuts it into cells. The second spends half the rows evenly
on the cells, which favours small clusters, and half in proportion to the squared distance from a cell's seed,
which catches far rows that the pilot missed.

Departures: the rates come from the pilot, which saves the pass that would total the distances. Where the pilot
underrated them, priority sampling (Duffield, Lund and Thorup, 2007) lowers the rate until the rows fit. Weights
are then scaled to each cell's true total.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add, generator, stream
from clustering.errors import InputError
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.neighbours.nearest import squared_distances
from clustering.neighbours.references import References
from clustering.summaries.poisson import sample
from clustering.summaries.priority import Keyed, cutoff, row_keys
from clustering.summaries.rounding import coarse
from clustering.summaries.seeding import plus_plus
from clustering.summaries.summary import Summary, rows_at
from clustering.summaries.sums import weighted_sum

_FEWEST_PILOT_ROWS = 256
_PILOT_ROWS_PER_CELL = 16  # enough to estimate a cell's weight within a quarter


class _Plan(NamedTuple):
    """A row's chance is weight * (cell_rates[cell] + far_rate * squared distance). A seed's is 1."""

    metric: Metric
    seeds: Summary
    """As cartesian points."""
    cell_rates: Array
    far_rate: float
    key: int
    limit: int
    """The most rows to draw for their distance alone."""


@dataclass(frozen=True, eq=False)
class _Drawn(Keyed):
    """A row's key is the far rate from which it is drawn."""

    cells: Array
    squares: Array

    PER_ROW = (*Keyed.PER_ROW, "cells", "squares")


def summarise(rows: Rows, metric: Metric, size: int, seed: int, n_clusters: int = 32) -> Summary:
    """Every row of positive weight if there are at most `size`; else about `size`, or 1.5 times at worst.

    Where the metric has means they are a coreset, on which any `n_clusters` centres have nearly their SSE on
    all rows. Elsewhere a straight line says nothing of what is far, and they are a plain sample.
    """
    if rows.n_rows <= size or not metric.traits.has_means:
        return sample(rows, size, seed)
    plan = _plan(rows, metric, size, seed, n_clusters)
    totals, far_rate, drawn = rows.reduce(_draw, functools.partial(_merge, limit=plan.limit), plan)
    with np.errstate(over="ignore"):
        chances = np.minimum(drawn.w * (plan.cell_rates[drawn.cells] + far_rate * drawn.squares), 1)
    is_seed = np.isin(drawn.numbers, plan.seeds.numbers)
    w = drawn.w / np.where(is_seed, 1, chances)
    # Rows that were certain to be drawn keep their weight. The others share what is left of their cell's.
    scaled = is_seed | (chances < 1)
    certain, estimated = (np.bincount(drawn.cells, w * part, len(totals)) for part in (~scaled, scaled))
    factors = (coarse(totals - certain) / estimated)[drawn.cells]
    return Summary(drawn.x, np.where(scaled, np.maximum(w * factors, drawn.w), w), drawn.numbers, exact=False)


def _plan(rows: Rows, metric: Metric, size: int, seed: int, n_clusters: int) -> _Plan:
    pilot_rows = max(size // 4, _PILOT_ROWS_PER_CELL * n_clusters, _FEWEST_PILOT_ROWS)
    pilot = sample(rows, pilot_rows, seed, "pilot")
    pilot = Summary(metric.cartesian(pilot.x), pilot.w, pilot.numbers)
    chosen, cells, squares = plus_plus(pilot.x, pilot.w, min(n_clusters, size), generator(seed, "cells"))
    cost = weighted_sum(pilot.w, squares)
    if not np.isfinite(cost):
        raise InputError(
            f"Values up to {np.abs(pilot.x).max():.3g} are too large to square. Scale the columns."
        )
    cell_rates = size / 2 / len(chosen) / np.bincount(cells, pilot.w)
    far_rate = size / 2 / max(cost, 1e-290)  # finite, even if every row of the pilot is a seed
    return _Plan(metric, pilot.take(chosen), cell_rates, far_rate, stream(seed, "coreset"), size)


def _draw(block: Block, plan: _Plan) -> tuple[Array, float, _Drawn]:
    """Each cell's weight, the far rate and the rows drawn at it."""
    points = plan.metric.cartesian(block.x)
    cells = References(Metric(), plan.seeds.x).nearest(points)
    squares = squared_distances(points, plan.seeds.x, cells)
    keys = row_keys(block, plan.key, block.w)
    with np.errstate(all="ignore"):  # a distance of zero needs an infinite rate
        keys -= plan.cell_rates[cells]
        keys /= squares
    seeds = plan.seeds.numbers - block.start
    keys[seeds[(seeds >= 0) & (seeds < len(cells))]] = 0
    at = np.flatnonzero(keys < plan.far_rate)
    drawn = _Drawn(*rows_at(block, at), keys[at], cells[at], squares[at])
    return _merge([(np.bincount(cells, block.w, len(seeds)), plan.far_rate, drawn)], plan.limit)


def _merge(parts: list[tuple[Array, float, _Drawn]], limit: int) -> tuple[Array, float, _Drawn]:
    totals, rates, samples = zip(*parts, strict=True)
    drawn = _Drawn.join(samples)
    rate = min(*rates, cutoff(drawn.keys[drawn.keys > 0], limit))
    kept = drawn.keys < rate
    return add(totals), rate, drawn if kept.all() else drawn.take(kept)
