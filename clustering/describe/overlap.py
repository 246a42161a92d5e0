"""Two labellings of the same rows, and which new cluster succeeds which old one.

The table is sparse and the matching greedy, so the cost follows the rows and not the square of k.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clustering.blocks import concatenate
from clustering.jit import Array

_LEAST_SHARE = 0.1  # of a new cluster, for it to succeed an old one
_OF_LARGEST = 2 / 3  # of its largest source: a small old cluster can't name the large one that swallowed it


class Overlap(NamedTuple):
    """A cell for each pair of labels that has rows, in order. Noise is -1."""

    old: Array
    new: Array
    rows: Array
    weight: Array
    evidence: Array
    """The weight of the rows that say something of descent."""

    @staticmethod
    def of(old: Array, new: Array, w: Array, telling: Array | bool = True) -> "Overlap":
        return Overlap.merge([Overlap(old, new, np.ones(len(w)), w, w * telling)])

    @staticmethod
    def merge(parts: Sequence["Overlap"]) -> "Overlap":
        old, new, *amounts = concatenate(parts)
        pairs = (old.astype(np.int64) + 1) << 32 | (new.astype(np.int64) + 1)
        _, first, cell = np.unique(pairs, return_index=True, return_inverse=True)
        return Overlap(old[first], new[first], *(np.bincount(cell, amount, len(first)) for amount in amounts))

    def predecessors(self, k: int) -> Array:
        """For each of the k new clusters, the old label that it succeeds, or -1. None is given twice."""
        clustered = (self.old >= 0) & (self.new >= 0) & (self.evidence > 0)
        old, new, evidence = self.old[clustered], self.new[clustered], self.evidence[clustered]
        sizes, largest = np.bincount(self.new + 1, self.weight, k + 1)[1:], np.zeros(k)
        np.maximum.at(largest, new, evidence)
        eligible = np.flatnonzero(evidence >= np.maximum(_LEAST_SHARE * sizes, _OF_LARGEST * largest)[new])
        order = eligible[np.argsort(-evidence[eligible].astype(np.float32), kind="stable")]
        found, taken = [-1] * k, set()
        for label, cluster in zip(old[order].tolist(), new[order].tolist(), strict=True):
            if found[cluster] < 0 and label not in taken:
                found[cluster] = label
                taken.add(label)
        return np.array(found, np.int32)

    def agreement(self) -> float:
        """From 0 for unrelated labellings to 1 where one only splits the other's clusters.

        It is Goodman and Kruskal's tau (1954) in the better direction, less what chance gives on few rows.
        """
        shares, n = self.weight / self.weight.sum(), self.rows.sum()
        sides = [np.unique(labels, return_inverse=True)[1] for labels in (self.old, self.new)]
        totals = [np.bincount(side, shares) for side in sides]
        taus = []
        for side, given, told in zip(sides, totals, totals[::-1], strict=True):
            blind, chance = told @ told, (len(given) - 1) / max(n - 1, 1)
            tau = (shares @ (shares / given[side]) - blind) / (1 - blind) if len(told) > 1 else 1.0
            taus.append((tau - chance) / (1 - chance) if chance < 1 else 0.0)
        return float(max(taus))
