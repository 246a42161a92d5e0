"""A quick search for many centres among wide rows, at a few times the cost of labelling the rows once.

Rows join in stages that grow fourfold, and each meets every centre only then. In the rounds between, a
cluster's rows meet only the centres nearest to their own, and most rounds take only the rows near a border.
Centres overshoot their means, which about halves the rounds. While it pays, `swaps` moves misplaced centres.
Where a few axes hold much of the variance, all that is done on those, and only the last rounds at full width.
"""

from typing import NamedTuple

import numpy as np

from clustering.blocks import generator
from clustering.jit import Array
from clustering.kmeans.kernels.halves import fill_winners
from clustering.kmeans.kernels.rounds import fill_close, labelled
from clustering.kmeans.partition import Partition, Points, shortlists
from clustering.kmeans.swaps import swap
from clustering.neighbours.index import Sketch
from clustering.neighbours.quantised import Quantised
from clustering.summaries.equal_rows import group_equal

_FIRST_ROWS, _GROWTH = 24, 4  # the fewest rows for each centre in the first stage; and each stage over the last
_NEARBY, _MORE_NEARBY = 32, 64  # centres that a cluster's rows meet in a round
_MANY_VALUES = 2**18  # of all centres: from here, rounds cost little beside a row's meeting with them all
_ROUNDS = 8  # in a stage
_LEAST_GAIN, _LAST_GAIN = 2e-3, 4e-4  # the share of the SSE that earns another round; and in the last stage
_AXES, _MORE_AXES, _MORE_FROM, _AXES_ROWS = 64, 96, 512, 1_024
_HELD, _OVER_CHANCE = 0.6, 1.3  # the share of the variance that the axes must hold; and over any so many
_CLOSE, _WHOLE_EVERY = 0.3, 2  # the share of rows that a round takes; and the rounds that take them all
OVERSHOOT = 0.8
_SWAPS, _SWAP_GAIN = 8, 2e-3  # in a stage; and the share of the SSE that earns another
_WIDER = 1.5
_SAMPLED, _SPARES = 2_048, 8_192  # rows for a quantile; and among which a centre may find one of its own
_TRIED = 4  # one cluster in this many is split on trial
_STRAYS = 16  # one row in this many meets every centre again


class Found(NamedTuple):
    centres: Quantised
    weights: Array
    sse: float


def search(points: Points, k: int, seed: int, start: Quantised | None = None) -> Found | None:
    """k centres that are each some row's nearest. None if fewer rows differ."""
    if len(points.w) < k:
        return None
    random = generator(seed)
    axes = None if start is not None else _main_axes(points, random)
    state = partition(points, k, random, start) if axes is None else _by_axes(points, axes, k, random)
    if not state.weights.all():
        return None
    witnesses = points.rows.take(closest_members(state.labels, state.scores[:, 0], k))
    return witnessed(Found(state.centres, state.weights, float(state.sse().sum())), witnesses, points.rows)


