"""Stage 1: find the files, load the earlier model, and open the input as blocks of one schema."""

from dataclasses import replace

from clustering.blocks.table import Table
from clustering.features.specs import ColumnSpec
from covey.errors import InputError
from covey.notes import log, note
from covey.runs.models import RunModel
from covey.sources.cells import Want
from covey.sources.chunks import Request, are_small
from covey.sources.dataset import Dataset
from covey.sources.files import File, find_files
from covey.sources.frames import frame_file
from covey.sources.lakes import LAKE_FORMATS
from covey.sources.matrix import read_matrix
from covey.sources.opening import open_dataset
from covey.stages.earlier import admit, load_earlier
from covey.stages.exporting import check_exports, copied_columns
from covey.stages.inheriting import inherited, is_category
from covey.stages.memory import DRIVER_BYTES, MB, WORKER_BYTES
from covey.stages.stage import stage
from covey.stages.values import Ingested, Prepared, Run
from covey.startup import allow_pandas
from covey.stores.filesystem import is_local

_NUMERIC_TYPES = ("interval", "ratio", "cyclic", "latitude", "longitude")
_QUERY_SHARE = 0.5  # of the driver's room. The rest holds the rows on their way in and out


@stage
def ingest(run: Run) -> Ingested:
    admit(run)
    check_exports(run.job)
    return open_input(run)


def open_input(run: Run) -> Ingested:
    job, frame = run.job, run.workspace.frame
    files = find_files(job.input) if frame is None else [frame_file()]
    earlier_run, earlier = load_earlier(run)
    request = _request(run, files, earlier)
    dataset = open_dataset(files, request, frame)
    if not dataset.n_rows:
        raise InputError("The frame has no rows.")
    if "[ns" in str(dataset.schema.types):
        allow_pandas()
    source, files, there = request.input, dataset.files, set(dataset.schema.names)
    found = {
        "id": [name for name in source.id if name in there],
        "weight": source.weight if source.weight in there else None,
        "query": source.query if source.database or dataset.queried is not None else None,
        "version": _version(files),
    }
    run = replace(run, job=job.model_copy(update={"input": source.model_copy(update=found)}))
    _account(dataset)
    if source.kind == "table":
        return Ingested(run, files, dataset, earlier, earlier_run)
    keep = [name for name in request.wanted if name in there]
    table, items = read_matrix(dataset, keep, files[0].url, earlier.items if earlier and job.model else None)
    return Ingested(run, files, dataset, earlier, earlier_run, Table.of(table), items)


def forget_unused(prepared: Prepared) -> None:
    """Inference reads every column. Scratch that others can reach keeps only those that the job uses."""
    job, workspace = prepared.job, prepared.run.workspace
    if not prepared.ingested.matrix and (job.compute.remote or not is_local(workspace.scratch)):
        earlier = prepared.ingested.earlier
        features = [*prepared.preparation.columns, *(earlier.preparation.columns if earlier else ())]
        ids = [*job.input.roles, *(earlier.source["id"] if earlier else ())]
        with workspace.active():
            prepared.ingested.dataset.forget_all_but([*features, *ids, *job.describe, *copied_columns(job)])


def _request(run: Run, files: list[File], earlier: RunModel | None) -> Request:
    """Only the columns that the job uses; all of them where it leaves the choice to inference."""
    job, budget = run.job, run.workspace.budget
    if earlier and job.model:
        request = inherited(job.input, earlier, {file.format for file in files})
    else:  # a refit reads 3.519 as last night's run did
        styles = earlier.source.get("styles", {}) if earlier else {}
        request = Request(job.input, _declared_wants(job.columns or {}), styles=styles)
    source, infer = request.input, not (job.columns or job.model)
    named: dict[str, Want] = dict.fromkeys(copied := copied_columns(job), "auto" if infer else "label")
    named.update(dict.fromkeys(job.describe, "label"))
    named.update({source.truth: "category"} if source.truth else {})
    named.update(dict.fromkeys(source.id, "id"))
    named.update({source.weight: "number"} if source.weight else {})
    named.update(request.wanted)
    optional = set(source.roles) - {*job.input.roles, *job.describe, *request.wanted, *copied}
    if (
        infer and earlier and source.kind == "table"
    ):  # so that a column keeps its name, and a category stays one
        for name, spec in earlier.preparation.columns.items():
            if name.lower() not in map(str.lower, named):
                named[name] = "auto"
                optional.add(name)
            if named.get(name) == "auto" and spec.type == "nominal":
                named[name] = "category"
    room = budget.driver_limit or budget.limit - budget.processes * WORKER_BYTES
    return replace(
        request,
        wanted=named,
        others="auto" if infer or source.kind == "dissimilarity" else None,
        optional=optional,
        scratch=run.workspace.scratch,
        block_rows=job.compute.block_rows,
        keeps_text=not (job.compute.limit_bytes or budget.processes) and are_small(files, budget.limit),
        run_date=run.run_date,
        memory=max(int(_QUERY_SHARE * (room - DRIVER_BYTES)), 64 * MB),
    )


def _version(files: list[File]) -> int | None:
    """Of the one table that was read, for the resolved job to pin."""
    one = len({file.url for file in files}) == 1 and files[0].format in LAKE_FORMATS
    return int(files[0].stamp) if one else None


def _account(dataset: Dataset) -> None:
    first, count = dataset.files[0], len(dataset.files)
    origins = {"frame": "a frame", "database": first.url}
    origins |= {name: f"version {first.stamp} of the {name.title()} table" for name in LAKE_FORMATS}
    origin = origins.get(first.format, "1 file") if count == 1 else f"{count:,} files"
    log.info("Read %s rows from %s%s.", f"{dataset.n_rows:,}", "a query on " * bool(dataset.queried), origin)
    if empty := sum(piece.chunk.empty_rows for piece in dataset.pieces):
        note(f"Rows of empty cells are passed over, and get no row number. There were {empty:,}.")


def _declared_wants(columns: dict[str, ColumnSpec]) -> dict[str, Want]:
    wants: dict[str, Want] = {}
    for name, spec in columns.items():
        if spec.type == "elapsed" or isinstance(spec.period, str):
            wants[name] = "date"
        elif spec.type == "text":
            wants[name] = "text"
        elif is_category(spec):
            wants[name] = "category"
        else:
            wants[name] = "number" if spec.type in _NUMERIC_TYPES else "label"
    return wants
