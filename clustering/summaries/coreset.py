"""A coreset by sensitivity sampling (Bachem, Lucic and Krause, 2017), in two passes.

The first pass draws a pilot sample, and k-means++ cuts it into cells. The second spends half the rows evenly
on the cells, which favours small clusters, and half in proportion to the squared distance from a cell's seed,
which catches far rows that the pilot missed.

Departures: the rates come from the pilot, which saves the pass that would total the distances. Where the pilot
underrated them, priority sampling (Duffield, Lund and Thorup, 2007) lowers the rate until the rows fit. Weights
are then scaled to each cell's true total.
"""

import functools
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add, concatenate, generator, stream, uniforms
from clustering.errors import InputError
from clustering.jit import Array
from clustering.neighbours.nearest import nearest, squared_gaps
from clustering.summaries.sample import Summary, sample
from clustering.summaries.seeding import plus_plus
from clustering.summaries.sums import weighted_sum

_FEWEST_PILOT_ROWS = 256
_PILOT_ROWS_PER_CELL = 16  # enough to estimate a cell's weight within a quarter


class _Plan(NamedTuple):
    """A row's chance is weight * (cell_rates[cell] + gap_rate * squared distance). A seed's is 1."""

    seeds: Summary
    cell_rates: Array
    gap_rate: float
    key: int
    limit: int
    """The most rows to draw for their distance alone."""


class _Drawn(NamedTuple):
    x: Array
    w: Array
    numbers: Array
    cells: Array
    gaps: Array
    needs: Array
    """The gap rate from which each row is drawn."""


def coreset(rows: Rows, size: int, seed: int, n_clusters: int = 32) -> Summary:
    """About `size` weighted rows on which any `n_clusters` centres have nearly the SSE they have on all rows.

    If there are at most `size` rows, it is all those of positive weight. It never has much over 1.5 * `size`.
    """
    if rows.n_rows <= size:
        return sample(rows, size, seed)
    plan = _plan(rows, size, seed, n_clusters)
    totals, gap_rate, drawn = rows.reduce(_draw, functools.partial(_merge, limit=plan.limit), plan)
    with np.errstate(over="ignore"):
        chances = np.minimum(drawn.w * (plan.cell_rates[drawn.cells] + gap_rate * drawn.gaps), 1)
    is_seed = np.isin(drawn.numbers, plan.seeds.numbers)
    w = drawn.w / np.where(is_seed, 1, chances)
    # Rows that were certain to be drawn keep their weight. The others share what is left of their cell's.
    scaled = is_seed | (chances < 1)
    certain, estimated = (np.bincount(drawn.cells, w * part, len(totals)) for part in (~scaled, scaled))
    factors = ((totals - certain) / estimated)[drawn.cells]
    return Summary(drawn.x, np.where(scaled, np.maximum(w * factors, drawn.w), w), drawn.numbers)


def _plan(rows: Rows, size: int, seed: int, n_clusters: int) -> _Plan:
    pilot_rows = max(size // 4, _PILOT_ROWS_PER_CELL * n_clusters, _FEWEST_PILOT_ROWS)
    pilot = sample(rows, pilot_rows, seed, "pilot")
    chosen, cells, gaps = plus_plus(pilot.x, pilot.w, min(n_clusters, size), generator(seed, "cells"))
    cost = weighted_sum(pilot.w, gaps)
    if not np.isfinite(cost):
        raise InputError(
            f"Values up to {np.abs(pilot.x).max():.3g} are too large to square. Scale the columns."
        )
    seeds = Summary(*(field[chosen] for field in pilot))
    cell_rates = size / 2 / len(chosen) / np.bincount(cells, pilot.w)
    gap_rate = size / 2 / max(cost, 1e-290)  # finite, even if every row of the pilot is a seed
    return _Plan(seeds, cell_rates, gap_rate, stream(seed, "coreset"), size)


def _draw(block: Block, plan: _Plan) -> tuple[Array, float, _Drawn]:
    """Each cell's weight, the gap rate and the rows drawn at it."""
    cells = nearest(block.x, plan.seeds.x)
    gaps = squared_gaps(block.x, plan.seeds.x, cells)
    needs = uniforms(plan.key, block.start, len(cells))
    with np.errstate(all="ignore"):  # a weight or distance of zero needs an infinite rate
        if block.w is not None:
            needs /= block.w
        needs -= plan.cell_rates[cells]
        needs /= gaps
    seeds = plan.seeds.numbers - block.start
    needs[seeds[(seeds >= 0) & (seeds < len(cells))]] = 0
    at = np.flatnonzero(needs < plan.gap_rate)
    w = np.ones(len(at)) if block.w is None else block.w[at]
    drawn = _Drawn(block.x[at], w, block.start + at, cells[at], gaps[at], needs[at])
    return _merge([(np.bincount(cells, block.w, len(seeds)), plan.gap_rate, drawn)], plan.limit)


def _merge(parts: list[tuple[Array, float, _Drawn]], limit: int) -> tuple[Array, float, _Drawn]:
    totals, rates, samples = zip(*parts, strict=True)
    rate, drawn = min(rates), concatenate(samples)
    optional = drawn.needs[drawn.needs > 0]
    if len(optional) > limit:
        rate = min(rate, np.partition(optional, limit)[limit])
    kept = drawn.needs < rate
    return add(totals), rate, drawn if kept.all() else _Drawn(*(field[kept] for field in drawn))
