"""A run's `model/`: preparation and clusters together, as JSON and arrays."""

import hashlib
import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from clustering.features.encode.preparation import Preparation
from clustering.features.profile.columns import Profile
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from clustering.stored import flatten, library_records, restore
from covey.errors import InputError
from covey.runs.migrations import format_version, require_format, upgraded
from covey.runs.output import read_json
from covey.stores.filesystem import explained, filesystem, write_whole

RECORDS = {
    **library_records(),
    "run.outcome": "covey.stages.values.Outcome",
    "run.model": "covey.runs.models.RunModel",
}


@dataclass(frozen=True, eq=False)
class RunModel:
    job: str
    algorithm: str
    source: dict[str, Any]
    """What new input inherits from the training job's."""
    preparation: Preparation
    metric: Metric
    clusters: Model
    ids: Array
    """The published id of each of the model's clusters."""
    next_id: int
    """Ids below this are in use or retired."""
    names: list[str]
    profile: Profile
    """The training columns, against which drift is measured."""
    items: list[str]
    """For a dissimilarity matrix with names: the training rows, to which new rows give their distances."""
    shares: Array | None
    """Of the training weight in each cluster, with noise last."""
    distances: Array | None
    """The training rows' mean distance in each cluster, for models that give distances."""


def pack(value: Any, algorithm: str) -> tuple[dict[str, Any], bytes]:
    arrays: dict[str, Any] = {}
    state, archive = flatten(value, arrays, RECORDS), io.BytesIO()
    np.savez(archive, allow_pickle=False, **arrays)
    digest = hashlib.sha256(archive.getbuffer()).hexdigest()
    header = {
        "format_version": format_version(),
        "algorithm": algorithm,
        "arrays_sha256": digest,
        "state": state,
    }
    return header, archive.getvalue()


def unpack(header: dict[str, Any], archive: bytes, where: str) -> Any:
    version = require_format(header, f"{where}/model.json")
    if hashlib.sha256(archive).hexdigest() != header.get("arrays_sha256"):
        raise InputError(f"{where}/arrays.npz is damaged or cut short: its checksum differs. Restore it.")
    try:
        arrays = dict(np.load(io.BytesIO(archive), allow_pickle=False))
        return restore(upgraded(header["state"], arrays, version), arrays, RECORDS)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{where}/model.json is damaged, or from a newer covey: {error!r}.") from None


def save_model(model: RunModel, run: str) -> None:
    header, archive = pack(model, model.algorithm)
    write_whole(f"{run}/model/arrays.npz", archive)
    write_whole(f"{run}/model/model.json", json.dumps(header, allow_nan=False).encode())


def read_model(run: str) -> RunModel:
    folder = f"{run}/model"
    header = read_json(f"{folder}/model.json")
    if header is None:
        raise InputError(f"{folder}/model.json is missing. Restore it.")
    with explained(f"{folder}/arrays.npz", "read"):
        archive = filesystem(folder).cat_file(f"{folder}/arrays.npz")
    model = unpack(header, archive, folder)
    if not isinstance(model, RunModel):
        raise InputError(f"{folder}/model.json holds no model. Restore it.")
    return model
