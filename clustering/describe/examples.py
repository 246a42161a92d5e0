"""Real rows that stand for each cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clustering.describe.spelling import plain
from clustering.evaluation.coordinates import coordinates
from clustering.evaluation.tally import Tally
from clustering.summaries.moments import cluster_moments

_TYPICAL_ROWS = 3
_MANY_CLUSTERS, _CELLS_OF_MANY = 200, 4  # beyond this many, each gets one row, with this many of its cells


def typical_rows(tally: Tally, ids: Sequence[str], names: Sequence[str]) -> list[list[dict[str, Any]]]:
    """The sampled rows nearest to each cluster's mean. `names` has the most telling columns first."""
    rows, k = tally.sample, tally.n_clusters
    count, names = (_TYPICAL_ROWS, names) if k <= _MANY_CLUSTERS else (1, names[:_CELLS_OF_MANY])
    points = coordinates(rows.x, rows.numbers, tally.metric)
    moments = cluster_moments(points, rows.w, rows.labels)
    squares = np.square(points - moments.spread(moments.means, k)[rows.labels]).sum(axis=1)
    order = np.lexsort((squares, rows.strata))
    strata = rows.strata[order]
    chosen = order[(np.arange(len(order)) - np.searchsorted(strata, strata) < count) & (strata < k)]
    assert rows.table is not None
    cells = {name: list(map(plain, rows.table[name].take(chosen).to_pylist())) for name in {*ids, *names}}
    typical: list[list[dict[str, Any]]] = [[] for _ in range(k)]
    for i, (label, row) in enumerate(
        zip(rows.labels[chosen].tolist(), rows.numbers[chosen].tolist(), strict=True)
    ):
        id_, values = ({name: cells[name][i] for name in some} for some in (ids, names))
        typical[label].append({"row": row, "id": id_, "values": values})
    return typical
