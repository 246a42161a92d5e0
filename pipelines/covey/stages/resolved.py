"""The job with its inferred choices filled in."""

from typing import Any

from covey.job.schema import Job
from covey.job.writing import to_yaml
from covey.stages.memory import in_words
from covey.stages.run import Run


def resolved_job(run: Run) -> str:
    """What this run did. Run again on the same input, it gives the same labels."""
    values, settings = _with_columns(run, run.job), run.outcome.settings
    for key in ("schedule", "keep_runs"):  # its input is one date's, and repeating a run deletes no other
        values.pop(key, None)
    values["compute"] = values.get("compute", {}) | {"block_rows": run.dataset.block_rows}
    values["run_date"] = run.run_date.isoformat()  # so that repeating an old run replaces no newer one
    if run.job.model:
        values["model"] = run.earlier_run
    else:
        values["cluster"] = settings if isinstance(run.job.cluster, list) else settings[0]
        values["previous"] = run.earlier_run or "none"
    return _as_yaml(run, values, [f"Run {run.id}, for {run.run_date}, with every inferred choice filled in."])


def planned_job(run: Run, job: Job) -> str:
    """What `job`, with `{run_date}` left open, would do, and what that would take."""
    cost, rows = run.projection, run.rows
    kept = cost["matrix_bytes"] <= cost["cache_bytes"] and not job.model
    notes = [
        f"{run.profile.n_rows:,} rows in {cost['blocks']:,} blocks; {rows.n_features:,} features "
        f"from {len(run.preparation.columns):,} columns.",
        f"Memory: needs about {in_words(cost['needed_bytes'])} of the {in_words(cost['limit_bytes'])} allowed. "
        f"The prepared matrix ({in_words(cost['matrix_bytes'])}) {'is kept too' if kept else 'is streamed'}.",
        f"Passes over the rows: about {cost['passes']}.",
    ]
    for candidate in job.candidates:
        held = candidate.spec.cost(rows.n_rows, rows.n_features).summary_rows
        how = "all rows (exact)" if held >= rows.n_rows else f"a summary of about {held:,} rows"
        notes.append(f"{candidate.entry.name} is solved on {how}.")
    counts = run.preparation.counts(run.profile, rows)
    if counts["missing"]:
        notes.append(
            "Missing: " + ", ".join(f"{name} {count:,}" for name, count in counts["missing"].items()) + "."
        )
    notes += [f"Missing together: {', '.join(names)}." for names in run.profile.missing_together]
    return _as_yaml(run, _with_columns(run, job), notes)


def _with_columns(run: Run, job: Job) -> dict[str, Any]:
    values = job.written() | {"name": job.name, "seed": job.seed}
    if not (job.model or run.matrix):
        values |= {"columns": run.preparation.column_settings, "prepare": run.preparation.settings}
    return values


def _as_yaml(run: Run, values: dict[str, Any], notes: list[str]) -> str:
    return to_yaml({key: values[key] for key in Job.model_fields if key in values}, run.column_plan, notes)
