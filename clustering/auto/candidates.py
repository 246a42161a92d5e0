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
SURE = 0.95  # a separation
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
    for method, k, labels in _mixtures(arena, ks, len(ks) == 1):
        add(method, MIXTURE, k, labels)
    return _sound(arena, trials) or (trials if len(ks) == 1 else [])


def beyond(arena: Arena, best: Trial, ks: Sequence[int]) -> list[Trial]:
    """Mixtures that `run_trials` can't afford, where the best so far points to them.

    The largest mixture may only be the nearest to a larger one, and clusters that overlap may be Gaussians.
    """
    most = most_components(arena.leaves.x.shape[1], len(ks) == 1)
    if best.family == MIXTURE:
        wanted = range(most + 1, 2 * most + 1) if best.k == most else range(0)
    else:
        wanted = range(max(most + 1, best.k), best.k + 1) if best.separations.min() < SURE else range(0)
    further = _mixtures(arena, [k for k in ks if k in wanted], True)
    trials = ((arena.trial(method.with_k(k), MIXTURE, labels), k) for method, k, labels in further)
    return _sound(arena, [trial for trial, k in trials if trial and trial.k == k])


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


def _mixtures(arena: Arena, ks: Sequence[int], singled_out: bool) -> Iterator[tuple[Method, int, Array]]:
    n, d = arena.leaves.x.shape
    most = most_components(d, singled_out) * arena.metric.traits.straight
    if batch := [k for k in ks if k <= min(most, n // (d + 1))]:
        method = Method.of("gaussian_mixture", arena.asked)
        yield from ((method, k, labels) for k, labels in _swept(arena, method, batch, _MIXTURE_ROWS))


def _sound(arena: Arena, trials: list[Trial]) -> list[Trial]:
    least = min(_FEWEST_ROWS, _LEAST_SHARE * len(arena.at))
    return [trial for trial in trials if trial.survey.sizes.min() >= least]
