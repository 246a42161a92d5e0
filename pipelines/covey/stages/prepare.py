"""Stages 2 to 4: from typed columns to the matrix that is clustered."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clustering.features.encode.fitting import fit_preparation
from clustering.features.encode.preparation import Preparation
from clustering.features.encode.resolve import CATEGORICAL_TYPES
from clustering.features.evidence.values import Survey
from clustering.features.profile.columns import Profile, profile_table, survey_table
from clustering.features.profile.infer import Decision
from clustering.features.reduce.extraction import fit_extraction
from clustering.features.reduce.selection import fit_selection
from clustering.features.specs import ColumnSpec, PrepareSpec
from clustering.features.text.sentences import Sentences
from clustering.metrics.directions import without_zero_rows
from clustering.metrics.metric import Metric
from clustering.metrics.traits import METRICS
from covey.errors import InputError
from covey.job.keywords import with_keys
from covey.notes import log, note
from covey.sources import matrix
from covey.stages.embedding import embed
from covey.stages.inference import infer, with_roles
from covey.stages.projection import project, require_room
from covey.stages.stage import stage
from covey.stages.values import Ingested, Prepared

_LISTED_COLUMNS = 40  # the log names this many, and all that are left out; the resolved job has every one


@stage
def prepare(ingested: Ingested) -> Prepared:
    prepared = settle_columns(ingested)
    for i, entry in enumerate(prepared.column_plan):
        if entry["reason"] and (i < _LISTED_COLUMNS or not entry["type"]):
            log.info("  %s: %s (%s)", entry["name"], entry["type"] or "left out", entry["reason"])
    prepared = _with_embeddings(prepared)
    log.info("Prepared %s rows of %s features.", f"{prepared.n_rows:,}", f"{prepared.rows.n_features:,}")
    # Labelling reads each row about once.
    if ingested.job.model:
        return prepared
    fewest = max(1 if candidate.ks else candidate.spec.k or 1 for candidate in prepared.job.candidates)
    rows, zeros = without_zero_rows(prepared.rows.cached(), METRICS[prepared.job.metric], fewest)
    if zeros:
        note(
            f"Rows of zeros have no direction, so they are labelled but shape no cluster. There are {zeros:,}."
        )
    return replace(prepared, rows=rows)


def _with_embeddings(prepared: Prepared) -> Prepared:
    ingested, preparation, weight = prepared.ingested, prepared.preparation, prepared.job.input.weight
    if not (encoders := [encoder for encoder in preparation.encoders if isinstance(encoder, Sentences)]):
        return prepared
    scratch = prepared.run.workspace.scratch
    ingested = replace(ingested, embedded=tuple(embed(ingested.table(e.name), e, scratch) for e in encoders))
    rows = preparation.rows(ingested.table(*preparation.columns, weight), weight, prepared.profile)
    return replace(prepared, ingested=ingested, rows=rows)


@stage
def select(prepared: Prepared) -> Prepared:
    if not (spec := prepared.job.features.select) or prepared.preparation.selection:
        return prepared
    if prepared.preparation.extraction:
        raise InputError("Features are selected before they are extracted. Call select first.")
    return _with_step(prepared, fit_selection(prepared.preparation, prepared.rows, spec, prepared.job.seed))


@stage
def extract(prepared: Prepared) -> Prepared:
    if not (spec := prepared.job.features.extract) or prepared.preparation.extraction:
        return prepared
    return _with_step(prepared, fit_extraction(prepared.preparation, prepared.rows, spec, prepared.job.seed))


def _with_step(prepared: Prepared, preparation: Preparation) -> Prepared:
    log.info("%s features became %s.", prepared.preparation.n_features, preparation.n_features)
    return replace(prepared, preparation=preparation, rows=preparation.apply_last_step(prepared.rows).cached())


def with_cluster(prepared: Prepared, settings: Mapping[str, Any]) -> Prepared:
    """The same rows, for a job whose `cluster` has these settings."""
    before = prepared.job
    job = with_keys(before.written(), {"cluster": dict(settings)}, "cluster")
    if job.metric != before.metric and not (METRICS[job.metric].scaled and METRICS[before.metric].scaled):
        raise InputError(f"The rows were prepared for {before.metric}. Give {job.metric} to ingest.")
    run = replace(prepared.run, job=job)
    projection = project(replace(prepared.ingested, run=run), prepared.preparation, prepared.rows)
    return replace(prepared, run=run, projection=projection)


def settle_columns(ingested: Ingested) -> Prepared:
    """Profile the input, fit its preparation and project the memory. Nothing is cached yet."""
    require_room(ingested)
    weight, where = ingested.job.input.weight, ingested.job.input.where
    try:
        profile, preparation, decisions = _fit_columns(ingested)
        ingested = with_roles(ingested, decisions)
        rows = preparation.rows(ingested.table(*preparation.columns, weight), weight, profile)
        if profile.total_weight == 0:
            raise InputError(f'input.weight: every value of "{weight}" is zero.')
        if rows.n_rows == 0:
            raise InputError("Every row has a missing value, and the model's prepare.missing is drop.")
    except InputError as error:
        raise InputError(str(error) if where in str(error) else f"{where}: {error}") from None
    projection = project(ingested, preparation, rows)
    ingested.run.workspace.allow_caches(projection["cache_bytes"])
    return Prepared(
        ingested.run, ingested, profile, preparation, rows, _column_plan(preparation, decisions), projection
    )


def _fit_columns(ingested: Ingested) -> tuple[Profile, Preparation, list[Decision]]:
    job, weight = ingested.job, ingested.job.input.weight
    if job.model and ingested.earlier:
        stored = ingested.earlier.preparation
        table = ingested.table(*stored.columns, weight)
        stored.check(table.schema)
        return profile_table(table, stored.columns, weight, stored.categorical), stored, []
    profile, columns, decisions = _profile_and_infer(ingested)
    settings, metric = (
        (PrepareSpec(scale="none"), Metric().name) if ingested.matrix else (job.prepare, job.metric)
    )
    table = ingested.table(*columns, weight)
    preparation = fit_preparation(table, profile, columns, settings, metric, weight)
    left_out = {d.name: d.reason for d in decisions if not d.spec and d.role != "blank"}
    return profile, replace(preparation, left_out=left_out if decisions else None), decisions


def _profile_and_infer(ingested: Ingested) -> tuple[Profile, dict[str, ColumnSpec], list[Decision]]:
    job, weight = ingested.job, ingested.job.input.weight
    given = {matrix.COLUMN: ColumnSpec(type="vector")} if ingested.matrix else job.columns
    reserved = {*job.input.roles, *job.describe}
    names = list(given or (name for name in ingested.dataset.schema.names if name not in reserved))
    if not names:
        raise InputError(
            "No column is left to cluster on: each is an id, a weight, the truth or under describe."
        )
    categorical = [name for name, spec in (given or {}).items() if spec.type in CATEGORICAL_TYPES]
    table = ingested.table(*names, weight)
    profile, sample = survey_table(table, names, weight, categorical)
    if given:
        return profile, given, []
    decisions = infer(ingested, Survey(table, profile, sample, weight))
    return profile, {decision.name: decision.spec for decision in decisions if decision.spec}, decisions


def _column_plan(preparation: Preparation, decisions: list[Decision]) -> list[dict[str, Any]]:
    reasons = {decision.name: (decision.reason, decision.hint or "") for decision in decisions}
    used, widths = preparation.columns, {encoder.name: len(encoder.factors) for encoder in preparation.encoders}
    return [
        {"name": name, "type": used[name].type if name in used else None, "features": widths.get(name, 0)}
        | dict(zip(("reason", "hint"), reasons.get(name, ("", "")), strict=True))
        for name in reasons or used
    ]
