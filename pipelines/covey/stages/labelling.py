"""The one pass that labels every row, writes the labels, and gathers what evaluation needs."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.blocks import Block, Blocks, Rows, add, runtime
from clustering.blocks.graph import FAN_IN
from clustering.describe.totals import Totals, gather_totals, merge_totals
from clustering.evaluation.strata import strata_rows
from clustering.evaluation.tally import Tally, merge_tallies, tally
from clustering.features.arrow import kind_of, row_weights
from clustering.features.encode.preparation import Preparation
from clustering.jit import Array
from clustering.metrics.metric import Metric
from clustering.model import Model
from covey.runs.labels import label_columns, write_labels
from covey.sources.dataset import as_given
from covey.stages.keys import ascent, joint_ascent
from covey.stages.values import Outcome, Prepared

ROW = "\0row"  # the input row's number among a sample's columns; no file has this name
GIVEN = "\0id "  # and before an id's name there: that column as it was spelt
# Features get exact totals, as `describe` columns do: at most this many, and this many times the clusters.
_TOTALLED_FEATURES, _TOTALLED_CELLS = 100, 2**14
_HEAVY_TALLY = (
    2**19
)  # values: of its sample, for few tallies to wait for a merge; of its means, to drop vectors


class Gathered(NamedTuple):
    tally: Tally
    totals: Totals
    ascent: list[Any] | None
    """The first and last id, if they ascend, and so never repeat."""
    distances: Array | None
    """The weighted sum of distances in each cluster."""
    exemplars: list[tuple[int, dict[str, object]]]
    """Each cluster that a real row stands for, with that row's number and ids."""


@dataclass(frozen=True)
class _Pass:
    preparation: Preparation
    model: Model
    metric: Metric
    seed: int
    ids: list[str]
    weight: str | None
    truth: str | None
    totalled: list[str]
    n_rows: int
    keep_labels: bool
    folder: str
    outcome: Outcome | None


def kept_starts(rows: Rows) -> Blocks[int]:
    return Blocks.of(accumulate(rows.sizes[:-1], initial=0))


def label_rows(
    prepared: Prepared, model: Model, metric: Metric, outcome: Outcome | None = None, folder: str = ""
) -> tuple[Gathered, Blocks[Array]]:
    """Where the model is an `outcome`'s, the labels are written to `folder`, under their ids."""
    job, preparation, rows = prepared.job, prepared.preparation, prepared.rows
    source, keep = job.input, runtime().fits(4 * rows.n_rows)
    table = prepared.ingested.table(
        *source.id, *preparation.columns, *job.describe, source.weight, source.truth
    )
    roles = source.id, source.weight, source.truth, _totalled(prepared, model.n_clusters) if outcome else []
    plan = _Pass(preparation, model, metric, job.seed, *roles, rows.n_rows, keep, folder, outcome)
    ready = rows.blocks if rows.blocks.at_hand else None  # on a cluster they may be with another worker
    fan_in = 3 if strata_rows(rows.n_features, model.n_clusters) * rows.n_features > _HEAVY_TALLY else FAN_IN
    arguments = table.starts, kept_starts(rows), ready, plan
    gathered, labels = table.blocks.scan(_label, _merge, *arguments, fan_in=fan_in)
    return gathered, labels if keep else rows.blocks.map(_label_again, model)


def _totalled(prepared: Prepared, n_clusters: int) -> list[str]:
    """Counting a feature's categories again would cost as much as preparing it, so only flags are counted."""
    preparation = prepared.preparation
    counted = {*preparation.categorical, *preparation.texts}
    features = [
        name for name, spec in preparation.columns.items() if name not in counted or "binary" in spec.type
    ]
    few = len(features) <= min(_TOTALLED_FEATURES, _TOTALLED_CELLS // (n_clusters + 1))
    return list(dict.fromkeys([*features * (few and not prepared.ingested.matrix), *prepared.job.describe]))


def _label(
    raw: pa.Table, start: int, kept_start: int, ready: Block | None, plan: _Pass
) -> tuple[Gathered, Array | None]:
    x, kept = (ready.x, plan.preparation.kept(raw)) if ready else plan.preparation.transform(raw, start)
    labels, columns = found = plan.model.assign(x)
    if plan.outcome:
        write_labels(
            plan.folder, start, as_given(raw, plan.ids), label_columns(found, plan.outcome.ids, x.dtype, kept)
        )
    ends = ascent(raw.select(plan.ids))
    raw = raw.append_column(ROW, pa.array(np.arange(start, start + len(raw))))
    for name, column in zip(plan.ids, as_given(raw, plan.ids).columns, strict=True):
        raw = raw.append_column(GIVEN + name, column)
    raw = plan.preparation.cleaned(raw if kept is None else raw.filter(kept))
    block, k = Block(x, row_weights(raw, plan.weight, start), kept_start), plan.model.n_clusters
    truth = raw[plan.truth] if plan.truth else None
    cells = _without_vectors(raw) if _is_heavy(plan.model, x.shape[1]) else raw
    part = tally(block, labels, k, plan.seed, plan.metric, cells, truth, n_rows=plan.n_rows)
    totals = gather_totals(raw, labels, block.w, k, plan.totalled, plan.preparation.categorical)
    distances = columns.get("distance")
    if distances is not None:
        distances = np.bincount(labels + 1, distances if block.w is None else distances * block.w, k + 1)[1:]
    numbers = (
        () if plan.outcome is None or plan.outcome.exemplars is None else plan.outcome.exemplars - kept_start
    )
    exemplars = [
        (j, as_given(raw, [ROW, *plan.ids]).slice(i, 1).to_pylist()[0])
        for j, i in enumerate(numbers)
        if 0 <= i < len(raw)
    ]
    return Gathered(part, totals, ends, distances, exemplars), labels if plan.keep_labels else None


def _is_heavy(model: Model, n_features: int) -> bool:
    return model.n_clusters * n_features > _HEAVY_TALLY


def _without_vectors(raw: pa.Table) -> pa.Table:
    """Among thousands of clusters no one reads of a component, and the sample has them as features."""
    for i, field in enumerate(raw.schema):
        if kind_of(field.type) == "vector" and not field.name.startswith(GIVEN):
            raw = raw.set_column(i, field.name, pa.nulls(len(raw), pa.list_(field.type.value_type)))
    return raw


def _merge(parts: list[Gathered]) -> Gathered:
    tallies, totals = [part.tally for part in parts], [part.totals for part in parts]
    ends = joint_ascent([part.ascent for part in parts])
    return Gathered(merge_tallies(tallies), merge_totals(totals), ends, *add([part[3:] for part in parts]))


def _label_again(block: Block, model: Model) -> Array:
    return model.label(block.x)
