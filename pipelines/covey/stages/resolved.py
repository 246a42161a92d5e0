"""The job with its inferred choices filled in."""

from typing import Any

from covey.job.schema import Job
from covey.job.writing import to_yaml
from covey.stages.memory import in_words
from covey.stages.values import Evaluated, Prepared


def resolved_job(evaluated: Evaluated) -> str:
    """What this run did. Run again on the same input, it gives the same labels."""
    job, day, prepared = evaluated.job, evaluated.run.run_date, evaluated.fitted.prepared
    values, settings = _with_columns(prepared, job), evaluated.fitted.outcome.settings
    # Its input is one date's, and repeating a run deletes no other, nor replaces a live table.
    for key in ("schedule", "keep_runs", "export"):
        values.pop(key, None)
    values["compute"] = values.get("compute", {}) | {"block_rows": prepared.ingested.dataset.block_rows}
    values["run_date"] = day.isoformat()  # so that repeating an old run replaces no newer one
    if job.model:
        values["model"] = prepared.ingested.earlier_run
    else:
        values["cluster"] = settings if isinstance(job.cluster, list) else settings[0]
        values["previous"] = prepared.ingested.earlier_run or "none"
    heading = f"Run {evaluated.run_id}, for {day}, with every inferred choice filled in."
    return _as_yaml(prepared, values, [heading])


def planned_job(prepared: Prepared, job: Job) -> str:
    """What `job`, with `{run_date}` left open, would do, and what that would take."""
    cost, rows = prepared.projection, prepared.rows
    kept = cost["matrix_bytes"] <= cost["cache_bytes"] and not job.model
    notes = [
        f"{prepared.profile.n_rows:,} rows in {cost['blocks']:,} blocks; {rows.n_features:,} features "
        f"from {len(prepared.preparation.columns):,} columns.",
        f"Memory: needs about {in_words(cost['needed_bytes'])} of the {in_words(cost['limit_bytes'])} allowed. "
        f"The prepared matrix ({in_words(cost['matrix_bytes'])}) {'is kept too' if kept else 'is streamed'}.",
        f"Passes over the rows: about {cost['passes']}.",
    ]
    for candidate in job.candidates:
        held = candidate.spec.cost(rows.n_rows, rows.n_features).summary_rows
        how = "all rows (exact)" if held >= rows.n_rows else f"a summary of about {held:,} rows"
        notes.append(f"{candidate.entry.name} is solved on {how}.")
    counts = prepared.preparation.counts(prepared.profile, rows)
    if counts["missing"]:
        notes.append(
            "Missing: " + ", ".join(f"{name} {count:,}" for name, count in counts["missing"].items()) + "."
        )
    notes += [f"Missing together: {', '.join(names)}." for names in prepared.profile.missing_together]
    return _as_yaml(prepared, _with_columns(prepared, job), notes)


def _with_columns(prepared: Prepared, job: Job) -> dict[str, Any]:
    values: dict[str, Any] = job.written() | {"name": job.name, "seed": job.seed}
    if not (job.model or prepared.ingested.matrix):
        values |= {"columns": prepared.preparation.column_settings, "prepare": prepared.preparation.settings}
        if prepared.job.input.id:  # inference may have found a key, and columns to describe
            values["input"] = values["input"] | {"id": prepared.job.input.id}
        values |= {"describe": prepared.job.describe} if prepared.job.describe else {}
    return values


def _as_yaml(prepared: Prepared, values: dict[str, Any], notes: list[str]) -> str:
    return to_yaml({key: values[key] for key in Job.model_fields if key in values}, prepared.column_plan, notes)
