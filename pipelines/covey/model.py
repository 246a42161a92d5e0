"""A stored model, as Python's users see it."""

import os
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import is_dask_collection

from clustering.blocks import Runtime
from clustering.blocks.table import Table
from clustering.describe.drift import column_drift
from clustering.features.profile.columns import profile_table
from clustering.jit import Array
from covey.errors import ChecksFailedError, InputError
from covey.job.loading import absolute
from covey.runs.labels import label_columns, labels_frame
from covey.runs.models import RunModel, read_model
from covey.runs.output import find_run
from covey.stages.inheriting import frame_table, queried


def load_model(path: str | os.PathLike[str]) -> "Model":
    """The model of a run, or of an output's current run; local or at an fsspec URL."""
    return Model(read_model(find_run(absolute(os.fspath(path), Path.cwd()))))


class Model:
    """A run's preparation and clusters. It takes frames with the training table's columns and units."""

    def __init__(self, stored: RunModel) -> None:
        self.stored = stored
        self.algorithm, self.n_clusters = stored.algorithm, len(stored.ids)
        self.names: dict[int, str] = dict(sorted(zip(stored.ids.tolist(), stored.names, strict=True)))
        """Each cluster's name, by its id."""
        self.columns, self.feature_names = list(stored.preparation.columns), stored.preparation.feature_names

    def predict(self, frame: Any, allow_drift: bool = False, run_date: date | str | None = None) -> Any:
        """`cluster`, `name` and the scores of each row: a pandas frame indexed as the input; Dask for Dask.

        Raises `ChecksFailedError` where the rows have drifted grossly, as when a unit has changed, unless
        `allow_drift`. A Dask frame is lazy, and is not checked.

        Where the job had a query, it is run on `frame` first, for `run_date`, and the index is the ids.
        """
        frame = queried(frame, self.stored, run_date)
        if is_dask_collection(frame):
            frame = _dask_frame(frame)
            empty = self._predict(frame._meta, nullable=True)
            return frame.map_partitions(self._predict, nullable=True, meta=empty, enforce_metadata=False)
        return self._predict(frame, check=not allow_drift)

    def transform(self, frame: Any, run_date: date | str | None = None) -> Any:
        """The prepared matrix, whose columns are `feature_names`; a Dask array for a Dask frame.

        A row that `prepare.missing: drop` leaves out is all NaN.
        """
        frame = queried(frame, self.stored, run_date)
        if not is_dask_collection(frame):
            return self._transform(frame)
        import dask
        import dask.array as da

        frame = _dask_frame(frame)
        empty, transform = self._transform(frame._meta), dask.delayed(self._transform)
        parts = (transform(part, empty.dtype) for part in frame.to_delayed())
        return da.concatenate([da.from_delayed(part, (np.nan, empty.shape[1]), empty.dtype) for part in parts])

    def explain(self, frame: Any, run_date: date | str | None = None) -> Any:
        """Why each row is where it is: a pandas frame indexed as the input; Dask for Dask.

        It has `cluster`, `name`, `runner_up`, `runner_up_name` and `reason`. For each column there are
        `COLUMN_part`, its signed share in the choice, and the two clusters' values in its own units:
        `COLUMN_cluster` and `COLUMN_runner_up`.
        """
        frame = queried(frame, self.stored, run_date)
        if not is_dask_collection(frame):
            return self._explain(frame)
        frame = _dask_frame(frame)
        return frame.map_partitions(self._explain, meta=self._explain(frame._meta), enforce_metadata=False)

    def _explain(self, frame: Any) -> Any:
        import pandas as pd

        from covey.report.reasons import explained_block

        with Runtime(scheduler="threads").active():
            table = frame_table(frame, self.stored)
            parts = table.blocks.map(explained_block, table.starts, self.stored).collect()
        explained = pa.concat_tables(parts).to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get)
        return explained.set_axis(frame.index) if hasattr(frame, "iloc") else explained

    def _predict(self, frame: Any, check: bool = False, nullable: bool = False) -> Any:
        with Runtime(scheduler="threads").active():
            table = frame_table(frame, self.stored)
            if check and table.n_rows and not self.stored.metric.precomputed:
                self._require_no_drift(table)
            parts = table.blocks.map(_predict_block, table.starts, self.stored).collect()
        labelled = labels_frame(pa.concat_tables(parts), self.names, nullable)
        return labelled.set_axis(frame.index) if hasattr(frame, "iloc") else labelled

    def _transform(self, frame: Any, dtype: Any = None) -> Array:
        with Runtime(scheduler="threads").active():
            table = frame_table(frame, self.stored)
            return np.concatenate(
                table.blocks.map(_transform_block, table.starts, self.stored).collect(), dtype=dtype
            )

    def _require_no_drift(self, table: Table) -> None:
        preparation = self.stored.preparation
        profile = profile_table(table, preparation.columns, None, preparation.categorical)
        if gross := column_drift(self.stored.profile, profile, preparation)["gross"]:
            advice = "If that is expected, fit a new model or pass allow_drift=True."
            raise ChecksFailedError(
                " ".join(["The rows have drifted from the training data.", *gross[:5], advice])
            )

    def __repr__(self) -> str:
        return f"<Model of {self.stored.job}: {self.algorithm}, {self.n_clusters} clusters>"


def _dask_frame(collection: Any) -> Any:
    if not hasattr(collection, "map_partitions"):
        raise InputError(
            "Expected a Dask frame, with the training table's columns. See Array.to_dask_dataframe."
        )
    return collection


def _predict_block(block: pa.Table, start: int, stored: RunModel) -> pa.Table:
    x, kept = stored.preparation.transform(block, start)
    return pa.table(label_columns(stored.clusters.assign(x), stored.ids, x.dtype, kept))


def _transform_block(block: pa.Table, start: int, stored: RunModel) -> Array:
    x, kept = stored.preparation.transform(block, start)
    if kept is None:
        return x
    whole = np.full((len(kept), x.shape[1]), np.nan, x.dtype)
    whole[kept] = x
    return whole
