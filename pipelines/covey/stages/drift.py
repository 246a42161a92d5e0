"""How far this run's input has moved from the data that the earlier model was trained on."""

from typing import Any

import numpy as np

from clustering.describe.drift import column_drift
from clustering.jit import Array
from covey.errors import InputError
from covey.stages.values import Fitted, Prepared

_LEAST_SHARE = 1e-4  # stands in for an empty cluster, whose logarithm PSI can't take


def drifted_columns(prepared: Prepared) -> dict[str, Any] | None:
    """As `column_drift`; None unless the earlier model's columns are all there, and of their kinds."""
    ingested, trained = prepared.ingested, prepared.ingested.earlier
    if trained is None or not set(names := trained.preparation.columns) <= set(prepared.profile.columns):
        return None
    try:
        trained.preparation.check(ingested.table(*names).schema)
    except InputError:
        return None
    found = column_drift(trained.profile, prepared.profile.only(names), trained.preparation)
    if not ingested.matrix:
        return found
    unjudged = {name: column | {"fault": None, "gross": None} for name, column in found["columns"].items()}
    return found | {"columns": unjudged, "gross": []}  # its columns are other rows, not measurements


def measure_drift(fitted: Fitted, shares: Array, distances: Array | None) -> dict[str, Any] | None:
    """`shares` (noise last) and mean `distances` are this run's, for each cluster."""
    trained, outcome = fitted.prepared.ingested.earlier, fitted.outcome
    if trained is None or (found := drifted_columns(fitted.prepared)) is None:
        return None
    drift = {name.removeprefix("max_"): value for name, value in found.items()}
    drift |= {"share_psi": None, "distance_ratio": None, "clusters": []}
    cut_again = fitted.job.model and outcome.model is not trained.clusters
    if trained.shares is None or cut_again or "afresh" in (outcome.identity or {}):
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
