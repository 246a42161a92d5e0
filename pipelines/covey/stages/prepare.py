"""Stages 2 to 4: from typed columns to the matrix that is clustered."""

from typing import Any

from clustering.blocks import runtime
from clustering.features.encode.fitting import fit_preparation
from clustering.features.encode.preparation import Preparation
from clustering.features.encode.resolve import CATEGORICAL_TYPES
from clustering.features.profile.columns import profile_table
from clustering.features.profile.infer import infer_columns
from clustering.features.reduce.extraction import fit_extraction
from clustering.features.reduce.selection import fit_selection
from clustering.features.specs import ColumnSpec, PrepareSpec
from covey.errors import InputError
from covey.sources import matrix
from covey.stages.run import Run, log

_LISTED_COLUMNS = 40  # the log names this many, and all that are left out; the resolved job has every one


def prepare(run: Run) -> None:
    settle_columns(run)
    for i, entry in enumerate(run.column_plan):
        if entry["reason"] and (i < _LISTED_COLUMNS or not entry["type"]):
            log.info("  %s: %s (%s)", entry["name"], entry["type"] or "left out", entry["reason"])
    log.info("Prepared %s rows of %s features.", f"{run.rows.n_rows:,}", f"{run.rows.n_features:,}")
    if not run.job.model:  # labelling reads each row about once
        run.rows = run.rows.cached()


def select(run: Run) -> None:
    if spec := run.job.features.select:
        _add_step(run, fit_selection(run.preparation, run.rows, spec, run.job.seed))


def extract(run: Run) -> None:
    if spec := run.job.features.extract:
        _add_step(run, fit_extraction(run.preparation, run.rows, spec, run.job.seed))


def _add_step(run: Run, preparation: Preparation) -> None:
    log.info("%s features became %s.", run.preparation.n_features, preparation.n_features)
    run.preparation, run.rows = preparation, preparation.apply_last_step(run.rows).cached()


def settle_columns(run: Run) -> None:
    """Profile the input, fit its preparation and project the memory. Nothing is cached yet."""
    run.budget.allow(run.dataset.read_bytes(run.dataset.schema.names))
    try:
        reasons = _fit_columns(run)
    except InputError as error:
        where = run.job.input.path[0]
        raise InputError(str(error) if where in str(error) else f"{where}: {error}") from None
    run.column_plan = _column_plan(run.preparation, reasons)
    _project(run)


def _fit_columns(run: Run) -> dict[str, tuple[str, str]]:
    """Returns each inferred column's reason and hint."""
    job, weight = run.job, run.job.input.weight
    if job.model and run.earlier:
        run.preparation = run.earlier.preparation
        table = run.table(*run.preparation.columns, weight)
        run.preparation.check(table.schema)
        run.profile = profile_table(table, run.preparation.columns, weight, run.preparation.categorical)
        reasons: dict[str, tuple[str, str]] = {}
    else:
        columns, reasons = _profile_and_infer(run)
        table = run.table(*columns, weight)
        settings, metric = (PrepareSpec(scale="none"), "euclidean") if run.matrix else (job.prepare, job.metric)
        run.preparation = fit_preparation(table, run.profile, columns, settings, metric, weight)
    run.rows = run.preparation.rows(table, weight, run.profile)
    if run.profile.total_weight == 0:
        raise InputError(f'input.weight: every value of "{weight}" is zero.')
    if run.rows.n_rows == 0:
        raise InputError("Every row has a missing value, and the model's prepare.missing is drop.")
    return reasons


def _profile_and_infer(run: Run) -> tuple[dict[str, ColumnSpec], dict[str, tuple[str, str]]]:
    job, weight = run.job, run.job.input.weight
    given = {matrix.COLUMN: ColumnSpec(type="vector")} if run.matrix else job.columns
    reserved = {*job.input.roles, *job.describe}
    names = list(given or (name for name in run.dataset.schema.names if name not in reserved))
    if not names:
        raise InputError(
            "No column is left to cluster on: each is an id, a weight, the truth or under describe."
        )
    categorical = [name for name, spec in (given or {}).items() if spec.type in CATEGORICAL_TYPES]
    run.profile = profile_table(run.table(*names, weight), names, weight, categorical)
    if given:
        return given, {}
    decisions = infer_columns(run.profile, job.metric)
    columns = {decision.name: decision.spec for decision in decisions if decision.spec}
    if not columns:
        why = "".join(f"\n  {decision.name}: {decision.reason}" for decision in decisions[:10])
        raise InputError(f"No usable column. List the ones to use under columns.{why}")
    return columns, {decision.name: (decision.reason, decision.hint or "") for decision in decisions}


def _column_plan(preparation: Preparation, reasons: dict[str, tuple[str, str]]) -> list[dict[str, Any]]:
    used, widths = preparation.columns, {encoder.name: len(encoder.factors) for encoder in preparation.encoders}
    return [
        {"name": name, "type": used[name].type if name in used else None, "features": widths.get(name, 0)}
        | dict(zip(("reason", "hint"), reasons.get(name, ("", "")), strict=True))
        for name in reasons or used
    ]


def _project(run: Run) -> None:
    rows, extract = run.rows, run.job.features.extract
    width = rows.n_features
    if extract and extract.n_components >= 1:
        width = min(width, int(extract.n_components))
    costs = [candidate.spec.cost(rows.n_rows, width) for candidate in run.job.candidates]
    read = run.dataset.read_bytes([*run.preparation.columns, *run.job.input.id, *run.job.describe])
    solver = max((cost.solver_bytes for cost in costs), default=0) + (2 * rows.nbytes if run.matrix else 0)
    needed, spare = run.budget.allow(read, max(rows.sizes), rows.n_features * rows.dtype.itemsize, solver)
    runtime().cache_bytes = spare
    steps = bool(run.job.features.select) + bool(extract)
    run.projection = {
        "needed_bytes": needed,
        "limit_bytes": run.budget.limit,
        "matrix_bytes": rows.nbytes,
        "cache_bytes": spare,
        "blocks": len(rows.sizes),
        "passes": 3 + steps + sum(cost.passes for cost in costs),  # profile, label and score, beside the fit
    }
