"""The rows' density and neighbours, found once, against which any clustering's borders can be measured.

A border is looked at in three ways, because each is blind to something:

- along the line that best tells the two clusters apart, which is the most sensitive view of compact clusters;
- at the density's saddle between them, which suits any shape;
- by the neighbours that link them, which also shows a narrow neck.
"""

from typing import Any, NamedTuple

import numpy as np

from clustering.evaluation.coordinates import principal_axes
from clustering.evaluation.valleys.kernels import scan_pairs, sum_clusters, sum_crossings
from clustering.hierarchy.basins import flooded
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.mixture.model import MixtureModel
from clustering.neighbours.kdtree import Edges
from clustering.neighbours.lists import Lists, affinities, nearest_lists, reachabilities

FINE, LINKED, BROAD = 5, 10, 24  # neighbours: of a sharp density, of the links, and of a smooth density
_FINE_LEVEL, _BROAD_LEVEL, _AFFINITY, _STRETCH = range(4)  # an edge's marks
_AXES = 20  # lines are sought among this many main axes
_PASSES = 200  # the most prominent of the density, among which each cluster's own are sought
_LIKELIHOOD_VALUES = 8_000  # of the rows on which a mixture's likelihood is taken
_RIVALS = 3  # a cluster is compared with this many others: those that it has most links with
_MOST_DIMENSIONS = 5.0  # beyond this, a ratio of radii no longer gives a ratio of densities
_RIDGE = 1e-6  # of the variance, so that every cluster's matrix has an inverse
_TINY = 1e-12  # of the longest edge: stands for a distance of zero under a logarithm


class Survey(NamedTuple):
    """One clustering's borders and clusters."""

    pairs: Array
    """(borders, 2) neighbouring clusters."""
    measurements: dict[str, Array]
    """A value for each border, each on a scale where a few units are a lot."""
    sizes: Array
    nats: float
    """What a row costs to encode, with its cluster, if each cluster is a Gaussian."""
    gain: float
    """The nats that this saves over one Gaussian."""
    explained: float
    """The share of the variance that lies between the clusters."""
    crossing: float
    """The share of the links that cross a border."""
    means: Array
    spreads: Array
    """The clusters' covariances. Both are on the terrain's axes."""


