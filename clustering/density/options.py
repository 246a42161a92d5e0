"""The options that all four algorithms honour in the same way: `row_weight` and `assign_noise`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clustering.blocks import Block, Rows, add
from clustering.density.models import DensityModel, NoiseAssigned
from clustering.model import Algorithm, Fit

_SHARES, _FEWEST_SHARES = (
    2.0,
    10,
)  # this many weights that sum to less are shares: no cluster could weigh enough


def density_algorithm(fit: Callable[[Rows, Any, int], Fit]) -> Algorithm:
    return Algorithm(partial(_fit, fit))


def _fit(fit: Callable[[Rows, Any, int], Fit], rows: Rows, spec: Any, seed: int) -> Fit:
    unit = _automatic_unit(rows, spec) if spec.row_weight == "auto" else spec.row_weight
    if unit == 1 or not rows.weighted:
        found = fit(rows, spec, seed)
    else:
        found = fit(replace(rows, blocks=rows.blocks.map(_in_rows, unit)), spec, seed)
        used = {"row_weight": unit}
        found = replace(found, details=found.details | used, resolved=found.resolved | used)
    if not spec.assign_noise:
        return found
    assert isinstance(found.model, DensityModel)
    return replace(found, model=NoiseAssigned(found.model), labels=None)


def _automatic_unit(rows: Rows, spec: Any) -> float:
    if rows.total_weight >= rows.n_rows:
        return 1.0
    counted = rows.reduce(_count_weighted, add)
    shares = rows.total_weight < _SHARES and counted >= _FEWEST_SHARES
    automatic = "auto" in (spec.min_samples, spec.min_cluster_size)
    return min(rows.total_weight / counted, 1.0) if shares or automatic else 1.0


def _count_weighted(block: Block) -> int:
    return int(np.count_nonzero(block.weights))


def _in_rows(block: Block, unit: float) -> Block:
    return block._replace(w=block.weights / unit)
