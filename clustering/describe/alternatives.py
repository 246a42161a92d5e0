"""What other settings of a density method would give, from refits of a few thousand rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from clustering.blocks import parallel_map
from clustering.errors import InputError
from clustering.evaluation.tally import Tally
from clustering.evaluation.verdict.stability import subset
from clustering.model import Algorithm
from clustering.spec import AlgorithmSpec

_ROWS, _MOST_TRIALS = 5_000, 5
_LENGTH_FACTORS, _COUNT_FACTORS = (0.5, 1.5, 2, 4), (0.5, 2)
_COUNTS = ("n_bins", "min_cluster_size", "min_samples")
# A sample stands for all rows if the run's own settings give about this run in it.
_NOISE_SLACK, _COUNT_SLACK = 0.1, 2


def other_settings(tally: Tally, algorithm: Algorithm, spec: AlgorithmSpec, seed: int) -> dict[str, Any] | None:
    """`trials`: each change to `spec`, with its clusters, noise and largest share; and the `rows` fitted.

    None where a sample is too sparse for these settings.
    """
    rows = tally.sample.without_table().thin(_ROWS, 0)
    exact, part = (
        tally.complete and len(rows) == len(tally.sample),
        subset(rows, np.arange(len(rows)), tally.metric),
    )

    def trial(change: Mapping[str, float]) -> dict[str, Any] | None:
        try:
            changed = type(spec).model_validate(spec.model_dump() | dict(change))
            labels = algorithm.fit(part, changed, seed).model.label(part.collect()[0])
        except (InputError, ValidationError):
            return None
        shares = np.bincount(labels + 1, rows.w) / rows.w.sum()
        found = {"n_clusters": int(np.count_nonzero(shares[1:])), "noise_share": float(shares[0])}
        return {"settings": dict(change), **found, "largest_share": float(shares[1:].max(initial=0))}

    if not exact:
        weights, same = rows.sums(rows.w), trial({})
        counts = same and sorted([same["n_clusters"], np.count_nonzero(weights[:-1])])
        if not (same and counts) or counts[1] > _COUNT_SLACK * max(counts[0], 1):
            return None
        if abs(same["noise_share"] - weights[-1] / weights.sum()) > _NOISE_SLACK:
            return None
    trials = list(filter(None, parallel_map(trial, _changes(spec))))
    return {"rows": len(rows), "exact": exact, "trials": trials} if trials else None


def _changes(spec: AlgorithmSpec) -> list[dict[str, float]]:
    """Of the first length that is set, and then of the counts."""
    values = spec.model_dump()
    lengths = [name for name in spec.length_fields if isinstance(values[name], float) and values[name] > 0]
    changes = [{name: float(f"{values[name] * f:.2g}")} for name in lengths[:1] for f in _LENGTH_FACTORS]
    for name in _COUNTS:
        if isinstance(count := values.get(name), int) and count > 1:
            changes += [{name: new} for f in _COUNT_FACTORS if (new := max(round(count * f), 2)) != count]
    return changes[:_MOST_TRIALS]