class Terrain:
    """Of three or more Euclidean points, with the lists of their BROAD neighbours if those are at hand."""

    def __init__(self, points: Array, lists: Lists | None = None) -> None:
        lists = lists or nearest_lists(Metric(), points, BROAD)
        self.edges, self.n = lists.edges(LINKED), len(points)
        self.far = lists.rows[:, :BROAD][:, ::-6][:, :2]  # clusters that run side by side share many of these
        tiny = _TINY * (self.edges.lengths.max() or 1)
        radii = [np.maximum(lists.radii(count), tiny) for count in (FINE, BROAD)]
        levels = [np.log(reachabilities(self.edges, part)) for part in radii]
        stretches = np.log(
            np.maximum(self.edges.lengths, tiny) / np.maximum(*radii[0][np.array(self.edges[:2])])
        )
        self.marks = np.column_stack([*levels, affinities(self.edges, lists.radii(LINKED)), stretches])
        self.passes = Edges(*(part[-_PASSES:] for part in flooded(lists, np.ones(self.n), FINE)))
        ends = radii[0][self.passes.first], radii[0][self.passes.second]
        steps = np.linalg.norm(points[self.passes.first] - points[self.passes.second], axis=1)
        self.pass_marks = np.column_stack(
            [np.log1p(self.passes.lengths), np.log(np.max([*ends, steps], axis=0))]
        )
        steps = np.log(np.maximum(lists.distances[:, :BROAD], tiny))
        flatness = (steps[:, -1:] - steps[:, :-1]).mean(axis=1)  # 1 / dimension (Levina and Bickel, 2004)
        x = principal_axes(points.astype(np.float64), np.ones(self.n), _AXES)[0]
        self.d, self.variance = x.shape[1], float(x.var(axis=0).sum()) or 1.0
        self.rows = np.column_stack([x, *np.log(radii), flatness])
        whole = np.atleast_2d(np.cov(x.T, bias=True)) + np.eye(self.d) * self._prior(self.variance, self.n)
        self.nats = np.linalg.slogdet(whole)[1] / 2 + self._penalty(1)
        self.usual_radius, self.links = np.median(self.rows[:, -2]), self.marks[:, 2].sum()

    def survey(self, labels: Array) -> Survey:
        """For int32 labels 0 to k - 1, all in use."""
        d, sizes = self.d, np.bincount(labels)
        k, starts, grouped = len(sizes), np.append(0, np.cumsum(sizes)), np.empty_like(self.rows)
        scatter, sums, least = np.zeros((k, d, d)), np.zeros((k, k, 5)), np.full((k, k, 4), np.inf)
        means = sum_clusters(self.rows, labels, d, grouped, starts, scatter)
        sum_crossings(self.edges.first, self.edges.second, self.marks, labels, sums, least)
        variances, shares = np.einsum("kff->k", scatter) / sizes, sizes / self.n
        spreads = scatter / sizes[:, None, None] + self._prior(variances, sizes)[:, None, None] * np.eye(d)
        volumes = np.linalg.slogdet(spreads)[1] / 2

        pairs = _rivals(sums[..., _AFFINITY])
        total, lowest = sums[*pairs.T].T, least[*pairs.T].T
        lines, distance, gain = _between(pairs, sizes, means[:, :d], spreads, volumes)
        few, many = np.sort(sizes[pairs]).T
        dimensions = 1 / np.clip(means[pairs, -1].mean(axis=1), 1 / _MOST_DIMENSIONS, 1)
        scans = np.empty((len(pairs), 4))
        scan_pairs(grouped, starts, pairs, lines, lowest[:2].T.copy(), dimensions, scans)
        fine, broad = means[pairs, d : d + 2].max(axis=1).T  # the sparser side's log radii
        inner_prominence, inner_level = self._inner_passes(labels, means[:, d])[pairs].max(axis=1).T
        far = np.bincount((labels[:, None] * k + labels[self.far]).ravel(), minlength=k * k).reshape(k, k)

        def density(log_radii: Array) -> Array:
            return np.arcsinh(np.clip(dimensions * log_radii, -12, 12))

        measurements = {
            "rows": np.log(few),
            "imbalance": np.log(many / few),
            "dimensions": np.log(dimensions),
            "breadth": np.log(few) / dimensions,
            "freedom": np.sqrt(d / (few + many)),
            "links": np.log(total[_AFFINITY] + 0.02),
            "fine_saddle": density(lowest[_FINE_LEVEL] - fine),
            "broad_saddle": density(lowest[_BROAD_LEVEL] - broad),
            "border_density": density(total[_BROAD_LEVEL] / total[-1] - broad),
            "fine_prominence": np.log1p(scans[:, 2]),
            "broad_prominence": np.log1p(scans[:, 3]),
            "contrast": density(np.ptp(means[pairs, d + 1], axis=1)),
            "sparseness": density(broad - self.usual_radius),
            "dip_errors": np.log1p(scans[:, 0]),
            "dip_depth": scans[:, 1],
            "distance": np.log(np.clip(distance, 0.7, 6)),
            "gaussian_gain": np.arcsinh(3 * np.minimum(gain, 2)),
            "crossings": np.log(total[-1]),
            "shortest_link": np.clip(lowest[_STRETCH], -2, 2.5),
            "inner_prominence": inner_prominence,
            "saddle_over_inner": np.clip(lowest[_FINE_LEVEL] - inner_level, -1.5, 1.5),
            "far_crossings": np.log1p((far + far.T)[*pairs.T]),
        }
        nats = shares @ (volumes - np.log(shares)) + self._penalty(k)
        explained, crossing = 1 - shares @ variances / self.variance, sums[..., _AFFINITY].sum() / self.links
        return Survey(
            pairs, measurements, sizes, nats, self.nats - nats, explained, crossing, means[:, :d], spreads
        )

    def _inner_passes(self, labels: Array, usual_levels: Array) -> Array:
        """(k, 2): the greatest prominence and level of a pass within each cluster, for a border to beat."""
        inner, home = np.column_stack([np.zeros(len(usual_levels)), usual_levels]), labels[self.passes.first]
        inside = home == labels[self.passes.second]
        np.maximum.at(inner, home[inside], self.pass_marks[inside])
        return inner

    def mixture_nats(self, survey: Survey) -> float:
        """What a row costs to encode without its cluster, under the mixture of the clusters' Gaussians."""
        model = MixtureModel("full", survey.sizes / self.n, survey.means.copy(), survey.spreads)
        rows = self.rows[:: -(-self.n * self.d // _LIKELIHOOD_VALUES), : self.d]
        return self._penalty(len(survey.sizes)) - float(model.log_density(rows).mean())

    def _prior(self, variance: Any, rows: Any) -> Any:
        """What d + 1 imagined rows, round and of a cluster's own spread, add to each of its variances."""
        return variance / rows * (1 + 1 / self.d) + _RIDGE * self.variance

    def _penalty(self, k: int) -> float:
        """BIC's, in nats for each row."""
        return float(k * (self.d + 1) * (self.d + 2) / 4 * np.log(self.n) / self.n)


def _rivals(links: Array) -> Array:
    """(borders, 2), from the upper triangle of the links between clusters."""
    both, chosen = links + links.T, np.zeros(links.shape, bool)
    np.put_along_axis(chosen, np.argsort(-both, kind="stable")[:, :_RIVALS], True, axis=1)
    return np.ascontiguousarray(np.argwhere((chosen | chosen.T) & (links > 0)))


def _between(pairs: Array, sizes: Array, means: Array, spreads: Array, volumes: Array) -> tuple[Array, ...]:
    """For each pair: Fisher's line, scaled to put the means at 0 and 1; their distance along it, over the sum
    of the standard deviations; and the nats for each row that two Gaussians save over one."""
    (a, b), shares = pairs.T, sizes[pairs] / sizes[pairs].sum(axis=1, keepdims=True)
    offsets, both = means[b] - means[a], spreads[pairs]
    lines = np.linalg.solve(both.sum(axis=1), offsets[..., None])[..., 0]
    lines /= np.maximum(np.einsum("pf,pf->p", lines, offsets), 1e-100)[:, None]
    deviations = np.sqrt(np.einsum("psf,pf->ps", (both @ lines[:, None, :, None])[..., 0], lines)).sum(axis=1)
    merged = np.einsum("ps,psfg->pfg", shares, both)
    merged += shares.prod(axis=1)[:, None, None] * offsets[:, :, None] * offsets[:, None]
    gain = np.linalg.slogdet(merged)[1] / 2 - (shares * (volumes[pairs] - np.log(shares))).sum(axis=1)
    distance = np.divide(1, deviations, out=np.zeros(len(pairs)), where=deviations > 0)
    return np.column_stack([lines, -np.einsum("pf,pf->p", lines, means[a])]), distance, gain
