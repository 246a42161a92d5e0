"""Stage 6: label every row, score and describe the clusters, measure drift, and apply the checks."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TypeVar

import numpy as np

from clustering.describe.alternatives import other_settings
from clustering.describe.profiles import Description
from clustering.describe.projection import cluster_map
from clustering.evaluation.scores.evaluate import Evaluation
from clustering.evaluation.scores.evaluate import evaluate as score
from clustering.evaluation.verdict.stability import stability
from clustering.evaluation.verdict.verdict import verdict
from clustering.model import Algorithm
from clustering.registry import ALGORITHMS
from clustering.spec import AlgorithmSpec
from covey.job.cluster import MODELS
from covey.notes import log, note
from covey.runs.labels import require_parts
from covey.runs.models import RunModel
from covey.sources.files import require_unchanged
from covey.stages.describing import cluster_entries, describe, feature_columns, noise_entry, profile_entry
from covey.stages.drift import measure_drift
from covey.stages.inheriting import inheritance
from covey.stages.labelling import Gathered, label_rows
from covey.stages.review import reviewed
from covey.stages.stage import stage
from covey.stages.values import Evaluated, Fitted

T = TypeVar("T")


@stage
def evaluate(fitted: Fitted) -> Evaluated:
    run, job, prepared, outcome = fitted.run, fitted.job, fitted.prepared, fitted.outcome
    run_id = run.workspace.draft(run.run_date)
    folder = f"{run.workspace.output.run(run_id)}/labels"
    gathered, labels = label_rows(prepared, outcome.model, outcome.metric, outcome, folder)
    require_parts(folder, len(prepared.rows.sizes))
    tally, wants_dbcv = gathered.tally, any(name.endswith("dbcv") for name in job.checks.bounds)
    by_density = ALGORITHMS[outcome.algorithm].spec.leaves_noise
    scores = score(prepared.rows, labels, tally, by_density or wants_dbcv)
    require_unchanged(prepared.ingested.files, job.input)

    judged = verdict(tally, job.seed, outcome.selection)
    features, categorical = feature_columns(prepared), prepared.preparation.categorical
    described = _optional("The clusters' profiles", lambda: describe(fitted, gathered))
    points = _optional("The map", lambda: cluster_map(tally, features, categorical))
    steady = others = None
    if not job.model:
        steady = _optional("Stability", lambda: asdict(stability(tally, *_refitting(fitted))))
        if by_density:
            others = _optional("Other settings", lambda: other_settings(tally, *_refitting(fitted)))
    model = _model(fitted, gathered, scores, described)
    clusters = cluster_entries(prepared, model, gathered, scores, described, (steady or {}).get("clusters"))
    sizes, shares = ([cluster[key] for cluster in clusters] or [0] for key in ("rows", "share"))
    metrics = {
        "n_rows": prepared.profile.n_rows,
        "n_clusters": outcome.model.n_clusters,
        "verdict": judged.verdict,
        "verdict_reason": judged.sentence,
        "verdict_figures": judged.figures,
        **{name: value for name, value in asdict(scores).items() if name != "clusters"},
        "dropped_share": 1 - prepared.n_rows / prepared.profile.n_rows,
        "cluster_size": {"min": min(sizes), "max": max(sizes)},
        "cluster_share": {"min": min(shares), "max": max(shares)},
        "algorithm": outcome.details or {"name": outcome.algorithm},
        "stability": steady and {name: value for name, value in steady.items() if name != "clusters"},
        "choice_of_k": outcome.choice,
        "choice_of_algorithm": outcome.selection,
        "other_settings": others,
        "comparison": outcome.comparison,
        "identity": outcome.identity,
        "drift": measure_drift(fitted, *_footprint(gathered, scores)),
        "profile": described and profile_entry(described, job),
        "noise": noise_entry(gathered, scores, described),
        "clusters": clusters,
    }
    metrics = reviewed(fitted, run_id, metrics, gathered.ascent is not None)
    return Evaluated(run, fitted, run_id, model, metrics, points)


def _optional(what: str, work: Callable[[], T]) -> T | None:
    """A finished fit is never lost to a failure in what only describes it."""
    try:
        return work()
    except Exception as error:
        log.debug("%s failed", what, exc_info=True)
        note(f"{what} could not be computed: {error!r}")
        return None


def _refitting(fitted: Fitted) -> tuple[Algorithm, AlgorithmSpec, int]:
    """What it takes to fit other rows as these were."""
    outcome = fitted.outcome
    chosen = MODELS[outcome.algorithm].model_validate(outcome.settings[outcome.chosen])
    return chosen.entry.algorithm, chosen.spec, fitted.job.seed


def _footprint(gathered: Gathered, scores: Evaluation) -> tuple[np.ndarray, np.ndarray | None]:
    """Each cluster's share (noise last), and its rows' mean distance."""
    shares, weights = (
        np.array([cluster[key] for cluster in scores.clusters], float) for key in ("share", "weight")
    )
    distances = None if gathered.distances is None else gathered.distances / np.where(weights > 0, weights, 1)
    return np.append(shares, scores.noise_share), distances


def _model(fitted: Fitted, gathered: Gathered, scores: Evaluation, described: Description | None) -> RunModel:
    job, outcome, prepared = fitted.job, fitted.outcome, fitted.prepared
    stored = prepared.ingested.earlier if job.model else None
    copied = stored if stored and stored.clusters is outcome.model else None
    generated = [card["name"] for card in described.clusters] if described else [""] * len(outcome.ids)
    names = zip(outcome.ids.tolist(), copied.names if copied else generated, strict=True)
    # A tree that was cut again has no training shares to compare with.
    footprint = (
        (copied.shares, copied.distances)
        if copied
        else (None, None)
        if stored
        else _footprint(gathered, scores)
    )
    return RunModel(
        stored.job if stored else job.name,
        outcome.algorithm,
        stored.source if stored else inheritance(prepared),
        prepared.preparation,
        outcome.metric,
        outcome.model,
        outcome.ids,
        outcome.next_id,
        [job.names.get(id_, name) for id_, name in names],
        stored.profile if stored else prepared.profile.only(prepared.preparation.columns),
        stored.items if stored else prepared.ingested.items,
        *footprint,
    )
