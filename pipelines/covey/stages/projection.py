"""Projecting a job's memory and passes from its input's shape, before the work is done."""

from typing import NamedTuple

from clustering.blocks import Rows
from clustering.evaluation.strata import strata_rows
from clustering.features.arrow import SCALAR_KINDS, kind_of
from clustering.features.encode.encoders import Lookup
from clustering.features.encode.preparation import Preparation
from clustering.spec import Cost
from covey.sources.dataset import width
from covey.sources.lakes import LAKE_FORMATS
from covey.stages.memory import DRIVER_BYTES, MB, Demand
from covey.stages.values import Ingested

_READ_COPIES = 1.5  # a decoded chunk, and its compressed pages
_BLOCK_COPIES = 3  # a prepared block, and a kernel's temporaries
_ROW_BYTES = 64  # a row's labels, distances and random numbers
_SAMPLE_ROWS, _SAMPLE_VALUES, _SAMPLE_COPIES = 20_000, 2**22, 4  # of profiles and scores, raw and prepared
_TALLY_COPIES = 23  # of the clusters' means and sampled rows, in the parts that are being merged
_STRATA_COPIES = 7  # of the rows that are sampled for each cluster, raw and prepared
_LABEL_BYTES = 56  # for each row, where the labels are returned in memory
_ENGINE_BYTES = 60 * MB  # the libraries of a lake, a database or a query
_QUICKLY_PROFILED = 4_000 * MB
_COLUMN_BYTES = 140_000  # a column's profile, settings and figures


class _Shape(NamedTuple):
    """Of the prepared matrix."""

    rows: int
    features: int
    row_bytes: float
    block_rows: int
    category_features: int = 0
    """Beyond one for each column of categories."""
    itemsize: int = 8


def require_room(ingested: Ingested) -> None:
    """Before the profile. If not even that fits, the refusal still gives the whole job's need."""
    demand = _demand(ingested, _Shape(ingested.n_rows, 0, 0, ingested.dataset.block_rows), [])
    budget = ingested.run.workspace.budget_for(demand)
    # A limit that no process can keep is broken already, so a small input may as well give its exact figure.
    exactly = budget.limit < DRIVER_BYTES and demand.all_tasks < _QUICKLY_PROFILED
    if budget.needed(demand) > budget.limit and not exactly:
        shape = _widest_shape(ingested)
        budget.allow(_demand(ingested, shape, _costs(ingested, shape)))


def project(ingested: Ingested, preparation: Preparation, rows: Rows) -> dict[str, int]:
    features = ingested.job.features
    spare = sum(len(own.factors) - 1 for own in preparation.encoders if isinstance(own, Lookup))
    spare *= not (features.select or features.extract)
    shape = _Shape(
        rows.n_rows, rows.n_features, rows.nbytes / rows.n_rows, max(rows.sizes), spare, rows.dtype.itemsize
    )
    costs = _costs(ingested, shape)
    demand, steps = _demand(ingested, shape, costs), bool(features.select) + bool(features.extract)
    budget = ingested.run.workspace.budget_for(demand)
    return {
        "needed_bytes": budget.needed(demand),
        "limit_bytes": budget.limit,
        "matrix_bytes": rows.nbytes,
        "cache_bytes": budget.allow(demand),
        "blocks": len(rows.sizes),
        # To profile, label and score, and to count the ids, beside the fit.
        "passes": 3 + bool(ingested.job.input.id) + steps + sum(cost.passes for cost in costs),
    }


def _costs(ingested: Ingested, shape: _Shape) -> list[Cost]:
    extract, features = ingested.job.features.extract, shape.features
    if extract and extract.n_components >= 1:
        features = min(features, int(extract.n_components))
    columns = features - shape.category_features
    return [
        candidate.spec.table_cost(shape.rows, features, columns, shape.itemsize)
        for candidate in ingested.job.candidates
    ]


def _demand(ingested: Ingested, shape: _Shape, costs: list[Cost]) -> Demand:
    dataset, names = ingested.dataset, ingested.dataset.schema.names
    read_row = 8 * width(dataset.pieces[0], names)
    read, prepared_row = dataset.read_bytes(names), _BLOCK_COPIES * shape.row_bytes + _ROW_BYTES
    task = _READ_COPIES * read + shape.block_rows * prepared_row
    all_tasks = _READ_COPIES * max(read, dataset.n_rows * read_row) + shape.rows * prepared_row
    row = read_row + shape.row_bytes
    held = _SAMPLE_COPIES * min(min(shape.rows, _SAMPLE_ROWS) * row, 8 * _SAMPLE_VALUES) + _COLUMN_BYTES * len(
        names
    )
    held += 0 if ingested.job.output else _LABEL_BYTES * dataset.n_rows
    always = int(2 * shape.rows * shape.row_bytes) if ingested.matrix else 0
    engine = ingested.job.input.query or any(file.format in LAKE_FORMATS for file in ingested.files)
    always += _ENGINE_BYTES if engine else 0
    # Evaluation's tallies come after the solver, and take its place.
    stored = [len(ingested.earlier.ids)] if ingested.job.model and ingested.earlier else []
    k = max((*stored, *(candidate.spec.k or 0 for candidate in ingested.job.candidates)), default=0)
    tallies = 8 * shape.features * min(_TALLY_COPIES * k, _SAMPLE_COPIES * shape.rows)
    strata = min(strata_rows(shape.features, k), shape.rows) if shape.features else 0
    held += max(_STRATA_COPIES * strata * row - tallies, 0)
    solver = max((tallies, *(cost.solver_bytes for cost in costs)))
    return Demand(int(task), int(all_tasks), solver + always, int(held) + always)


def _widest_shape(ingested: Ingested) -> _Shape:
    """Any text may be categories, with as many features as are allowed."""
    job, dataset = ingested.job, ingested.dataset
    unused = {*job.input.roles, *job.describe} - set(job.columns or ())
    features = 0
    for field in (field for field in dataset.schema if field.name not in unused):
        kind, declared = kind_of(field.type), (job.columns or {}).get(field.name)
        if kind == "vector":
            features += int(width(dataset.pieces[0], [field.name]))
        else:
            number = kind in SCALAR_KINDS and not (declared and declared.type == "nominal")
            features += 1 if number else job.prepare.max_categories
    if job.model and ingested.earlier:
        features = ingested.earlier.preparation.n_features
    block_rows = min(dataset.block_rows, dataset.n_rows)
    return _Shape(dataset.n_rows, max(features, 1), 8 * features, block_rows)
