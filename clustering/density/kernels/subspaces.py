"""Cutting a subspace's dense cells by one more column."""

from typing import NamedTuple

import numpy as np

from clustering.jit import Array, jit

_LIFT, _SIGMAS = 1.2, 4.0  # a dense cell exceeds its expected count by this factor and this many deviations


class Faces(NamedTuple):
    """The rows of cell j are rows[starts[j] : starts[j + 1]]."""

    rows: Array
    w: Array
    """Of those rows."""
    starts: Array
    surprise: Array
    unit: float
    """A typical row's weight, which sets the size of chance differences."""
    least: float


@jit
def cut(faces: Faces, codes: Array, chances: Array, cells: Array, surprise: Array) -> tuple[int, float]:
    """Counts the dense cells, and sums their weights times their surprise. Each row's bin is in `codes`.

    Unless they are empty, `cells` gets each of the rows' dense cell or -1, and `surprise` each cell's.
    """
    counts, names = np.zeros(len(chances)), np.empty(len(chances), np.int32)
    found, gain, deviations = 0, 0.0, _SIGMAS / 2 * np.sqrt(faces.unit)
    for j in range(len(faces.starts) - 1):
        rows, w, total = faces.rows[faces.starts[j] : faces.starts[j + 1]], faces.w[faces.starts[j] :], 0.0
        for p, i in enumerate(rows):
            counts[codes[i]] += w[p]
            total += w[p]
        for code in range(len(chances)):
            count, counts[code], names[code] = counts[code], 0, -1
            expected = total * chances[code]
            # On the square-root scale a count's deviation is a half, whatever its mean.
            if count >= max(faces.least, _LIFT * expected) and count >= (np.sqrt(expected) + deviations) ** 2:
                own = faces.surprise[j] + np.log(count / expected)
                if len(cells):
                    names[code], surprise[found] = found, own
                found, gain = found + 1, gain + count * own
        for p in range(len(rows) if len(cells) else 0):
            cells[faces.starts[j] + p] = names[codes[rows[p]]]
    return found, gain
