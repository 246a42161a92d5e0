"""Why a row is in its cluster and not in the runner-up, column by column.

A distance is a sum of one term for each feature, and so is a mixture's log density. A column's part is what its
terms add towards the runner-up's landmark, less what they add towards that of the row's own cluster.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clustering.describe.landmarks import landmarks, rivals
from clustering.describe.units import own_units
from clustering.features.encode.preparation import Preparation
from clustering.jit import Array
from clustering.metrics.distance import ASYMMETRIC, NUMERIC
from clustering.metrics.metric import Metric
from clustering.mixture.model import MixtureModel
from clustering.model import NOISE, Model

SIZES, DISTANCE = "(cluster sizes)", "(distance)"  # parts that belong to no column


class Explanation(NamedTuple):
    """For the rows that the preparation kept."""

    kept: Array | None
    labels: Array
    runners_up: Array
    """NOISE where there is no other cluster. For noise, the nearest cluster."""
    parts: dict[str, Array]
    """By column: positive for the row's own cluster, negative for the runner-up. A row's sizes add up to 1."""
    values: dict[str, tuple[pa.Array, pa.Array]]
    """By column that has units: the own cluster's landmark, and the runner-up's."""
    landmark: str


def explain(table: pa.Table, start: int, preparation: Preparation, model: Model, metric: Metric) -> Explanation:
    x, kept = preparation.transform(table, start)
    labels, marks = model.label(x), landmarks(model)
    if isinstance(model, MixtureModel):
        own, other = labels, _second_likeliest(model, x, labels)
    else:
        own, other = rivals(marks, metric, x, labels)
    runners_up = np.append(marks.labels, NOISE)[other]
    a, b = (np.full((len(x), marks.x.shape[1]), np.nan) for _ in range(2))
    for points, at in ((a, own), (b, other)):
        points[at >= 0] = marks.x[at[at >= 0]]
    if metric.precomputed:
        near, far = (x[np.arange(len(x)), np.nan_to_num(points[:, 0]).astype(int)] for points in (a, b))
        parts = {DISTANCE: np.sign(far - near * (own >= 0)) * (other >= 0)}
        return Explanation(kept, labels, runners_up, parts, {}, marks.noun)

    x, extra = x.astype(np.float64), {}
    if metric.traits.on_sphere and not metric.traits.geographic:  # a direction is shown at the row's own length
        a, b = (_unit(points) * np.linalg.norm(x, axis=1, keepdims=True) for points in (a, b))
    here = np.where((own >= 0)[:, None], a, x)  # noise is set against the nearest cluster alone
    if isinstance(model, MixtureModel):
        terms = _surprises(model, x, other) - _surprises(model, x, own)
        extra[SIZES] = np.log(model.weights[own] / model.weights[other])
    else:
        terms = _terms(metric, x, b) - _terms(metric, x, here)
    if (extraction := preparation.extraction) is not None:
        # Linear, so each component's term is shared among its inputs: exactly, for squared distances.
        preparation, matrix = replace(preparation, extraction=None), extraction.loadings.T * extraction.factors
        inverse, inputs = np.linalg.pinv(matrix), preparation.transform(table, start)[0]
        terms = 2 * (inputs - extraction.mean - (here + b) / 2 @ inverse) * ((here - b) @ matrix.T)
        a, b, extra = a @ inverse + extraction.mean, b @ inverse + extraction.mean, {}
    sources = np.array(preparation.sources)
    parts = {
        name: np.nansum(terms[:, sources == name], axis=1) for name in dict.fromkeys(sources.tolist())
    } | extra
    whole = sum(np.abs(part) for part in parts.values())
    parts = {name: part * (other >= 0) / np.where(whole > 0, whole, 1) + 0.0 for name, part in parts.items()}
    ours, theirs = own_units(preparation, a), own_units(preparation, b)
    values = {name: (ours[name], theirs[name]) for name in ours}
    return Explanation(kept, labels, runners_up, parts, values, marks.noun)


def _unit(x: Array) -> Array:
    lengths = np.linalg.norm(x, axis=1, keepdims=True)
    return x / np.where(lengths > 0, lengths, 1)


def _terms(metric: Metric, x: Array, points: Array) -> Array:
    """(rows, features), whose sum for a row rises with its distance from its point."""
    traits = metric.traits
    if traits.geographic:  # the haversine formula's two terms
        terms = np.sin((x - points) / 2) ** 2
        terms[:, 1] *= np.cos(x[:, 0]) * np.cos(points[:, 0])
        return terms
    if traits.matching:
        x, points = metric.embed(x), metric.embed(points)
        _, _, kinds, weights = metric.measure(x.shape[1])
        apart = np.abs(x - points)
        weights = weights * ~(np.isnan(apart) | ((kinds == ASYMMETRIC) & (x == 0) & (points == 0)))
        terms = weights * np.where(kinds == NUMERIC, np.fmin(apart, 1), apart > 0)
        return terms / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    apart = np.nan_to_num(np.abs(x - points))
    if power := 2 if traits.by_chord else metric.p if traits.takes_p else traits.power:
        return apart**power
    return apart * (np.arange(x.shape[1]) == apart.argmax(axis=1)[:, None])  # the widest alone counts


def _second_likeliest(model: MixtureModel, x: Array, labels: Array) -> Array:
    if model.n_clusters < 2 or not len(x):
        return np.full(len(x), -1)
    joint = model.log_joint(np.require(x, np.float64, ["C", "W"]))[:, : len(x)]
    joint[labels, np.arange(len(x))] = -np.inf
    return joint.argmax(axis=0)


def _surprises(model: MixtureModel, x: Array, components: Array) -> Array:
    """(rows, features), whose sum for a row is minus the log density of its component, but for a constant."""
    terms = np.zeros_like(x)
    for j in np.unique(components[components >= 0]).tolist():
        rows, factor = components == j, model.factors[j % len(model.factors)]
        offsets = x[rows] - model.means[j]
        pulls = offsets @ factor @ factor.T if model.has_matrices else offsets * factor**2
        terms[rows] = offsets * pulls / 2 - np.log(np.diag(factor) if model.has_matrices else factor)
    return terms
