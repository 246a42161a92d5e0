"""Stage 5: choose k, fit each candidate, pick one, and give its clusters their ids."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from clustering.evaluation.choose_k.choice import DEFAULT_RULE, choose_k
from clustering.evaluation.scores.catalogue import EXTERNAL, INTERNAL
from clustering.evaluation.scores.evaluate import evaluate
from clustering.metrics.metric import Metric
from clustering.model import Fit, TreeModel
from clustering.spec import AlgorithmSpec
from clustering.summaries.distinct import count_distinct
from covey.errors import InputError, StorageError
from covey.job.cluster import Cluster
from covey.notes import log, note
from covey.runs.models import RunModel
from covey.sources.files import require_unchanged
from covey.stages.fingerprints import fingerprint
from covey.stages.identity import Lineage
from covey.stages.labelling import label_rows
from covey.stages.stage import stage
from covey.stages.values import Fitted, Outcome, Prepared
from covey.stores.filesystem import explained

if TYPE_CHECKING:
    from covey.stages.automatic import Automatic


@stage
def cluster(prepared: Prepared, attempt: int = 0) -> Fitted:
    run, job, ingested = prepared.run, prepared.job, prepared.ingested
    if job.model and ingested.earlier:
        return Fitted(run, prepared, _stored_outcome(ingested.earlier, job.cut))
    for step, made in (
        ("select", prepared.preparation.selection),
        ("extract", prepared.preparation.extraction),
    ):
        if getattr(job.features, step) and not made:
            raise InputError(f"The job has features.{step}. Call {step} before cluster.")
    checkpoint = run.workspace.checkpoint(fingerprint(prepared, attempt))
    if saved := checkpoint.load():
        outcome = saved
        note("Reused the finished fit of an interrupted run: the job and its inputs are unchanged.")
    else:
        outcome = _fit_candidates(prepared, attempt)
        require_unchanged(ingested.files, job.input)
        with explained(checkpoint.url, "write", StorageError):
            checkpoint.save(outcome, outcome.algorithm)
    log.info("Found %s clusters with %s.", outcome.model.n_clusters, outcome.algorithm)
    return Fitted(run, prepared, outcome, attempt, reused=bool(saved))


def _stored_outcome(stored: RunModel, cut: int | None) -> Outcome:
    if cut is None or cut == stored.clusters.n_clusters:
        return Outcome(stored.algorithm, stored.metric, stored.clusters, stored.ids, stored.next_id)
    if not isinstance(stored.clusters, TreeModel):
        raise InputError(
            f"Only a hierarchy can be cut again, and this model is {stored.algorithm}. Fit it anew."
        )
    return Outcome(
        stored.algorithm, stored.metric, stored.clusters.cut(cut), np.arange(cut, dtype=np.int32), cut
    )


def _fit_candidates(prepared: Prepared, attempt: int) -> Outcome:
    candidates, lineage = list(prepared.job.candidates), Lineage(prepared)
    fits, choices, settings, selections = [], [], [], []
    for i, asked in enumerate(prepared.job.candidates):
        candidate, automatic = _settled(prepared, asked, lineage)
        candidates[i] = candidate
        spec, choice = _choose(prepared, candidate)
        fits.append(fit := _fit(prepared, candidate, spec, lineage, attempt))
        choices.append(choice)
        settings.append(candidate.written(**fit.resolved, **({"n_clusters": spec.k} if choice else {})))
        selections.append(automatic.account(fit, settings[-1]) if automatic else None)
    comparison = list(map(partial(_scores, prepared), candidates, settings, fits)) if len(fits) > 1 else None
    chosen = _best(prepared, comparison) if comparison else 0
    fit = fits[chosen]
    details = {"name": candidates[chosen].entry.name, "exact": fit.exact, "summary_rows": fit.summary_rows}
    k = fit.model.n_clusters
    outcome = Outcome(
        candidates[chosen].entry.name,
        Metric.of(candidates[chosen].spec, prepared.rows),
        fit.model,
        np.arange(k, dtype=np.int32),
        k,
        settings,
        chosen,
        details | fit.details,
        fit.exemplars,
        list(fit.pictures),
        choices[chosen],
        comparison and [entry | {"published": i == chosen} for i, entry in enumerate(comparison)],
        selection=selections[chosen],
    )
    return lineage.numbered(outcome)


def _settled(prepared: Prepared, asked: Cluster, lineage: Lineage) -> "tuple[Cluster, Automatic | None]":
    """The entry itself, or what `auto` puts in its place."""
    if not asked.entry.spec.chooses:
        return asked, None
    from covey.stages.automatic import Automatic, for_rule

    if asked.rule:
        return for_rule(asked), None
    if asked.ks and asked.ks[0] > 2:
        _require_distinct(prepared, asked.ks[0], "cluster.n_clusters.min")
    automatic = Automatic(prepared, asked, lineage)
    return automatic.winner, automatic


def _choose(prepared: Prepared, candidate: Cluster) -> tuple[AlgorithmSpec, dict[str, Any] | None]:
    """With the job's own seed in every attempt, so that the resolved job, with k pinned, repeats them all."""
    if (ks := candidate.ks) is None:
        return candidate.spec, None
    if ks[0] > 2:
        _require_distinct(prepared, ks[0], "cluster.n_clusters.min")
    choice = choose_k(
        prepared.rows,
        candidate.entry.algorithm,
        candidate.spec.for_choosing_k(),
        candidate.spec.possible_ks(ks, prepared.rows.total_weight, whole=not prepared.rows.weighted),
        prepared.job.seed,
        candidate.rule or DEFAULT_RULE,
    )
    log.info("%s", choice.sentence)
    return candidate.spec.with_k(choice.best), asdict(choice)


