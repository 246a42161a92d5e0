"""The quick search's summary: a sample of the rows, quantised on the workers."""

from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Blocks, Rows, parallel_map, stream
from clustering.jit import Array
from clustering.kmeans.partition import Points
from clustering.neighbours.nearest import frozen, squared_distances
from clustering.neighbours.quantised import Quantised, quantise
from clustering.summaries.poisson import sample
from clustering.summaries.priority import row_keys
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

_ORIGIN_ROWS = 64  # any point among the rows will do
_FAR = 4.0  # times the pilot's mean squared distance: beyond it, a row's chance grows with its own


class Frame(NamedTuple):
    """Where quantised rows are measured from, and in what unit."""

    origin: Array
    unit: float
    spherical: bool
    far: float
    """The squared distance from the origin at which rows start to be rare."""
    pilot_rows: int

    @property
    def pole(self) -> Array:
        return np.pad(-self.origin, (0, len(self.origin) % 2)) if self.spherical else np.empty(0)

    def points(self, x: Array, w: Array) -> Points:
        return Points(Quantised.of(x, self.origin, self.unit), w, self.pole)

    def restored(self, centres: Array) -> Array:
        return self.origin + self.unit * centres[:, : len(self.origin)]


def pilot_of(rows: Rows, size: int, seed: int, spherical: bool) -> tuple[Summary, Frame]:
    """One pass."""
    pilot = sample(rows, size, seed, "pilot")
    origin = np.median(pilot.x[:: -(-len(pilot) // _ORIGIN_ROWS)], axis=0).astype(np.float64)
    squares = _squares(pilot.x, origin)
    unit = 1.0 if spherical else float(np.sqrt(np.median(squares) or squares.max() or 1))
    return pilot, Frame(origin, unit, spherical, _FAR * float(squares.mean()) or np.inf, len(pilot))


def sketch(rows: Rows, frame: Frame, size: int, seed: int) -> Blocks[Points]:
    """Lazy. Every row of positive weight if there are at most `size`; else about `size`, and the far ones."""
    return rows.blocks.map(_draw, frame, *_odds(rows, size, seed))


def gathered(rows: Rows, frame: Frame, size: int, seed: int) -> Points:
    """The same rows, on the driver."""
    if not rows.blocks.at_hand:
        return Points.join(sketch(rows, frame, size, seed).collect())
    # Rows that are here already are written straight to their place, which halves the memory.
    blocks = rows.blocks.collect()
    drawn = parallel_map(_kept, blocks, frame, *_odds(rows, size, seed))
    edges = np.cumsum([0, *(len(w) for _, w in drawn)])
    whole = Quantised.empty(edges[-1], rows.n_features)

    def write(i: int) -> None:
        part = (field[edges[i] : edges[i + 1]] for field in whole)
        quantise(frozen(blocks[i].x[drawn[i][0]]), frame.origin, frame.unit, *part)

    parallel_map(write, range(len(blocks)))
    return Points(whole, np.concatenate([w for _, w in drawn]), frame.pole)


def _odds(rows: Rows, size: int, seed: int) -> tuple[float | None, int]:
    rate = size / float(coarse(np.array(rows.total_weight))) if rows.n_rows > size else None
    return rate, stream(seed, "sketch")


def _draw(block: Block, frame: Frame, rate: float | None, key: int) -> Points:
    kept, w = _kept(block, frame, rate, key)
    return frame.points(block.x[kept], w)


def _kept(block: Block, frame: Frame, rate: float | None, key: int) -> tuple[Array | slice, Array]:
    """Which rows, and what each stands for."""
    w = block.weights
    if rate is None:
        kept = w > 0
    else:
        # The cap keeps a far group that the pilot missed from outgrowing the sample.
        rates = rate * np.clip(_squares(block.x, frame.origin) / frame.far, 1, frame.pilot_rows)
        kept, w = row_keys(block, key, block.w) < rates, np.maximum(w, 1 / rates)
    return slice(None) if kept.all() else kept, w[kept]


def _squares(x: Array, origin: Array) -> Array:
    return squared_distances(x, origin[None], np.zeros(len(x), np.int32))
