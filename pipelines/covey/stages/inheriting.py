"""What a model keeps of its job's input, so that new cells mean what the training cells did."""

from dataclasses import replace
from datetime import date
from typing import Any

import pyarrow as pa

from clustering.blocks.table import Table
from clustering.features.specs import ColumnSpec
from covey.job.source import FRAME, Input
from covey.runs.models import RunModel
from covey.sources.cells import Want
from covey.sources.chunks import Request
from covey.sources.frames import frame_file
from covey.sources.matrix import read_matrix
from covey.sources.opening import SETTINGS, open_dataset
from covey.stages.values import Prepared
from covey.stores.scratch import scratch_folder

_WANTS_BY_KIND: dict[str, Want] = {"number": "number", "text": "text", "time": "date"}
# What cells mean carries over to new files. Where their header is, say, is each file's own matter.
_MEANINGS = ("decimal", "date_format", "encoding")


def inheritance(prepared: Prepared) -> dict[str, Any]:
    """A model's `source`."""
    source, dataset = prepared.job.input, prepared.ingested.dataset
    kept = source.model_dump(include={"id", "weight", "null_values", "kind", *_MEANINGS})
    if dataset.styles:
        kept["styles"] = dict(dataset.styles)
    if source.query:
        kept["database_query" if source.database else "query"] = source.query
    columns = list(prepared.preparation.columns)
    if dataset.queried is not None and {name.lower() for name in columns} - set(
        map(str.lower, dataset.queried)
    ):
        kept["derived"] = columns
    return kept


def inherited(source: Input, model: RunModel, formats: set[str]) -> Request:
    """The model's columns, read as in training unless `source` says otherwise."""
    trained = model.source
    changes = {
        "id": source.id or trained["id"],
        "weight": source.weight or trained["weight"],
        "kind": trained["kind"],
        "null_values": list(dict.fromkeys([*trained["null_values"], *source.null_values])),
        # A database's query names its tables, in its dialect, and DuckDB's does neither.
        "query": source.query or trained.get("database_query" if source.database else "query"),
    }
    for name in _MEANINGS:
        if getattr(source, name) is None and formats & SETTINGS[name]:
            changes[name] = trained[name]
    columns, wanted = model.preparation.columns, dict[str, Want]()
    for encoder in model.preparation.encoders if trained["kind"] == "table" else ():
        category = is_category(columns[encoder.name])
        wanted[encoder.name] = "category" if category else _WANTS_BY_KIND.get(encoder.kind, "label")
    derived = () if source.query else trained.get("derived", ())
    return Request(source.model_copy(update=changes), wanted, styles=trained.get("styles", {}), derived=derived)


def is_category(spec: ColumnSpec) -> bool:
    """Whether the job speaks of the column's values as text."""
    return spec.type == "nominal" or any(
        isinstance(value, str) for value in (spec.positive, *(spec.order or ()))
    )


def queried(frame: Any, model: RunModel, run_date: date | str | None = None) -> Any:
    """What the model's query makes of a frame: pandas, indexed by the ids. Without a query, the frame."""
    request = inherited(Input(path=[FRAME]), model, {"frame"})
    if not request.input.query:
        return frame
    ids, day = request.input.id, date.fromisoformat(str(run_date or date.today())[:10])
    with scratch_folder(None) as scratch:
        wanted: dict[str, Want] = dict.fromkeys(ids, "id")
        wanted |= request.wanted
        request = replace(request, wanted=wanted, optional=ids, scratch=scratch, run_date=day)
        dataset = open_dataset([frame_file()], request, frame)
        if dataset.queried is None:
            return frame
        rows = pa.concat_tables(dataset.stream()).to_pandas(integer_object_nulls=True)
    rows = rows.set_index(there, drop=False) if (there := [name for name in ids if name in rows]) else rows
    if not hasattr(frame, "dask"):
        return rows
    import dask.dataframe as dd

    return dd.from_pandas(rows if len(there) < 2 else rows.reset_index(drop=True), sort=False)


def frame_table(frame: Any, model: RunModel) -> Table:
    """A frame in memory, read as the model's training rows were once any query had made them."""
    request = inherited(Input(path=[FRAME]), model, {"frame"})
    request = replace(request, input=(source := request.input.model_copy(update={"query": None})))
    if source.kind == "dissimilarity":
        dataset = open_dataset([frame_file()], replace(request, others="auto"), frame)
        keep = [name for name in source.roles if name in dataset.schema.names]
        return Table.of(read_matrix(dataset, keep, FRAME, model.items)[0])
    table = open_dataset([frame_file()], request, frame).table(request.wanted)
    if table.n_rows:
        model.preparation.check(table.schema)
    return table
