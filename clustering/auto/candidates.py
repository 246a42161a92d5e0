"""The candidates: round clusters, Gaussians, peaks of density and linked groups, each at every promising k."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from clustering.auto.arena import Arena, Method, Trial
from clustering.auto.specs import most_components
from clustering.blocks import parallel_map
from clustering.evaluation.contingency import contingency
from clustering.evaluation.scores.external import Agreement
from clustering.hierarchy.basins import link_basins
from clustering.hierarchy.specs import AgglomerativeClusteringSpec
from clustering.hierarchy.tree import cut_labels, most_clusters
from clustering.jit import Array

FAMILIES = COMPACT, MIXTURE, DENSITY, GRAPH = "compact", "mixture", "density", "graph"
"""From the plainest, which wins among equal clusterings."""

TREES = ((DENSITY, 10), (DENSITY, 4), (DENSITY, 24), (GRAPH, 12), (GRAPH, 6), (GRAPH, 24))  # and neighbours
_COMPACT_ROWS, _MIXTURE_ROWS, _ROWS_PER_CLUSTER = 1_500, 800, 50
# A k is promising up to this multiple of the most clusters yet seen that may stand apart, and this many more.
_REACH, _SPARES = 1.2, 5
_REFITTED_ROWS, _REPRODUCED = 1_000, 0.9  # among more rows, a mixture has few rival optima; and an ARI
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.05  # a cluster under both is a few stray rows


def run_trials(arena: Arena, ks: Sequence[int]) -> list[Trial]:
    """Ascending ks. Clusterings that spend a cluster on stray rows are left out, unless all do."""
    trials: list[Trial] = []
    ks = [k for k in ks if k <= len(arena.leaves)]
    reach = ks[0] + _SPARES

    def add(method: Method, family: str, k: int, labels: Array) -> None:
        nonlocal reach
        if (trial := arena.trial(method.with_k(k), family, labels)) and (trial.k == k or len(ks) == 1):
            trials.append(trial)
            reach = max(reach, int(_REACH * (2 * trial.separations).clip(max=1).sum()) + _SPARES)

    trees, lists = [arena.tree(family, n_neighbors=neighbours) for family, neighbours in TREES], arena.lists
    linkages = parallel_map(lambda tree: link_basins(lists, arena.leaves.w, tree.spec), trees)
    for (family, _), method, linkage in zip(TREES, trees, linkages, strict=True):
        most = most_clusters(linkage)
        for k in ks:
            if k <= min(reach, most):
                add(method, family, k, cut_labels(linkage, k))
    method, done = Method.compact(arena.asked), 0
    while batch := [k for k in ks if done < k <= reach]:
        done = batch[-1]
        for k, labels in _swept(arena, method, batch, _COMPACT_ROWS):
            add(method, COMPACT, k, labels)
    if batch := _components(arena, ks):
        method = Method.of("gaussian_mixture", arena.asked)
        for k, labels in _swept(arena, method, batch, _MIXTURE_ROWS):
            add(method, MIXTURE, k, labels)
    least = min(_FEWEST_ROWS, _LEAST_SHARE * len(arena.at))
    sound = [trial for trial in trials if trial.survey.sizes.min() >= least]
    return sound or (trials if len(ks) == 1 else [])


def as_fitted(arena: Arena, trial: Trial) -> Trial | None:
    """The trial itself, unless a fit of its own, which searches harder than a sweep, ends somewhere else."""
    if trial.family != COMPACT and (trial.family != MIXTURE or len(arena.leaves) > _REFITTED_ROWS):
        return trial
    fitted = arena.trial(trial.method, trial.family, arena.fitted(trial.method, None))
    if fitted is None or fitted.k != trial.k:
        return None
    table = contingency(fitted.labels, pa.array(trial.labels), np.ones(len(trial.labels)))
    return trial if Agreement(table).ari() >= _REPRODUCED else fitted


def family_of(method: Method) -> str:
    """The family that any algorithm is most like."""
    if method.spec.leaves_noise:
        return DENSITY
    if isinstance(method.spec, AgglomerativeClusteringSpec) and not method.spec.seeks_compact_clusters():
        return GRAPH if method.spec.linkage == GRAPH else DENSITY
    return MIXTURE if "bic" in method.spec.figures else COMPACT


def _swept(arena: Arena, method: Method, ks: list[int], size: int) -> Iterator[tuple[int, Array]]:
    return zip(ks, arena.swept(method, ks, max(size, _ROWS_PER_CLUSTER * ks[-1])), strict=True)


def _components(arena: Arena, ks: Sequence[int]) -> list[int]:
    n, d = arena.leaves.x.shape
    most = most_components(d, len(ks) == 1) * arena.metric.traits.straight
    return [k for k in ks if k <= min(most, n // (d + 1))]