def _main_axes(points: Points, random: np.random.Generator) -> Array | None:
    """None where they would lose too much, or save too little."""
    n, d = points.rows.words.shape
    if d < 3 * (count := _AXES if d < _MORE_FROM else _MORE_AXES) or n < 6 * _AXES_ROWS:
        return None
    # At one length, so that a far row takes no axis. The last third shows what the axes hold of other rows.
    some = points.rows.words[random.choice(n, 3 * _AXES_ROWS // 2, replace=False)].astype(np.float32)
    sketch, others = Sketch.of(some[:_AXES_ROWS], count, random, rounds=1), some[_AXES_ROWS:]
    held = np.square(sketch(others), dtype=float).sum() * sketch.unit**2
    enough = max(_HELD, _OVER_CHANCE * count / d) * np.square(others - sketch.origin).sum()
    return sketch.axes if held > enough else None


def _by_axes(points: Points, axes: Array, k: int, random: np.random.Generator) -> Partition:
    narrow = partition(points.projected(axes), k, random)
    state = Partition(points, Quantised.of(np.zeros((k, axes.shape[1]))))
    state.relabel(narrow.labels)
    state.scores, nearby = narrow.scores, _nearby(narrow)
    _round(state, nearby, overshoot=OVERSHOOT)
    _settle(state, nearby, _LAST_GAIN)
    state.finish()
    return state


def partition(points: Points, k: int, random: np.random.Generator, start: Quantised | None = None) -> Partition:
    """From a `start`, no centre is swapped. A cluster is empty only if fewer than k rows differ."""
    n = len(points.w)
    order = np.argsort(random.standard_exponential(n) / points.w)  # no two are equal
    state = Partition(points, points.rows.take(order[:k]) if start is None else start.take(np.arange(k)))
    stops, usual = [n], np.full(k, 0.0 if start is None else np.inf)
    while start is None and stops[0] // _GROWTH >= _FIRST_ROWS * k:
        stops.insert(0, stops[0] // _GROWTH)
    for joined, stop in zip([0, *stops], stops, strict=False):
        for _ in range(1 if joined else 2):  # the first centres are rows, whose neighbours say little
            state.search_all(np.sort(order[joined:stop]))
            state.step(state.found[:, 0])
        nearby = _nearby(state)
        _round(state, nearby, close=joined > 0)
        swaps = 0
        while swaps < _SWAPS and (saved := swap(state, nearby, _suspects(state, usual), random)):
            nearby, swaps = _nearby(state), swaps + 1
            _round(state, nearby, strays=True)
            if saved < _SWAP_GAIN:
                break
        _settle(state, nearby, _LAST_GAIN if stop == n else _LEAST_GAIN)
        usual = _WIDER * state.mean_squares()  # from here on, only a cluster that new rows widen may be split
    state.finish()
    return state


def witnessed(best: Found, witnesses: Quantised, spares: Quantised) -> Found | None:
    """Centre j moves onto the row witnesses[j] if it isn't that row's nearest, so that no cluster is empty.

    Where two witnesses are equal, one of the `spares` stands in. None if too few of those differ.
    """
    centres, everyone = best.centres, np.arange(len(best.weights))
    found, scores = (field[:, 0] for field in shortlists(witnesses, everyone, centres, 1))
    lost, moved = np.flatnonzero(found != everyone), np.zeros(len(everyone), bool)
    if len(lost) and len(twins := np.delete(everyone, group_equal(witnesses.points())[0])):
        spares = spares.take(np.arange(0, len(spares.words), 1 + len(spares.words) // _SPARES))
        firsts = group_equal(np.concatenate([witnesses.points(), spares.points()]))[0] - len(everyone)
        if len(fresh := firsts[firsts >= 0][: len(twins)]) < len(twins):
            return None
        witnesses.put(twins, spares.take(fresh))
        lost = np.union1d(lost, twins)
    while len(lost):
        moved[lost] = True
        centres.put(lost, witnesses.take(lost))
        rivals = shortlists(witnesses, everyone, centres.take(lost), 1)[1][:, 0]
        lost = np.flatnonzero((rivals <= scores) & ~moved)
    return best


def closest_members(labels: Array, squares: Array, k: int) -> Array:
    members = np.full(k, -1)
    fill_winners(labels, -squares.astype(np.float64), members)
    return members


def _nearby(state: Partition) -> Array:
    return state.neighbours(_NEARBY if state.sums.size < _MANY_VALUES else _MORE_NEARBY)


def _settle(state: Partition, nearby: Array, gain: float) -> None:
    enough = gain * state.sse().sum()
    for turn in range(1, 1 + _ROUNDS):
        if not _round(state, nearby, close=turn % _WHOLE_EVERY > 0, overshoot=OVERSHOOT) > enough > 0:
            break


def _round(
    state: Partition, nearby: Array, close: bool = False, strays: bool = False, overshoot: float = 0.0
) -> float:
    """Of all rows, or those `close` to a border. Returns the SSE that was saved."""
    groups = state.labels
    if close:
        some = np.sort(np.diff(state.scores[labelled(groups)[:: 1 + len(groups) // _SAMPLED]])[:, 0])
        fill_close(state.labels, state.scores, some[int(_CLOSE * len(some))], groups := np.empty_like(groups))
    state.search_nearby(nearby, groups)
    if strays:  # the rows farthest from their centres may belong to a new one that is no neighbour
        some = np.sort(state.scores[groups >= 0, 0][::8])
        state.search_all(np.flatnonzero(state.scores[:, 0] > some[-1 - len(some) // _STRAYS]))
    return state.step(groups, overshoot)


def _suspects(state: Partition, usual: Array) -> Array:
    """The clusters of most SSE, among those wider than `usual`."""
    sse = np.where(state.mean_squares() > usual, state.sse(), 0)
    return np.argsort(-sse, kind="stable")[: min(-(-state.k // _TRIED), np.count_nonzero(sse))]
