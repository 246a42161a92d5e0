"""Breathing for the quick search: the centres missed least go to the clusters that gain most from a split."""

import numpy as np

from clustering.jit import Array
from clustering.kmeans.kernels.halves import fill_winners
from clustering.kmeans.partition import Partition
from clustering.neighbours.quantised import Quantised

_TRIAL_ITERATIONS = 2
_REACH = (
    0.4  # of the way to a far row, for a trial's second centre: in many dimensions no other row is half way
)


def swap(state: Partition, nearby: Array, tried: Array, random: np.random.Generator) -> float:
    """Split those of the clusters `tried` that are worth a centre. Returns the share of the SSE saved."""
    if not len(tried):
        return 0.0
    halves, gains = _trial_splits(state, tried, random)
    losses = state.totals(state.scores[:, 1] - state.scores[:, 0])
    names, spared, saved = np.full(halves.k + 1, -1, np.int32), np.zeros(state.k, bool), 0.0
    cheapest = iter(np.argsort(losses, kind="stable").tolist())
    for split in np.argsort(-gains, kind="stable").tolist():
        if spared[tried[split]]:
            continue
        spared[tried[split]] = True
        dropped = next((j for j in cheapest if not spared[j]), None)
        if dropped is None or not losses[dropped] < gains[split]:
            break
        spared[dropped] = spared[nearby[dropped, :2]] = True  # two close centres each seem useless
        names[2 * split + 1] = dropped
        saved += gains[split] - losses[dropped]
    if not saved:
        return 0.0
    is_dropped = np.isin(np.arange(state.k + 1), names)  # the last is for rows without a label
    sse, orphans = state.sse().sum(), np.flatnonzero(is_dropped.take(state.labels))
    split_off = names.take(halves.labels)
    labels = np.where(split_off >= 0, split_off, state.labels)
    labels[orphans] = -1
    state.relabel(labels.copy())
    state.search_all(orphans)
    labels[orphans] = state.found[orphans, 0]
    state.relabel(labels)
    return float(saved / sse)


def _trial_splits(state: Partition, tried: Array, random: np.random.Generator) -> tuple[Partition, Array]:
    """A partition whose clusters 2i and 2i + 1 are the halves of tried[i], and the SSE that each saves."""
    places = np.full(state.k + 1, -1, np.int32)
    places[tried] = np.arange(len(tried))
    groups = places[state.labels]
    members = np.flatnonzero(groups >= 0)
    # The fourth power of the distance finds a small group that has no centre, beside a large one that has.
    odds = state.points.w[members] * np.square(state.scores[members, 0], dtype=np.float64)
    remote = np.full(len(tried), -1)
    fill_winners(groups[members], odds / random.standard_exponential(len(members)), remote)
    own = state.centres.take(tried).points()
    pairs = np.repeat(own, 2, axis=0)
    pairs[1::2] += _REACH * (state.points.rows.take(members[remote]).points() - own)
    halves = Partition(state.points, Quantised.of(pairs))
    for _ in range(_TRIAL_ITERATIONS):
        halves.search_nearby(np.arange(halves.k, dtype=np.int32).reshape(-1, 2), groups)
        halves.step(groups)
    pairs, one, other = halves.centres.points(), halves.weights[::2], halves.weights[1::2]
    apart = np.square(pairs[::2] - pairs[1::2]).sum(axis=1)
    return halves, apart * one * other / np.where(one * other > 0, one + other, 1)
