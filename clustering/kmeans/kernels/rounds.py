"""Lloyd's rounds on quantised rows, in which a cluster's rows meet only the centres near their own."""

import numpy as np

from clustering.jit import Array, jit
from clustering.neighbours.nearest import squared_distance
from clustering.neighbours.quantised import ROWS, fill_scores, pack, prefetch_words, quantise, score_room
from clustering.simd.vectors import LANES, greatest, least, load, splat
from clustering.simd.words import least_value, numbered, without

_AHEAD = 4  # rows
_PLACES, _FAR = 64, np.float32(2.0**127)  # the most centres in a list; and above any finite score, with place 0


@jit
def labelled(labels: Array) -> Array:
    """The rows whose label is not -1. A branch on that would be mispredicted in every loop."""
    rows, count = np.empty(len(labels), np.uint32), 0
    for i in range(len(labels)):
        rows[np.uint64(count)] = i
        count += labels[i] >= 0
    return rows[:count]


@jit
def fill_close(labels: Array, scores: Array, margin: float, groups: Array) -> None:
    """groups = the labels, or -1 for a row whose second centre is farther by more than `margin`."""
    pairs = scores.ravel()  # with a constant stride and no branch, the loop vectorises
    for i in range(len(labels)):
        groups[i] = labels[i] | (np.int32(pairs[2 * i + 1] - pairs[2 * i] <= margin) - 1)


@jit
def add_by_label(labels: Array, w: Array, values: Array, totals: Array) -> None:
    """Of w * values, into totals[label + 1]."""
    for i in range(len(labels)):
        totals[np.uint32(labels[i] + 1)] += w[i] * values[i]


@jit
def list_moves(old: Array, new: Array, touched: Array, filled: Array) -> Array:
    """The rows whose label changed. Marks at label + 1 the clusters that they touch, and those with any row."""
    rows, count = np.empty(len(new), np.uint32), 0
    for i in range(len(new)):
        rows[np.uint64(count)], filled[np.uint32(new[i] + 1)] = i, True
        count += old[i] != new[i]
    for i in rows[:count]:
        touched[old[i] + 1] = touched[new[i] + 1] = True
    return rows[:count]


@jit
def sort_by_label(labels: Array, edges: Array, order: Array) -> None:
    """order[edges[j] : edges[j + 1]] = the rows of label j. `edges` starts as zeros; label -1 is left out."""
    rows, places = labelled(labels), np.empty(len(edges), np.int64)
    for i in rows:
        edges[np.uint32(labels[i] + 1)] += 1
    for j in range(len(edges) - 1):
        places[j] = edges[j]
        edges[j + 1] += edges[j]
    for i in rows:
        label = np.uint32(labels[i])
        order[np.uint64(places[label])] = i
        places[label] += 1


@jit
def search_nearby(
    words: Array,
    scales: Array,
    squares: Array,
    centre_words: Array,
    centre_scales: Array,
    centre_squares: Array,
    nearby: Array,
    edges: Array,
    order: Array,
    found: Array,
    scores: Array,
) -> None:
    """For each of the rows order[edges[j] : edges[j + 1]]: the nearest two of the centres nearby[j]."""
    room = score_room()
    for j in range(len(nearby)):
        rows = order[edges[j] : edges[j + 1]]
        if len(rows):
            panels, factors, lengths = pack(centre_words, centre_scales, centre_squares, nearby[j])
            for lo in range(0, len(rows), ROWS):
                hi = min(lo + ROWS, len(rows))
                fill_scores(
                    words, scales, squares, rows, lo, hi, panels, factors, lengths, 0, len(factors), room
                )
                _take_two(room, len(factors), rows[lo:hi], nearby[j], found, scores)


