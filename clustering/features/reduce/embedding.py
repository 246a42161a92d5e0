"""The nonlinear extraction: a sample's neighbour graph is laid out, and other rows are placed among it."""

from dataclasses import dataclass, replace

import numpy as np

from clustering.blocks import Rows
from clustering.features.encode.steps import Extraction
from clustering.features.specs import ExtractSpec
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.metrics.wide import DIRECTIONS, FEWEST_DIRECTED
from clustering.neighbours.layout import Layout
from clustering.summaries.poisson import sample
from clustering.summaries.twins import without_twins

_ROWS = 30_000  # laid out in a few seconds, on one thread
_FITTED_ROWS = 4_000  # for the linear likeness


@dataclass(frozen=True, eq=False)
class Embedding(Extraction):
    """`mean` and `loadings` are a linear likeness of the layout. They explain it, and place no row."""

    layout: Layout

    @property
    def feature_names(self) -> list[str]:
        return [f"nb{i + 1}" for i in range(len(self.loadings))]

    def __call__(self, x: Array) -> Array:
        return self.layout(x).astype(x.dtype, copy=False)


def fit_embedding(rows: Rows, spec: ExtractSpec, names: list[str], seed: int) -> Embedding:
    count, usual = int(spec.n_components), DIRECTIONS if rows.n_features >= FEWEST_DIRECTED else Metric.name
    x = without_twins(sample(rows, _ROWS, seed, "layout"))[0].x
    layout = Layout.of(x, Metric(spec.metric or usual), count, seed, rows.blocks.local)
    layout = replace(layout, positions=layout.positions - layout.positions.mean(axis=0))
    x, positions = (part[:: 1 + len(x) // _FITTED_ROWS].astype(np.float64) for part in (x, layout.positions))
    centred = x - x.mean(axis=0)
    directions = centred.T @ positions  # one step of partial least squares
    loadings = directions @ np.linalg.lstsq(centred @ directions, positions)[0]
    return Embedding(spec.method, names, x.mean(axis=0), loadings.T.copy(), np.ones(count), None, layout)
