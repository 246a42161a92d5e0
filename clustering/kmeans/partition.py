"""Quantised rows in memory, their clusters, and the steps that the quick search is made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clustering.blocks import parallel_map, runtime, spans
from clustering.jit import Array
from clustering.kmeans.kernels.rounds import (
    add_by_label,
    choose,
    list_moves,
    move_centres,
    move_rows,
    search_nearby,
    sort_by_label,
)
from clustering.neighbours.nearest import frozen
from clustering.neighbours.quantised import Quantised, fill_projections, quantise, score_room
from clustering.neighbours.screened import Centres, fill_screened

_TASK_WORK = 2**24  # products that outweigh the cost of a task
_PROJECTED_ROWS = 2_400


@dataclass(frozen=True, eq=False)
class Points:
    """Quantised rows of positive weight."""

    rows: Quantised
    w: Array
    pole: Array
    """Where centres have length 1: the sphere's middle, in the rows' frame. Otherwise empty."""

    @staticmethod
    def join(parts: list["Points"]) -> "Points":
        edges = np.cumsum([0, *(len(part.w) for part in parts)])
        rows = Quantised.empty(edges[-1], parts[0].rows.words.shape[1])
        parallel_map(lambda i: rows.put(slice(*edges[i : i + 2]), parts[i].rows), range(len(parts)))
        return Points(rows, np.concatenate([part.w for part in parts]), parts[0].pole)

    def take(self, positions: Array) -> "Points":
        return Points(self.rows.take(positions), self.w[positions], self.pole)

    def projected(self, axes: Array) -> "Points":
        """On orthonormal axes (m, d), and off any sphere."""
        (panels, factors, _), out = Quantised.of(axes).packed(), Quantised.empty(len(self.w), len(axes))

        def project(span: tuple[int, int]) -> None:
            tile, origin = np.empty((_PROJECTED_ROWS, len(axes)), np.float32), np.zeros(len(axes))
            for lo in range(*span, len(tile)):
                rows = np.arange(lo, hi := min(lo + len(tile), span[1]), dtype=np.int32)
                fill_projections(*self.rows[:2], rows, panels, factors, tile)
                quantise(frozen(tile[: len(rows)]), origin, 1.0, *(field[lo:hi] for field in out))

        _in_parts(project, len(self.w), len(self.w) * axes.size)
        return Points(out, self.w, np.empty(0))


class Partition:
    """Its steps run on this process's threads. How they split the work changes no result."""

    def __init__(self, points: Points, centres: Quantised) -> None:
        """No row has a cluster yet."""
        n, (k, d) = len(points.w), centres.words.shape
        self.points, self.centres, self.k = points, centres, k
        self.labels = np.full(n, -1, np.int32)
        self.found, self.scores = np.full((n, 2), -1, np.int32), np.zeros((n, 2), np.float32)
        """Each row's nearest two centres when it was last searched, and their squared distances."""
        self.sums, self.weights, self.overshot = np.zeros((k, d)), np.zeros(k), False

    def sse(self) -> Array:
        """Each cluster's, when its rows were last searched."""
        return self.totals(self.scores[:, 0])

    def mean_squares(self) -> Array:
        return self.sse() / np.where(self.weights > 0, self.weights, 1)

    def totals(self, values: Array) -> Array:
        add_by_label(self.labels, self.points.w, values, totals := np.zeros(self.k + 1))
        return totals[1:]

    def search_all(self, positions: Array) -> None:
        """These rows against every centre."""
        results = shortlists(self.points.rows, positions, self.centres, 2)
        for field, pairs in zip((self.found, self.scores), results, strict=True):
            field.view(np.int64)[:, 0][positions] = pairs.view(np.int64)[:, 0]  # NumPy is slow on short rows

    def search_nearby(self, nearby: Array, groups: Array) -> None:
        """Each row against the centres nearby[its group]. Rows of group -1 are left."""
        edges, order = np.zeros(len(nearby) + 1, np.int64), np.empty(len(groups), np.int32)
        sort_by_label(groups, edges, order)

        def search(span: tuple[int, int]) -> None:
            lists, own = nearby[span[0] : span[1]], edges[span[0] : span[1] + 1]
            search_nearby(*self.points.rows, *self.centres, lists, own, order, self.found, self.scores)

        _in_parts(search, len(nearby), int(edges[-1]) * 64 * self.sums.shape[1])

    def chosen(self, groups: Array) -> tuple[Array, float]:
        """The labels, once the rows just searched (not of group -1) have moved; and the SSE that saves."""
        labels = self.labels.copy()
        return labels, choose(self.found, self.scores, groups, self.points.w, self.weights, labels)

    def step(self, groups: Array, overshoot: float = 0.0) -> float:
        labels, saved = self.chosen(np.ascontiguousarray(groups))
        self.relabel(labels, overshoot)
        return saved

    def relabel(self, labels: Array, overshoot: float = 0.0) -> None:
        """Centres move to their means, and on by the share `overshoot` of that move. An empty one stays."""
        marks = np.zeros((2, self.k + 1), bool)
        changed = list_moves(self.labels, labels, *marks)
        touched, filled = marks[0, 1:] | self.overshot, marks[1, 1:]
        words, scales, _ = self.points.rows

        def move(span: tuple[int, int]) -> None:
            move_rows(
                words, scales, self.points.w, changed, self.labels, labels, *span, self.sums, self.weights
            )
            own = span[0] + np.flatnonzero(touched[slice(*span)])
            kept = filled[own] & (self.weights[own] > 0)
            self.sums[own[~kept]] = self.weights[own[~kept]] = 0  # what is left is rounding
            move_centres(self.sums, self.weights, own[kept], self.points.pole, overshoot, *self.centres)

        _in_parts(move, self.k, (len(changed) + 2 * self.k) * 48 * words.shape[1])
        self.labels, self.overshot = labels, overshoot > 0

    def finish(self) -> None:
        """Put the centres on their means, and give each empty cluster one of the farthest rows."""
        labels, empty = self.labels.copy(), np.flatnonzero(self.weights == 0)
        if len(empty):
            far = np.unique(self.scores[:, 0], return_index=True)[1][::-1]  # no two of them are equal
            far = far[~np.isin(far, np.unique(labels, return_index=True)[1])][
                : len(empty)
            ]  # none is a last row
            labels[far] = empty[: len(far)]
        self.relabel(labels)

    def neighbours(self, count: int) -> Array:
        """(k, count): each centre's nearest, itself among them."""
        return shortlists(self.centres, np.arange(self.k), self.centres, min(count, self.k))[0]


def shortlists(rows: Quantised, positions: Array, centres: Quantised, count: int) -> tuple[Array, Array]:
    """For these rows: the `count` nearest centres, nearest first, and the squared distances."""
    found, scores = (np.empty((len(positions), count), kind) for kind in (np.int32, np.float32))
    positions, ready = positions.astype(np.int32), Centres.of(centres, count)

    def search(span: tuple[int, int]) -> None:
        part = slice(*span)
        fill_screened(*rows, positions[part], ready, True, score_room(), found[part], scores[part])

    _in_parts(search, len(positions), len(positions) * (centres.words.size + 2**14 * count))
    return found, scores


def _in_parts(function: Callable[[tuple[int, int]], None], count: int, work: int) -> None:
    parts = min(work // _TASK_WORK, 2 * runtime().threads)
    if parts < 2:
        function((0, count))
    else:
        parallel_map(function, spans(count, -(-count // parts)))
