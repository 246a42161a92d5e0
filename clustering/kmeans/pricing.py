"""Prices that bring every cluster's size within bounds, from a survey of the rows."""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array
from clustering.kmeans.borders import Survey
from clustering.kmeans.kernels.moves import Edges
from clustering.kmeans.kernels.transport import fill_costs, transport
from clustering.kmeans.partition import shortlists
from clustering.neighbours.nearest import as_centres, frozen
from clustering.neighbours.quantised import Quantised
from clustering.neighbours.wide import lifted
from clustering.summaries.sums import Sums, cluster_sums

_OPTIONS = 32  # centres that a row may move to, at first
_MOST_COSTS = 2**25
_NOISE = 0.01  # the most of a cluster's SSE that a sample's error in its mean may add
_MARGIN = 1e-9  # of the mean squared distance: far above rounding, and below the step from one row to the next


class Plan(NamedTuple):
    """Where the sampled rows should be. A few are split between clusters."""

    options: Array
    """(n, m): the clusters that each row may be in."""
    costs: Array
    before: Array
    amounts: Array
    prices: Array

    def sums(self, found: Survey, centres: Array) -> Sums:
        """Of all rows, once they have moved."""
        change = self.amounts - self.before
        rows, places = np.divmod(np.flatnonzero(change != 0), change.shape[1])
        moved = cluster_sums(found.border.x[rows], change[rows, places], self.options[rows, places], centres)
        weights, offsets, squares = (old + gained for old, gained in zip(found.sums, moved, strict=True))
        # Where a few sampled rows stand for much of a cluster, its mean before the moves is better.
        guessed = change[rows, places] ** 2 * (1 - found.border.w / found.stands_for())[rows]
        noisy = np.bincount(self.options[rows, places], guessed, len(weights)) >= _NOISE * weights**2
        noisy |= weights <= 1e-9 * found.sums.weights
        return Sums(weights, np.where(noisy[:, None], found.sums.shifts * weights[:, None], offsets), squares)

    def clear_prices(self, scale: float) -> Array:
        """Moved rows lie on a border. These prices put each row inside the cluster that has most of it."""
        rows, own = np.arange(len(self.costs)), self.amounts.argmax(axis=1)
        prices, margin = self.prices.copy(), _MARGIN * scale
        priced = self.costs + prices[self.options]
        priced -= priced[rows, own][:, None]
        priced[rows, own] = np.inf
        rows, places = np.nonzero(priced < margin * len(prices))
        homes, rivals = self.options[rows, own[rows]], self.options[rows, places]
        limits = self.costs[rows, places] - self.costs[rows, own[rows]] - margin
        for _ in prices:  # Bellman and Ford's rounds
            if (prices[homes] <= prices[rivals] + limits).all():
                break
            np.minimum.at(prices, homes, prices[rivals] + limits)
        return prices


def plan(found: Survey, centres: Array, prices: Array, lo: float, hi: float) -> Plan:
    border, k, count = found.border, len(centres), _OPTIONS
    while True:
        options = _options(border.x, border.labels, centres, prices, min(count, k))
        costs, new = np.empty(options.shape), np.append(prices, 0)
        fill_costs(frozen(border.x), as_centres(centres, border.x), options, costs)
        before = (options == border.labels[:, None]) * found.stands_for()[:, None]
        amounts = before.copy()
        solved = transport(Edges.of(costs, options, amounts, k), found.loads, float(lo), float(hi), new)
        if solved or count >= k or 4 * options.size > _MOST_COSTS:
            return Plan(options, costs, before, amounts, new[:-1] - new[-1])
        count *= 4


def _options(x: Array, labels: Array, centres: Array, prices: Array, count: int) -> Array:
    """Each row's cheapest centres, its own among them."""
    if count == len(centres):
        return np.tile(np.arange(count, dtype=np.int32), (len(x), 1))
    x, centres = lifted(x, centres, prices)
    origin, unit = centres.mean(axis=0), float(np.ptp(centres, axis=0).max()) or 1.0
    rows, rounded = Quantised.of(x, origin, unit), Quantised.of(centres, origin, unit)
    options, scores = shortlists(rows, np.arange(len(x)), rounded, count)
    options[np.isinf(scores[:, -1])] = np.arange(count)  # any will do for a row too far to rank
    absent = ~(options == labels[:, None]).any(axis=1)
    options[absent, -1] = labels[absent]
    return options
