"""Keeping cluster ids, and so users' names, on the same groups from one fit to the next.

The witness is the previous model, on tonight's rows. Where it may misread them, it is the ids that both runs
share. Where neither will do, the clusters get ids that the output has never used.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from clustering.describe.drift import BROKEN, HARMLESS
from clustering.describe.overlap import Overlap
from clustering.jit import Array
from clustering.metrics.traits import METRICS
from clustering.model import Model
from clustering.summaries.poisson import sample
from covey.errors import InputError
from covey.runs.ledger import reserve_ids
from covey.stages.bridge import PreviousView, view_of
from covey.stages.drift import drifted_columns
from covey.stages.keys import shared_overlap
from covey.stages.values import Outcome, Prepared

# Agreement, as `Overlap` measures it. With five even clusters, 0.25 is 60% of the rows staying together.
_SAME_ROWS = 0.25  # for shared ids to be the same things, and not numbers that each export gives anew
_SAME_CLUSTERS = 0.15  # for clusters on other columns to be those of before
_MUCH_MOVED = 0.2  # of the rows: shared ids are then asked for a second opinion
_MOST_DESERTED = 0.5  # of the previous rows, in clusters that have none tonight
_LISTED_CELLS, _DIGESTED_ROWS = 2_000, 2_000


class Lineage:
    """A fit's descent from the previous run, if it has one."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._previous = prepared, prepared.ingested.earlier

    def centres(self, k: int | None) -> Array | None:
        """A warm start: the previous clusters' centres in the new preparation, if there are k of them."""
        traits = METRICS[self._prepared.job.metric]
        if not (self._previous and k == len(self._previous.ids) and traits.has_means) or traits.geographic:
            return None  # a mean of angles is no place
        return self._centres

    def numbered(self, outcome: Outcome) -> Outcome:
        """With each cluster's id, and the account of how it was found."""
        if self._previous is None:
            return outcome
        model, (overlap, account) = outcome.model, self._witness(outcome.model)
        ids = overlap.predecessors(model.n_clusters) if overlap else np.full(model.n_clusters, -1, np.int32)
        next_id, fresh = self._previous.next_id, ids < 0
        if count := int(fresh.sum()):
            first = reserve_ids(
                self._prepared.run.workspace.output.url, count, next_id, self._digest(model, ids)
            )
            ids[fresh], next_id = first + np.arange(count), max(next_id, first + count)
        if overlap:
            account |= _moves(overlap, ids)
            account["new"] = ids[fresh].tolist()
            account["retired"] = np.setdiff1d(self._previous.ids, ids).tolist()
        identity = {"previous": self._prepared.ingested.earlier_run} | account
        return replace(outcome, ids=ids, next_id=next_id, identity=identity)

    def _witness(self, model: Model) -> tuple[Overlap | None, dict[str, Any]]:
        """`doubt` marks a result on which names can't be hung, unless the job itself asked for the change."""
        bridge, faults = self._bridge, self._faults
        reason = bridge if isinstance(bridge, str) else next(iter(faults.values()), None)
        try:
            overlap = None if isinstance(bridge, str) else bridge.overlap(model)
        except InputError as error:
            overlap, reason = None, _unreadable(error)
        if overlap is not None and not overlap.weight.any():
            overlap, reason = None, "The previous model would drop every row of this input."
        if overlap and self._column_changes and overlap.agreement() < _SAME_CLUSTERS:
            overlap, reason = None, f"{self._column_changes} The clusters have nothing in common with the last."
        if overlap and not reason and self._deserted_share(overlap) > _MOST_DESERTED:
            reason = "Most of the previous run's rows were in clusters where its model finds none of these."
        if reason or (overlap and _moved(overlap, overlap.predecessors(model.n_clusters)) > _MUCH_MOVED):
            least = _SAME_ROWS if reason or not overlap else max(_SAME_ROWS, overlap.agreement() + 0.1)
            if (shared := shared_overlap(self._prepared, model)) and shared.agreement() >= least:
                return shared, {"matched_on": "ids"}
        doubt = {"doubt": reason} if reason and (faults or overlap or not self._is_asked_for) else {}
        return overlap, ({"matched_on": "model"} if overlap else {"afresh": reason}) | doubt

    def _deserted_share(self, overlap: Overlap) -> float:
        assert self._previous is not None
        if (shares := self._previous.shares) is None:
            return 0.0
        return float(shares[:-1] @ ~np.isin(self._previous.ids, overlap.old[overlap.evidence > 0]))

    @cached_property
    def _faults(self) -> dict[str, str]:
        """A sentence for each kind of drift that may mislead the previous model."""
        columns = (drifted_columns(self._prepared) or {"columns": {}})["columns"].values()
        return {
            column["fault"]: column["gross"] for column in columns if column["fault"] not in (None, HARMLESS)
        }

    @cached_property
    def _bridge(self) -> PreviousView | str:
        """Or why the previous model can't label these rows."""
        prepared, previous = self._prepared, self._previous
        assert previous is not None
        if previous.items != prepared.ingested.items:
            return "The matrix has other items than before, or another order."
        if not set(previous.preparation.columns) <= set(prepared.profile.columns):
            return self._column_changes
        if broken := [sentence for kind, sentence in self._faults.items() if kind in BROKEN]:
            return broken[0]
        try:
            previous.preparation.check(prepared.ingested.table(*previous.preparation.columns).schema)
            return view_of(prepared, previous)
        except InputError as error:
            return _unreadable(error)

    @cached_property
    def _centres(self) -> Array | None:
        with suppress(InputError):  # which `numbered` then meets too, and explains
            return None if isinstance(self._bridge, str) else self._bridge.centres()
        return None

    @cached_property
    def _column_changes(self) -> str:
        assert self._previous is not None
        before, now = set(self._previous.preparation.columns), set(self._prepared.preparation.columns)
        now |= before & set(self._prepared.profile.columns)  # one that is empty for a night is drift
        changes = {"new": now - before, "gone": before - now}
        listed = "; ".join(f"{verb}: {', '.join(sorted(names))}" for verb, names in changes.items() if names)
        return listed and f"The columns have changed ({listed})."

    @property
    def _is_asked_for(self) -> bool:
        """Whether the columns changed with the job, and not upstream."""
        assert self._previous is not None
        job, gone = (
            self._prepared.job,
            set(self._previous.preparation.columns) - set(self._prepared.profile.columns),
        )
        return bool(
            self._column_changes and (job.columns or (gone and gone <= {*job.describe, *job.input.roles}))
        )

    def _digest(self, model: Model, ids: Array) -> str:
        """The same for a fit that is repeated, on any machine."""
        rows, previous = self._prepared.rows, str(self._prepared.ingested.earlier_run).rpartition("/")[2]
        labels = model.label(sample(rows, _DIGESTED_ROWS, 0, "identity").x).astype(np.int32)
        return hashlib.sha256(
            f"{previous} {rows.n_rows}".encode() + ids.tobytes() + labels.tobytes()
        ).hexdigest()[:24]


def _unreadable(error: InputError) -> str:
    return f"The previous model can't read this input: {error}"


def _moved(overlap: Overlap, ids: Array) -> float:
    return float(overlap.weight[overlap.old != np.append(ids, -1)[overlap.new]].sum() / overlap.weight.sum())


def _moves(overlap: Overlap, ids: Array) -> dict[str, Any]:
    shares, new = overlap.weight / overlap.weight.sum(), np.append(ids, -1)[overlap.new]
    listed = np.argsort(-shares, kind="stable")[:_LISTED_CELLS]
    cells = sorted(
        zip(overlap.old[listed].tolist(), new[listed].tolist(), shares[listed].tolist(), strict=True)
    )
    table = [dict(zip(("old", "new", "share"), cell, strict=True)) for cell in cells]
    return {"moved_share": _moved(overlap, ids), "table": table}
