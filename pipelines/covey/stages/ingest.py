"""Stage 1: find the files, load the earlier model, and open the input as blocks of one schema."""

from dataclasses import replace
from datetime import date
from typing import Any

from clustering.blocks.table import Table
from clustering.features.specs import ColumnSpec
from covey.errors import InputError
from covey.job.loading import RUN_ID
from covey.job.source import FRAME, Input
from covey.notes import log, note
from covey.runs.models import RunModel, read_model
from covey.runs.output import find_run
from covey.sources.cells import Want
from covey.sources.files import find_files
from covey.sources.frames import frame_file
from covey.sources.matrix import read_matrix
from covey.sources.tables import SETTINGS, open_dataset
from covey.stages.stage import stage
from covey.stages.values import Ingested, Run

_WANTS_BY_KIND: dict[str, Want] = {"number": "number", "text": "text", "time": "date"}


@stage
def ingest(run: Run) -> Ingested:
    run.workspace.output.check_access(run.job.name, run.job.kind)
    if (run.run_date - date.today()).days > 1:
        note(f"The run date {run.run_date} is in the future. Runs for earlier dates will not replace this one.")
    return open_input(run)


def open_input(run: Run) -> Ingested:
    job, frame = run.job, run.workspace.frame
    files = find_files(job.input) if frame is None else [frame_file()]
    earlier_run, earlier = _load_earlier(run)
    model = earlier if job.model else None
    source = _inherit(job.input, model, {file.format for file in files}) if model else job.input
    matrix, infer = source.kind == "dissimilarity", not (job.columns or model)
    features = {} if matrix else _trained_wants(model) if model else _declared_wants(job.columns or {})
    named: dict[str, Want] = dict.fromkeys(job.describe, "label")
    named.update({source.truth: "category"} if source.truth else {})
    named.update(dict.fromkeys(source.id, "id"))
    named.update({source.weight: "number"} if source.weight else {})
    named.update(features)
    optional = set(source.roles) - {*job.input.roles, *job.describe, *features}
    if infer and earlier and not matrix:  # so that a column keeps its name, and a category stays one
        for name, spec in earlier.preparation.columns.items():
            if name.lower() not in map(str.lower, named):
                named[name] = "category" if spec.type == "nominal" else "auto"
                optional.add(name)
    others: Want | None = "auto" if infer or matrix else None
    scratch, block_rows = run.workspace.scratch, job.compute.block_rows
    dataset = open_dataset(files, source, named, others, scratch, block_rows, optional, frame)
    if not dataset.n_rows:
        raise InputError("The frame has no rows.")
    there = set(dataset.schema.names)
    found = {
        "id": [name for name in source.id if name in there],
        "weight": source.weight if source.weight in there else None,
    }
    run = replace(run, job=job.model_copy(update={"input": source.model_copy(update=found)}))
    read = "a frame" if frame is not None else "1 file" if len(files) == 1 else f"{len(files):,} files"
    log.info("Read %s rows from %s.", f"{dataset.n_rows:,}", read)
    if empty := sum(piece.chunk.empty_rows for piece in dataset.pieces):
        note(f"Rows of empty cells are passed over, and get no row number. There were {empty:,}.")
    if not matrix:
        return Ingested(run, files, dataset, earlier, earlier_run)
    keep = [name for name in named if name in there]
    table, items = read_matrix(dataset, keep, files[0].url, model.items if model else None)
    return Ingested(run, files, dataset, earlier, earlier_run, Table.of(table), items)


def frame_table(frame: Any, model: RunModel) -> Table:
    """A frame in memory, read as the model's training rows were."""
    source = _inherit(Input(path=[FRAME]), model, {"frame"})
    if source.kind == "dissimilarity":
        dataset = open_dataset([frame_file()], source, {}, "auto", "", frame=frame)
        keep = [name for name in source.roles if name in dataset.schema.names]
        return Table.of(read_matrix(dataset, keep, FRAME, model.items)[0])
    wants = _trained_wants(model)
    table = open_dataset([frame_file()], source, wants, None, "", frame=frame).table(wants)
    if table.n_rows:
        model.preparation.check(table.schema)
    return table


def _load_earlier(run: Run) -> tuple[str | None, RunModel | None]:
    job, output, folder = run.job, run.workspace.output, None
    try:
        if job.model:
            folder = find_run(job.model)
        elif job.previous == "current":
            current = output.current()
            folder = output.run(current["run_id"]) if current else None
        elif job.previous != "none":
            folder = find_run(output.run(job.previous) if RUN_ID.fullmatch(job.previous) else job.previous)
        return folder, read_model(folder) if folder else None
    except InputError as error:
        way_out = "" if job.model else " To number the clusters afresh, set previous to none."
        raise InputError(f"{'model' if job.model else 'previous'}: {error}{way_out}") from None


def _inherit(source: Input, model: RunModel, formats: set[str]) -> Input:
    """New cells mean what the training cells did, unless the job says otherwise."""
    trained = model.source
    changes = {
        "id": source.id or trained["id"],
        "weight": source.weight or trained["weight"],
        "kind": trained["kind"],
    }
    changes["null_values"] = list(dict.fromkeys([*trained["null_values"], *source.null_values]))
    for name in trained.keys() - changes.keys():
        if getattr(source, name) is None and formats & SETTINGS[name]:
            changes[name] = trained[name]
    return source.model_copy(update=changes)


def _declared_wants(columns: dict[str, ColumnSpec]) -> dict[str, Want]:
    wants: dict[str, Want] = {}
    for name, spec in columns.items():
        if spec.type == "elapsed" or isinstance(spec.period, str):
            wants[name] = "date"
        elif _is_category(spec):
            wants[name] = "category"
        else:
            wants[name] = "number" if spec.type in ("interval", "ratio", "cyclic") else "label"
    return wants


def _trained_wants(model: RunModel) -> dict[str, Want]:
    columns = model.preparation.columns
    return {
        encoder.name: "category"
        if _is_category(columns[encoder.name])
        else _WANTS_BY_KIND.get(encoder.kind, "label")
        for encoder in model.preparation.encoders
    }


def _is_category(spec: ColumnSpec) -> bool:
    """Whether the job speaks of the column's values as text."""
    return spec.type == "nominal" or any(
        isinstance(value, str) for value in (spec.positive, *(spec.order or ()))
    )
