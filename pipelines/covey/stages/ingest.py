"""Stage 1: find the files, load the earlier model, and open the input as blocks of one schema."""

from clustering.blocks.table import Table
from clustering.features.specs import ColumnSpec
from covey.errors import InputError
from covey.job.loading import RUN_ID
from covey.job.source import Input
from covey.runs.models import RunModel, load_model
from covey.runs.output import find_run
from covey.sources.cells import Want
from covey.sources.files import find_files
from covey.sources.matrix import read_matrix
from covey.sources.tables import SETTINGS, open_dataset
from covey.stages.run import Run, log

_WANTS_BY_KIND: dict[str, Want] = {"number": "number", "text": "text", "time": "date"}


def ingest(run: Run) -> None:
    job = run.job
    run.files = find_files(job.input)
    _load_earlier(run)
    model = run.earlier if job.model else None
    source = _inherit(job.input, model, {file.format for file in run.files}) if model else job.input
    matrix, infer = source.kind == "dissimilarity", not (job.columns or model)
    features = {} if matrix else _trained_wants(model) if model else _declared_wants(job.columns or {})
    named: dict[str, Want] = dict.fromkeys(job.describe, "label")
    named.update({source.truth: "category"} if source.truth else {})
    named.update(dict.fromkeys(source.id, "id"))
    named.update({source.weight: "number"} if source.weight else {})
    named.update(features)
    optional = set(source.roles) - {*job.input.roles, *job.describe, *features}
    if infer and run.earlier and not matrix:  # so that a column keeps its name, and a category stays one
        for name, spec in run.earlier.preparation.columns.items():
            if name.lower() not in map(str.lower, named):
                named[name] = "category" if spec.type == "nominal" else "auto"
                optional.add(name)
    others: Want | None = "auto" if infer or matrix else None
    run.dataset = open_dataset(run.files, source, named, others, run.scratch, job.compute.block_rows, optional)
    there = set(run.dataset.schema.names)
    found = {
        "id": [name for name in source.id if name in there],
        "weight": source.weight if source.weight in there else None,
    }
    run.job = job.model_copy(update={"input": source.model_copy(update=found)})
    log.info("Read %s rows from %s.", f"{run.dataset.n_rows:,}", _count(len(run.files)))
    if empty := sum(piece.chunk.empty_rows for piece in run.dataset.pieces):
        run.note(f"Rows of empty cells are passed over, and get no row number. There were {empty:,}.")
    if matrix:
        keep = [name for name in named if name in there]
        table, run.items = read_matrix(run.dataset, keep, run.files[0].url, model.items if model else None)
        run.matrix = Table.of(table)


def _count(files: int) -> str:
    return "1 file" if files == 1 else f"{files:,} files"


def _load_earlier(run: Run) -> None:
    job = run.job
    key = "model" if job.model else "previous"
    try:
        if job.model:
            run.earlier_run = find_run(job.model)
        elif job.previous == "current":
            current = run.output.current()
            run.earlier_run = run.output.run(current["run_id"]) if current else None
        elif job.previous != "none":
            named = RUN_ID.fullmatch(job.previous)
            run.earlier_run = find_run(run.output.run(job.previous) if named else job.previous)
        run.earlier = load_model(run.earlier_run) if run.earlier_run else None
    except InputError as error:
        way_out = "" if job.model else " To number the clusters afresh, set previous to none."
        raise InputError(f"{key}: {error}{way_out}") from None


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
