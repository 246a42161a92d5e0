"""Tonight's rows as the previous model sees them.

The two inputs may share no rows. So a sample of the new ones is labelled twice: by the previous model, with its
own preparation, and by the new one.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import Blocks, add, stream, uniforms
from clustering.describe.overlap import Overlap
from clustering.features.arrow import row_weights
from clustering.features.encode.preparation import Preparation, complete_rows
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.summaries.coreset import summarise
from covey.runs.models import RunModel
from covey.stages.labelling import kept_starts
from covey.stages.values import Prepared

_SUMMARY_ROWS, _MOST_VALUES = 20_000, 2**22
_ROWS_PER_CLUSTER = 50
_DESERTED = 0.01  # of the clusters, which may lack rows in a warm start
# Every row has a nearest old cluster. Beyond this many of its mean distances, that says nothing of descent.
_REACH = 4.0
_CLEAR_MARGIN = 0.6  # unless every other old cluster is much farther still


class _Seen(NamedTuple):
    x: Any
    """In the new preparation."""
    w: Array
    labels: Array
    within_reach: Array


@dataclass(frozen=True, eq=False)
class PreviousView:
    previous: RunModel
    blocks: Blocks[_Seen]
    """One summary at hand; or for so many clusters that it would be large, a lazy sample of each block."""

    def centres(self) -> Array | None:
        """The previous clusters' means in the new preparation, if nearly all of them still have rows."""
        sums, weights = self.blocks.reduce(_sums, add, len(self.previous.ids))
        if len(empty := np.flatnonzero(weights == 0)) > _DESERTED * len(weights):
            return None
        sources = np.arange(len(weights))
        sources[empty] = np.argsort(-weights, kind="stable")[
            : len(empty)
        ]  # twins, which the solver moves apart
        return sums[sources] / weights[sources, None]

    def overlap(self, model: Model) -> Overlap:
        """Old ids against the new model's labels."""
        return self.blocks.reduce(_overlap, Overlap.merge, self.previous.ids, model)


def view_of(prepared: Prepared, previous: RunModel) -> PreviousView:
    job, preparation, rows, k = prepared.job, prepared.preparation, prepared.rows, max(len(previous.ids), 1)
    table = prepared.ingested.table(*preparation.columns, *previous.preparation.columns, job.input.weight)
    size = max(min(_SUMMARY_ROWS, _MOST_VALUES // rows.n_features), _ROWS_PER_CLUSTER * min(k, 32))
    if size < min(_ROWS_PER_CLUSTER * k, rows.n_rows):
        sampling = stream(job.seed, "bridge"), max(_ROWS_PER_CLUSTER * k, 10 * _SUMMARY_ROWS) / rows.n_rows
        blocks = table.blocks.map(_see_block, table.starts, sampling, preparation, job.input.weight, previous)
        return PreviousView(previous, blocks)
    summary = summarise(rows, Metric(job.metric, geometry=rows.geometry), size, job.seed, min(k, 256))
    raw = pa.concat_tables(table.blocks.reduce(_take, add, kept_starts(rows), summary.numbers, preparation))
    return PreviousView(previous, Blocks.of([_see(raw, summary.x, summary.w, previous)]))


def _take(block: pa.Table, start: int, numbers: Array, preparation: Preparation) -> list[pa.Table]:
    kept = complete_rows(block, preparation.columns) if preparation.prepare.missing == "drop" else None
    places = np.arange(len(block)) if kept is None else np.flatnonzero(kept)
    lo, hi = np.searchsorted(numbers, [start, start + len(places)])
    return [block.take(places[numbers[lo:hi] - start])]


def _see_block(
    block: pa.Table,
    start: int,
    sampling: tuple[int, float],
    preparation: Preparation,
    weight: str | None,
    previous: RunModel,
) -> _Seen:
    raw = block.filter(uniforms(sampling[0], start, len(block)) < sampling[1])
    x, kept = preparation.transform(raw)
    raw = raw if kept is None else raw.filter(kept)
    w = row_weights(raw, weight, 0)
    return _see(raw, x, np.ones(len(raw)) if w is None else w, previous)


def _see(raw: pa.Table, x: Any, w: Array, previous: RunModel) -> _Seen:
    old_x, kept = previous.preparation.transform(raw)
    labels, columns = previous.clusters.assign(old_x)
    within_reach = np.ones(len(labels), bool)
    if "distance" in columns and previous.distances is not None and previous.shares is not None:
        usual = np.maximum(previous.distances, previous.distances @ previous.shares[:-1])
        within_reach = ~(columns["distance"] > _REACH * np.append(usual, 0)[labels] + 1e-9)
        within_reach |= columns.get("margin", 0) > _CLEAR_MARGIN
    return _Seen(x, w, labels, within_reach) if kept is None else _Seen(x[kept], w[kept], labels, within_reach)


def _sums(seen: _Seen, k: int) -> tuple[Array, Array]:
    from scipy.sparse import csr_array, issparse

    members = csr_array((seen.w, (seen.labels + 1, np.arange(len(seen.w)))), (k + 1, len(seen.w)))[1:]
    sums = members @ seen.x
    return sums.toarray() if issparse(sums) else sums, members.sum(axis=1)


def _overlap(seen: _Seen, ids: Array, model: Model) -> Overlap:
    return Overlap.of(np.append(ids, -1)[seen.labels], model.label(seen.x), seen.w, seen.within_reach)
