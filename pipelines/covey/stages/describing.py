"""What metrics.json says about each cluster: its figures and its card, under its published id."""

from typing import Any

import numpy as np

from clustering.describe.keywords import describe_texts, is_prose, keyword_names
from clustering.describe.profiles import Description, describe_clusters
from clustering.describe.spelling import plain
from clustering.evaluation.scores.evaluate import Evaluation
from clustering.evaluation.tally import Tally
from clustering.features.encode.encoders import Cyclic
from covey.job.schema import Job
from covey.runs.models import RunModel
from covey.stages.labelling import GIVEN, ROW, Gathered
from covey.stages.values import Fitted, Prepared

_PLACED_CLUSTERS = 60  # the largest, whose typical rows are looked up in the input's files
_ALL_CLASSES, _COMMONEST_CLASSES = 20, 3  # a cluster lists every known class if they are few


def feature_columns(prepared: Prepared) -> list[str]:
    return [] if prepared.ingested.matrix else list(prepared.preparation.columns)


def describe(fitted: Fitted, gathered: Gathered) -> Description:
    job, preparation = fitted.job, fitted.prepared.preparation
    rows = gathered.tally.sample
    assert rows.table is not None
    texts = [
        *preparation.texts,
        *(n for n in job.describe if n not in preparation.columns and is_prose(rows.table[n])),
    ]
    features = [name for name in feature_columns(fitted.prepared) if name not in texts]
    described = describe_clusters(
        gathered.tally,
        features,
        [name for name in job.describe if name not in texts],
        [*(GIVEN + name for name in job.input.id), ROW],
        preparation.categorical,
        periods={e.name: e.period for e in preparation.encoders if isinstance(e, Cyclic)},
        positives={name: spec.positive for name, spec in preparation.columns.items()},
        totals=gathered.totals,
        published=fitted.outcome.ids.tolist(),
    )
    if texts:
        found = describe_texts(rows, texts, fitted.n_clusters)
        for card, about in zip([*described.clusters, described.noise], found, strict=True):
            card |= about
        traited = any(name in described.columns for name in features)
        for card, name in zip(
            described.clusters, keyword_names([about["keywords"] for about in found[:-1]]), strict=True
        ):
            keeps_traits = traited and not card["name"].startswith("cluster ")
            card["name"] = f"{name}; {card['name']}" if name and keeps_traits else name or card["name"]
    return described


def profile_entry(described: Description, job: Job) -> dict[str, Any]:
    entry = {name: getattr(described, name) for name in ("overall", "drivers", "columns", "estimated")}
    return entry | {"describe": list(job.describe)}


def cluster_entries(
    prepared: Prepared,
    model: RunModel,
    gathered: Gathered,
    scores: Evaluation,
    described: Description | None,
    stabilities: list[float | None] | None,
) -> list[dict[str, Any]]:
    """Everything about each cluster, in the order of their ids."""
    medoids, classes = dict(gathered.exemplars), _classes(gathered.tally)
    clusters: list[dict[str, Any]] = []
    for j, figures in enumerate(scores.clusters):
        card = described.clusters[j] if described else {}
        for typical in card.get("typical", ()):
            typical["row"] = int(typical["id"].pop(ROW))
            typical["id"] = {name.removeprefix(GIVEN): value for name, value in typical["id"].items()}
        cluster: dict[str, Any] = {**figures, **card, "cluster": int(model.ids[j]), "name": model.names[j]}
        # A batch's traits are relative to that batch, so a stored model's names stand alone.
        relative = prepared.job.model and cluster["cluster"] not in prepared.job.names
        cluster |= {
            "description": None if relative else card.get("name"),
            "stability": stabilities[j] if stabilities else None,
        }
        if j in medoids:
            cluster["medoid"] = {"row": medoids[j].pop(ROW), "id": {k: plain(v) for k, v in medoids[j].items()}}
        clusters.append(cluster | ({"classes": classes[j]} if classes else {}))
    _add_places(prepared, sorted(clusters, key=lambda cluster: -cluster["share"])[:_PLACED_CLUSTERS])
    return sorted(clusters, key=lambda cluster: cluster["cluster"])


def noise_entry(gathered: Gathered, scores: Evaluation, described: Description | None) -> dict[str, Any] | None:
    if not scores.noise_rows:
        return None
    tally, classes = gathered.tally, _classes(gathered.tally)
    size = {"rows": scores.noise_rows, "weight": float(tally.by_label(tally.moments.weights)[-1])}
    entry = {**(described.noise if described else {}), **size, "share": scores.noise_share}
    entry |= {"cluster": -1, "name": "noise", "silhouette": None, "stability": None}
    return entry | ({"classes": classes[-1]} if classes else {})


def _classes(tally: Tally) -> list[list[dict[str, Any]]]:
    """For each cluster, with noise last: the known classes in it, commonest first."""
    if (table := tally.contingency) is None:
        return []
    groups, values = table.clusters % (tally.n_clusters + 1), table.classes.to_pylist()
    totals, order = np.bincount(groups, table.weights), np.lexsort((-table.weights, groups))
    places = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    found: list[list[dict[str, Any]]] = [[] for _ in range(tally.n_clusters + 1)]
    for cell in order[places < (_ALL_CLASSES if len(values) <= _ALL_CLASSES else _COMMONEST_CLASSES)]:
        weight, group = float(table.weights[cell]), groups[cell]
        entry = {
            "value": plain(values[table.codes[cell]]),
            "weight": weight,
            "share": weight / float(totals[group]),
        }
        found[group].append(entry)
    return found


def _add_places(prepared: Prepared, clusters: list[dict[str, Any]]) -> None:
    """A row without an id is known by its file and line."""
    rows = [row for c in clusters for row in (*c.get("typical", ()), c.get("medoid")) if row and not row["id"]]
    if rows:
        for row, place in zip(
            rows, prepared.ingested.dataset.places([row["row"] for row in rows]), strict=True
        ):
            row["place"] = place
