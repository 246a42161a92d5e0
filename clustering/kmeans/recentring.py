"""Refining a tree of splits on all rows.

A pass sums the rows of each leaf. Those sums merge into every node's, so one pass measures all splits, and
gives each a Lloyd step.
"""

import heapq
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.jit import Array
from clustering.kmeans.centres import moved_centres
from clustering.kmeans.specs import BisectingKMeansSpec
from clustering.kmeans.tree import Splits
from clustering.summaries.any_rows import cluster_sums
from clustering.summaries.moments import Moments, merge_moments
from clustering.summaries.rounding import coarse
from clustering.summaries.sums import Sums

# To take the place of one of the summary's splits. Neither is refined yet, so a closer lead says little.
_CLEARLY_BETTER = 1.05


class Measured(NamedTuple):
    splits: Splits
    leaves: Moments
    """Of all rows."""
    passes: int = 1

    @staticmethod
    def of(rows: Rows, splits: Splits, anchors: Array) -> "Measured":
        """One pass. `anchors` holds a point of each leaf."""
        sums = rows.reduce(_leaf_sums, add, splits, anchors)
        return Measured(splits, Moments(sums.weights, anchors + sums.shifts, sums.scatter))

    def sides(self) -> list[tuple[Moments, Moments]]:
        """The rows on either side of each split."""
        nodes, sides = [Moments(*leaf) for leaf in zip(*self.leaves, strict=True)], []
        for split, parent in reversed(list(enumerate(self.splits.parents))):
            sides.append((nodes[parent], nodes[split + 1]))
            nodes[parent] = merge_moments(sides[-1])
        return sides[::-1]


def best_splits(tree: Measured, spec: BisectingKMeansSpec) -> Measured:
    """The splits that all rows prefer, of those on offer: a summary can misjudge a small group's weight."""
    if not (sides := tree.sides()):
        return tree
    children, leaves = tree.splits.nodes()[0], [merge_moments(sides[0])]
    parents, taken, offered = [], [], [(0.0, 0, 0)]
    while offered and len(leaves) < spec.n_clusters:
        _, split, parent = heapq.heappop(offered)
        leaves[parent], second = sides[split]
        leaves.append(second)
        parents.append(parent)
        taken.append(split)
        for leaf, child in zip((parent, len(taken)), children[2 * split + 1 : 2 * split + 3], strict=True):
            if child >= 0:
                whole, halves = (
                    sum(_sse(node, spec) for node in part) for part in ([leaves[leaf]], sides[child])
                )
                priority = spec.priority(whole, whole - halves, leaves[leaf].weight)
                priority /= _CLEARLY_BETTER if child >= spec.n_clusters - 1 else 1
                heapq.heappush(offered, (-float(coarse(np.array(priority))), child, leaf))
    return Measured(Splits(np.array(parents), tree.splits.pairs[taken]), _stacked(leaves))


def recentred(rows: Rows, tree: Measured, spec: BisectingKMeansSpec) -> Measured:
    """After Lloyd's steps of all splits together, until one would save at most `tol` of their SSE."""
    while tree.passes < spec.max_iter and len(tree.splits.parents):
        weights, means, scatter = _stacked([side for pair in tree.sides() for side in pair])
        points = tree.splits.pairs.reshape(means.shape)
        sums = Sums(weights, (means - points) * weights[:, None], scatter)
        moved, gains = moved_centres(points, sums, spec.spherical)
        # The last digits follow the blocks, and would break ties on a border.
        steps = coarse(moved - points, np.sqrt(scatter / weights)[:, None])
        if gains.sum() <= spec.tol * (scatter.sum() + gains.sum()) or (points + steps == points).all():
            break
        splits = tree.splits._replace(pairs=(points + steps).reshape(tree.splits.pairs.shape))
        found = Measured.of(rows, splits, tree.leaves.mean)._replace(passes=tree.passes + 1)
        if not found.leaves.weight.all():  # a split higher up took all of a small leaf's rows
            return tree._replace(passes=found.passes)
        tree = found
    return tree


def _sse(node: Moments, spec: BisectingKMeansSpec) -> float:
    """On the sphere, a centre lies beyond the mean, at length 1."""
    short = 1 - np.sqrt((node.mean * node.mean).sum()) if spec.spherical else 0.0
    return float(node.squares + node.weight * short * short)


def _stacked(nodes: list[Moments]) -> Moments:
    return Moments(*map(np.array, zip(*nodes, strict=True)))


def _leaf_sums(block: Block, splits: Splits, anchors: Array) -> Sums:
    return cluster_sums(block.x, block.w, splits.leaves(block.x), anchors)
