"""How far this run's input has moved from the data that the earlier model was trained on."""

from typing import Any

import numpy as np

from clustering.describe.drift import column_drift
from clustering.jit import Array
from covey.stages.values import Fitted

_LEAST_SHARE = 1e-4  # stands in for an empty cluster, whose logarithm PSI can't take


def measure_drift(fitted: Fitted, shares: Array, distances: Array | None) -> dict[str, Any] | None:
    """`shares` (noise last) and mean `distances` are this run's, for each cluster."""
    ingested, outcome = fitted.prepared.ingested, fitted.outcome
    trained = ingested.earlier
    if trained is None or (outcome.identity or {}).get("afresh"):
        return None
    found = column_drift(
        trained.profile, fitted.prepared.profile.only(trained.preparation.columns), trained.preparation
    )
    drift = {name.removeprefix("max_"): value for name, value in found.items()}
    drift |= {"share_psi": None, "distance_ratio": None, "clusters": []}
    if ingested.matrix:  # its columns are other rows, not measurements
        drift["gross"] = []
    if trained.shares is None or (fitted.job.model and outcome.model is not trained.clusters):
        return drift
    before = dict(zip([*trained.ids.tolist(), -1], trained.shares.tolist(), strict=True))
    now = dict(zip([*outcome.ids.tolist(), -1], shares.tolist(), strict=True))
    ids = [id_ for id_ in sorted(before | now) if before.get(id_) or now.get(id_)]
    drift["clusters"] = [
        {"cluster": i, "trained_share": before.get(i, 0.0), "share": now.get(i, 0.0)} for i in ids
    ]
    p, q = (np.maximum([side.get(id_, 0.0) for id_ in ids], _LEAST_SHARE) for side in (before, now))
    drift["share_psi"] = float((q - p) @ np.log(q / p))
    # A refit has a preparation of its own, so only a stored model's distances can be compared.
    if fitted.job.model and distances is not None and trained.distances is not None:
        expected = trained.distances @ shares[:-1]
        drift["distance_ratio"] = float(distances @ shares[:-1] / expected) if expected > 0 else None
    return drift
