"""A job without `columns`: what it says that bears on inference, and what inference then adds to it."""

from dataclasses import replace

from clustering.features.evidence.categories import Tolerance
from clustering.features.evidence.decide import Aim, Previous, decide_columns
from clustering.features.evidence.values import Survey
from clustering.features.profile.infer import Decision, tells_rows_apart
from clustering.features.profile.names import names_a_key
from clustering.registry import ALGORITHMS
from covey.errors import InputError
from covey.job.schema import LABEL_COLUMNS, Job
from covey.notes import note
from covey.stages.values import Ingested

_NOTED_COLUMNS = 8  # the others' sentinels and wild rows are in their reasons alone
_DESCRIBED_COLUMNS = 12  # more would crowd the cards


def infer(ingested: Ingested, survey: Survey) -> list[Decision]:
    aim, earlier, previous = _aim(ingested.job), ingested.earlier, None
    if earlier and not earlier.metric.precomputed:
        turned = aim.tolerance is Tolerance.NONE and not ALGORITHMS[earlier.algorithm].spec.leaves_noise
        previous = Previous(earlier.preparation, earlier.profile, not turned)
    decisions = decide_columns(survey, aim, previous)
    if not any(decision.spec for decision in decisions):
        why = "".join(f"\n  {decision.name}: {decision.reason}" for decision in decisions[:10])
        raise InputError(f"No usable column. List the ones to use under columns.{why}")
    remarked = [decision for decision in decisions if decision.remark]
    for decision in remarked[:_NOTED_COLUMNS]:
        note(str(decision.remark))
    if more := [decision.name for decision in remarked[_NOTED_COLUMNS:]]:
        note(f"{len(more):,} more columns have sentinels or wild values, such as {more[0]}.")
    keys, first = [d.name for d in decisions if d.role == "key"], decisions[0]
    column = survey.profile.columns[first.name]
    # A query's first column is what it groups by, whatever that holds, and its row numbers mean nothing.
    if ingested.job.input.query and not first.spec and tells_rows_apart(column, survey.profile):
        keys.insert(0, first.name)
    keys = [name for name in keys if name not in (*LABEL_COLUMNS, "name")]
    key = None if ingested.job.input.id else max(keys, key=names_a_key, default=None)
    return [
        d._replace(reason=f"{d.reason}; copied to the labels as their id", role="key")
        if d.name == key
        else d._replace(role=None if d.role == "key" else d.role)
        for d in decisions
    ]


def with_roles(ingested: Ingested, decisions: list[Decision]) -> Ingested:
    """The recognised key is the job's id, and categories that were left out still describe the clusters."""
    job = ingested.job
    keys, categories = ([d.name for d in decisions if d.role == role] for role in ("key", "category"))
    source = job.input.model_copy(update={"id": job.input.id or keys})
    job = job.model_copy(
        update={"input": source, "describe": [*job.describe, *categories[:_DESCRIBED_COLUMNS]]}
    )
    return replace(ingested, run=replace(ingested.run, job=job))


def _aim(job: Job) -> Aim:
    candidates, tolerance = job.candidates, Tolerance.ANY
    if any(candidate.entry.spec.leaves_noise for candidate in candidates):
        tolerance = Tolerance.NONE
    elif any(candidate.ks or candidate.entry.spec.chooses for candidate in candidates):
        tolerance = Tolerance.SOME
    as_they_are = job.prepare.scale == "none" or any(candidate.lengths for candidate in candidates)
    return Aim(job.metric, tolerance, reshape=job.prepare.scale is None, clip=not as_they_are)
