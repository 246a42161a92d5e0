"""Starting centres from the quick search: on the driver's threads, or cell by cell on the workers."""

import functools
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from clustering.blocks import Rows, stream
from clustering.jit import Array
from clustering.kmeans import quick
from clustering.kmeans.cells import CENTRES_PER_CELL, Cells
from clustering.kmeans.centres import CLEARLY_WORSE, unit_rows
from clustering.kmeans.sketch import gathered, pilot_of, sketch
from clustering.kmeans.specs import StartedSpec
from clustering.neighbours.quantised import rounding
from clustering.summaries.equal_rows import group_equal

_PILOT_ROWS, _PILOT_ROWS_PER_CELL = 512, 128
_MOST_CENTRES = 4096  # searched as one: beyond, a row's meeting with every centre is most of the time
_FLOAT_NOISE, _CLEAR = 1e-7, 30  # of a score, over a row's squared length; and how far the SSE must be above it


class Quick(NamedTuple):
    centres: Array
    shares: Array
    """Of the summary's weight."""
    summary_rows: int
    warm: bool


def quick_start(rows: Rows, spec: StartedSpec, seed: int, previous: Array | None) -> Quick | None:
    """None where 16 bits can't tell the clusters apart, which includes too few distinct rows."""
    k = spec.n_clusters
    cells = k // CENTRES_PER_CELL if k > _MOST_CENTRES else 0
    pilot, frame = pilot_of(rows, max(_PILOT_ROWS, _PILOT_ROWS_PER_CELL * cells), seed, spec.spherical)
    wanted, sample = spec.quick_rows(rows.n_features), frame.points(pilot.x, pilot.w)
    if cells:
        summary = Cells.of(sketch(rows, frame, wanted, seed), sample, cells, seed)
        search, size = summary.search, summary.n_rows
    else:
        points = gathered(rows, frame, wanted, seed)
        search, size = functools.partial(quick.search, points), len(points.w)
    tried = [search(k, stream(seed, "quick", number)) for number in range(spec.starts(once=True))]
    best = min(filter(None, tried), key=attrgetter("sse"), default=None)
    # Rounding errors are spread evenly, so their mean square is a third of the greatest.
    noise = (
        (rounding(rows.n_features) ** 2 / 3 + _FLOAT_NOISE) * np.median(sample.rows.squares) * rows.total_weight
    )
    if best is None or not _CLEAR * noise < best.sse < np.inf:
        return None
    warm = None
    if previous is not None and len(previous) == k:
        start, twins = (
            frame.points(previous, np.ones(k)).rows,
            np.delete(np.arange(k), group_equal(previous)[0]),
        )
        start.put(twins, sample.rows.take(np.arange(len(twins)) % len(pilot)))
        warm = search(k, seed, start)
        warm = warm if warm and warm.sse <= CLEARLY_WORSE * best.sse else None
    best = warm or best
    centres = frame.restored(best.centres.points())
    return Quick(
        unit_rows(centres) if spec.spherical else centres, best.weights / best.weights.sum(), size, bool(warm)
    )
