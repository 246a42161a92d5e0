"""All that evaluation gathers while the rows are being labelled."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from clustering.blocks import Block
from clustering.evaluation.contingency import Contingency, contingency, merge_contingencies
from clustering.evaluation.strata import Sample, default_sample_rows, draw_sample, merge_samples
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.summaries.moments import ClusterMoments, cluster_moments, merge_cluster_moments

MOST_CLASSES = 100_000  # a truth column with more is an id, and its table would grow with the rows


@dataclass(frozen=True, eq=False)
class Tally:
    metric: Metric
    moments: ClusterMoments
    drawn: Sample
    sample_rows: int
    has_truth: bool
    contingency: Contingency | None
    """None without truth, or with more than MOST_CLASSES."""

    @property
    def n_clusters(self) -> int:
        return self.drawn.n_clusters

    @property
    def complete(self) -> bool:
        """Whether the sample is every row of positive weight."""
        return bool(len(self.drawn) == self.moments.members.sum())

    def by_label(self, values: Array) -> Array:
        """A field of `moments`, indexed by label, with noise last."""
        return self.moments.spread(values, self.n_clusters)

    @cached_property
    def sample(self) -> Sample:
        """The rows drawn, weighted to stand for all."""
        whole = self.drawn.sums() == self.by_label(self.moments.members)
        return self.drawn.standing_for(self.by_label(self.moments.weights), whole[self.drawn.strata])


def tally(
    block: Block,
    labels: Array,
    n_clusters: int,
    seed: int,
    metric: Metric,
    table: pa.Table | None = None,
    truth: pa.Array | pa.ChunkedArray | None = None,
    sample_rows: int | None = None,
    n_rows: int = 0,
) -> Tally:
    """One block's share. `table` holds the same rows in the data's own units, and `truth` their classes."""
    size = sample_rows or default_sample_rows(block.x.shape[1])
    return Tally(
        metric,
        cluster_moments(metric.cartesian(block.x), block.w, labels),
        draw_sample(block, labels, n_clusters, seed, size, table, n_rows),
        size,
        truth is not None,
        None if truth is None else _bounded(contingency(labels, truth, block.weights)),
    )


def merge_tallies(parts: list[Tally]) -> Tally:
    first, tables = parts[0], [part.contingency for part in parts if part.contingency is not None]
    return Tally(
        first.metric,
        merge_cluster_moments([part.moments for part in parts]),
        merge_samples([part.drawn for part in parts], first.sample_rows),
        first.sample_rows,
        first.has_truth,
        _bounded(merge_contingencies(tables)) if len(tables) == len(parts) else None,
    )


def _bounded(table: Contingency) -> Contingency | None:
    return table if len(table.classes) <= MOST_CLASSES else None