def _fit(prepared: Prepared, candidate: Cluster, spec: AlgorithmSpec, lineage: Lineage, attempt: int) -> Fit:
    algorithm, seed, k = candidate.entry.algorithm, prepared.job.seed + attempt, spec.k
    if k and k > prepared.rows.n_rows:
        _require_distinct(prepared, k, "cluster.n_clusters")
    # A further attempt is for new starts, and a job's own starting centres are never replaced.
    centres = lineage.centres(k) if not (attempt or candidate.has_start) else None
    if algorithm.refit and centres is not None:
        fit = algorithm.refit(prepared.rows, spec, seed, centres)
    else:
        fit = algorithm.fit(prepared.rows, spec, seed)
    if k and fit.model.n_clusters < k:
        _require_distinct(prepared, k, "cluster.n_clusters")
        note(f"{candidate.entry.name} could form only {fit.model.n_clusters} of the {k} clusters.")
    return fit


def _require_distinct(prepared: Prepared, k: int, key: str) -> None:
    if (distinct := count_distinct(prepared.rows, k)) < k:
        raise InputError(
            f"{key} is {k}, but the input has only {distinct} distinct rows. Use {distinct} or fewer."
        )


def _scores(prepared: Prepared, candidate: Cluster, settings: dict[str, Any], fit: Fit) -> dict[str, Any]:
    gathered, labels = label_rows(prepared, fit.model, Metric.of(candidate.spec, prepared.rows))
    density = prepared.job.choose_by == "dbcv" or any(
        other.entry.spec.leaves_noise for other in prepared.job.candidates
    )
    found = evaluate(prepared.rows, labels, gathered.tally, density)
    scores = {"internal": found.internal, "external": found.external, "noise_share": found.noise_share}
    return {"settings": settings, "n_clusters": fit.model.n_clusters, "exact": fit.exact, **scores}


def _best(prepared: Prepared, comparison: list[dict[str, Any]]) -> int:
    """The first, unless the job names a score: no score is fair to every family of algorithms."""
    if (name := prepared.job.choose_by) is None:
        return 0
    sign = 1 if (INTERNAL | EXTERNAL)[name] else -1
    values = [(entry["internal"] | entry["external"]).get(name) for entry in comparison]
    defined = [i for i, value in enumerate(values) if value is not None]
    if not defined:
        note(f"choose_by: {name} is undefined for every entry, so the first is published.")
    return max(defined, key=lambda i: sign * values[i], default=0)
