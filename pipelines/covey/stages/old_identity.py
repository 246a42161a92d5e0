"""Keeping cluster ids from one fit to the next.

The two inputs may share no rows. So a summary of the new rows is labelled twice, by the previous model with
its own preparation and by the new one, and the clusters are matched on that table.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from clustering.blocks import add
from clustering.features.encode.preparation import Preparation, complete_rows
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS
from clustering.model import Model
from clustering.summaries.coreset import summarise
from clustering.summaries.summary import Summary
from covey.errors import InputError
from covey.runs.models import RunModel
from covey.stages.labelling import kept_starts
from covey.stages.values import Prepared

_SUMMARY_ROWS, _ROWS_PER_CLUSTER, _MOST_VALUES = 20_000, 50, 2**23
# Every row has a nearest old cluster. Beyond this many of its mean distances, that says nothing of descent.
_REACH = 4.0
_CLEAR_MARGIN = 0.6  # unless every other old cluster is much farther still
_LEAST_OVERLAP = 0.1  # of a new cluster, for it to take over an id
_LISTED_CELLS = 2_000


@dataclass(frozen=True, eq=False)
class Bridge:
    """A summary of the new rows, as the previous model sees them."""

    previous: RunModel
    summary: Summary
    labels: Array
    within_reach: Array
    has_means: bool

    def centres(self, k: int | None) -> Array | None:
        """The previous clusters' centres in the new preparation, if all k of them still have rows."""
        weights = np.bincount(self.labels + 1, self.summary.w, len(self.previous.ids) + 1)[1:]
        if k != len(weights) or not weights.all():
            return None
        members = [np.flatnonzero(self.labels == j) for j in range(len(weights))]
        if not self.has_means:
            return None
        return np.array([np.average(self.summary.x[rows], 0, self.summary.w[rows]) for rows in members])

    def match(self, model: Model) -> tuple[Array, int, dict[str, Any]]:
        """Each new cluster's id, the next unused id, and the old-to-new table."""
        from scipy.sparse import coo_array, eye_array, hstack
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        old_ids, k = self.previous.ids, model.n_clusters
        new, w = model.label(self.summary.x), self.summary.w / self.summary.w.sum()
        both = (new >= 0) & (self.labels >= 0) & self.within_reach
        overlap = coo_array((w[both], (new[both], self.labels[both])), (k, len(old_ids)))
        overlap.sum_duplicates()
        overlap.data[overlap.data < _LEAST_OVERLAP * np.bincount(new + 1, w, k + 1)[1:][overlap.row]] = 0
        overlap.eliminate_zeros()
        overlap.data += 1
        # A column of its own for each new cluster stands for "no match", so that a full matching exists.
        matched = min_weight_full_bipartite_matching(hstack([overlap, eye_array(k)]).tocsr(), maximize=True)[1]
        fresh = matched >= len(old_ids)
        ids = np.append(old_ids, np.zeros(k, np.int32))[matched].astype(np.int32)
        ids[fresh] = self.previous.next_id + np.arange(fresh.sum())
        before, after = np.append(old_ids, -1)[self.labels], np.append(ids, -1)[new]
        pairs, cell = np.unique(np.column_stack([before, after]), axis=0, return_inverse=True)
        shares = np.bincount(cell.ravel(), w)
        listed = np.sort(np.argsort(-shares, kind="stable")[:_LISTED_CELLS])
        identity = {
            "moved_share": float(w[before != after].sum()),
            "new": sorted(ids[fresh].tolist()),
            "retired": sorted(set(old_ids.tolist()) - set(ids.tolist())),
            "table": [
                {"old": int(pairs[i, 0]), "new": int(pairs[i, 1]), "share": float(shares[i])} for i in listed
            ],
        }
        return ids, self.previous.next_id + int(fresh.sum()), identity


def build_bridge(prepared: Prepared) -> Bridge | str | None:
    """None without a previous run; the reason, where its ids can't carry over."""
    previous, preparation, rows = prepared.ingested.earlier, prepared.preparation, prepared.rows
    if previous is None:
        return None
    before, now = set(previous.preparation.columns), set(preparation.columns)
    if prepared.job.columns is None:  # a column that is empty or constant for a night is drift, and no new job
        now |= before & set(prepared.profile.columns)
    if previous.items != prepared.ingested.items:
        return "The matrix has other items than before, or another order."
    if before != now:
        changes = [
            f"{verb}: {', '.join(sorted(names))}"
            for verb, names in (("new", now - before), ("gone", before - now))
            if names
        ]
        return f"The columns have changed ({'; '.join(changes)})."
    k = max(len(previous.ids), 1)
    size = max(min(_SUMMARY_ROWS, _MOST_VALUES // rows.n_features), _ROWS_PER_CLUSTER * min(k, _SUMMARY_ROWS))
    traits = METRICS[prepared.job.metric]
    has_means = traits.has_means and not traits.geographic  # a mean of angles is no place
    metric = Metric(prepared.job.metric, geometry=rows.geometry)
    summary = summarise(rows, metric, size, prepared.job.seed, min(k, 256))
    table = prepared.ingested.table(*preparation.columns, *before)
    raw = pa.concat_tables(table.blocks.reduce(_take, add, kept_starts(rows), summary.numbers, preparation))
    try:
        previous.preparation.check(raw.schema)
        x, kept = previous.preparation.transform(raw)
    except InputError as error:
        return f"The previous model can't read this input: {error}"
    summary = summary if kept is None else summary.take(kept)
    if not len(x):
        return "The previous model would drop every row of this input."
    labels, columns = previous.clusters.assign(x)
    within_reach = np.ones(len(x), bool)
    if "distance" in columns and previous.distances is not None and previous.shares is not None:
        usual = np.maximum(previous.distances, previous.distances @ previous.shares[:-1])
        within_reach = ~(columns["distance"] > _REACH * np.append(usual, 0)[labels] + 1e-9)
        within_reach |= columns.get("margin", 0) > _CLEAR_MARGIN
    return Bridge(previous, summary, labels, within_reach, has_means)


def _take(block: pa.Table, start: int, numbers: Array, preparation: Preparation) -> list[pa.Table]:
    kept = complete_rows(block, preparation.columns) if preparation.prepare.missing == "drop" else None
    places = np.arange(len(block)) if kept is None else np.flatnonzero(kept)
    lo, hi = np.searchsorted(numbers, [start, start + len(places)])
    return [block.take(places[numbers[lo:hi] - start])]