@jit(borrow=True)
def _take_two(room: Array, span: int, rows: Array, names: Array, found: Array, scores: Array) -> None:
    """Each score carries its place in its low bits. A centre at infinity is given as the first of `names`."""
    far = splat(_FAR)
    for p, i in enumerate(rows):
        lows = nexts = far
        for j in range(0, span, LANES):
            tile = numbered(least(load(room, p * span + j), far), _PLACES - 1, j)
            lows, nexts = least(lows, tile), least(nexts, greatest(lows, tile))
        first = least_value(lows)
        for rank, value in enumerate((first, least_value(without(lows, first, nexts)))):
            place = np.float32(value).view(np.int32) & (_PLACES - 1) if value < _FAR else 0
            found[i, rank] = names[place]
            scores[i, rank] = room[np.uint64(p * span + place)] if value < _FAR else np.inf


@jit
def choose(found: Array, scores: Array, groups: Array, w: Array, weights: Array, labels: Array) -> float:
    """Move each row to one of its nearest two, by Hartigan's rule: a row takes its pull on a centre with it.

    Rows of group -1 stay. Returns the SSE that the moves would save, each taken alone.
    """
    saved = 0.0
    for i in labelled(groups):
        own, labels[i] = labels[i], found[i, 0]
        if own == found[i, 0] or own == found[i, 1]:
            mine = 0 if own == found[i, 0] else 1
            other, rest = found[i, 1 - mine], weights[own] - w[i]
            stay = scores[i, mine] * weights[own] / rest if rest > 1e-6 * w[i] else 0.0
            go = scores[i, 1 - mine] * (weights[other] / (weights[other] + w[i]) if weights[other] > 0 else 1)
            labels[i] = other if go < stay else own
            saved += w[i] * (stay - go) if go < stay else 0.0
        else:
            saved += w[i] * (scores[i, 1] - scores[i, 0])  # at least
    return saved


@jit
def move_rows(
    words: Array,
    scales: Array,
    w: Array,
    rows: Array,
    old: Array,
    new: Array,
    lo: int,
    hi: int,
    sums: Array,
    weights: Array,
) -> None:
    """Update the sums (k, d) and weights of the clusters lo to hi, in order, for these rows' new labels."""
    own = np.empty(len(rows), np.uint32)
    for labels, sign in ((old, -1.0), (new, 1.0)):
        count = 0
        for i in rows:
            own[np.uint64(count)] = i
            count += (lo <= labels[i]) & (labels[i] < hi)
        _add_rows(words, scales, w, own[:count], labels, sign, sums, weights)


@jit(borrow=True)
def _add_rows(
    words: Array, scales: Array, w: Array, rows: Array, labels: Array, sign: float, sums: Array, weights: Array
) -> None:
    for p, i in enumerate(rows):
        prefetch_words(words, rows[min(p + _AHEAD, len(rows) - 1)])
        total, row, factor = sums[labels[i]], words[i], sign * w[i] * scales[i]
        for f in range(len(row)):
            total[f] += factor * row[f]
        weights[labels[i]] += sign * w[i]


@jit
def move_centres(
    sums: Array,
    weights: Array,
    chosen: Array,
    pole: Array,
    overshoot: float,
    words: Array,
    scales: Array,
    squares: Array,
) -> None:
    """Quantise the chosen clusters' means, carried on by `overshoot`, and at distance 1 from any pole."""
    target, origin = np.empty((1, sums.shape[1])), np.empty(sums.shape[1])
    for f in range(len(origin)):
        origin[f] = 0
    for j in chosen:
        ahead, behind = (1 + overshoot) / weights[j], overshoot * scales[j]
        for f in range(len(origin)):
            target[0, f] = sums[j, f] * ahead - words[j, f] * behind
        if len(pole):
            square = squared_distance(target, 0, pole.reshape(1, -1), 0)
            stretch = 1 / np.sqrt(square) if square else 1.0
            for f in range(len(pole)):
                target[0, f] = pole[f] + (target[0, f] - pole[f]) * stretch
        quantise(target, origin, 1.0, words[j : j + 1], scales[j : j + 1], squares[j : j + 1])
