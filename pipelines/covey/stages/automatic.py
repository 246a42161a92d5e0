"""A job's `algorithm: auto`: the choice, made with the previous run's in mind."""

from typing import Any

import yaml
from pydantic import ValidationError

from clustering.auto.arena import Method
from clustering.auto.choice import Incumbent, choose
from clustering.auto.selection import Selection
from clustering.auto.specs import AutoClusteringSpec
from clustering.model import Fit
from covey.job.cluster import MODELS, Cluster
from covey.runs.models import RunModel
from covey.runs.output import read_json
from covey.stages.drift import drifted_columns
from covey.stages.identity import Lineage
from covey.stages.values import Prepared
from covey.stores.filesystem import read_bytes

_MOVED = 0.1  # the population stability index of a column from which the rows are no longer those of before


class Automatic:
    """What takes the place of one `auto` entry of a job."""

    def __init__(self, prepared: Prepared, asked: Cluster, lineage: Lineage) -> None:
        spec = asked.spec
        assert isinstance(spec, AutoClusteringSpec)
        self._inherited = False
        incumbent = self._incumbent(prepared, asked, spec, lineage)
        self._selection: Selection = choose(prepared.rows, spec, prepared.job.seed, asked.ks, incumbent)
        self.winner = Cluster.of(*self._selection.winner.method)

    def account(self, fit: Fit, settings: dict[str, Any]) -> dict[str, Any]:
        account = self._selection.account(fit)
        account["candidates"][0]["settings"] = settings
        return account | {"inherited": self._inherited and self._selection.kept}

    def _incumbent(
        self, prepared: Prepared, asked: Cluster, spec: AutoClusteringSpec, lineage: Lineage
    ) -> Incumbent | None:
        """None where there is no previous run, or the job has since asked for something else."""
        earlier, folder = prepared.ingested.earlier, prepared.ingested.earlier_run
        if earlier is None or not _has_same_columns(prepared, earlier):
            return None
        k, ks = len(earlier.ids), asked.ks or ([spec.k] if spec.k else None)
        any_scaled = spec.metric == "auto" and earlier.metric.traits.scaled
        if not (any_scaled or earlier.metric.name == spec.traits.name) or not k or (ks and k not in ks):
            return None
        if (previous := _previous_settings(earlier, str(folder))) is None:
            return None
        if ks and (previous.spec.k != k):  # it finds its own number, which may not be the one asked for
            return None
        metrics = read_json(f"{folder}/metrics.json") or {}
        before = metrics.get("choice_of_algorithm")
        # A choice that was never `auto`'s own may have lost all along. Only other rows can unseat it.
        self._inherited = before is None or bool(before.get("inherited"))
        firm = self._inherited and ((drifted_columns(prepared) or {}).get("max_psi") or 0) < _MOVED
        had_groups = before["kind"] == "groups" if before else metrics.get("verdict") == "clear"
        return Incumbent(Method(previous.entry, previous.spec), lineage.centres(k), had_groups, firm)


def _has_same_columns(prepared: Prepared, earlier: RunModel) -> bool:
    before, now = set(earlier.preparation.columns), set(prepared.preparation.columns)
    if prepared.job.columns is None:  # one that is empty for a night is drift, and no new job
        now |= before & set(prepared.profile.columns)
    return before == now


def for_rule(asked: Cluster) -> Cluster:
    """A rule compares values of k within one algorithm: the plainest for which it is defined."""
    spec = asked.spec
    assert isinstance(spec, AutoClusteringSpec)
    method = Method.of("gaussian_mixture", spec) if asked.rule == "bic" else Method.compact(spec)
    own = method.settings | asked.model_dump(include={"n_clusters", "summary_size"})
    return MODELS[method.entry.name].model_validate(own)


def _previous_settings(earlier: RunModel, folder: str) -> Cluster | None:
    """From the run's resolved job; without one, the algorithm's defaults at the model's metric and k."""
    model = MODELS[earlier.algorithm]
    known = {"metric": earlier.metric.name, "n_clusters": len(earlier.ids)}
    settings = {name: value for name, value in known.items() if name in model.model_fields}
    try:
        written = yaml.safe_load(read_bytes(f"{folder}/job.resolved.yaml") or b"{}").get("cluster") or []
        entries = written if isinstance(written, list) else [written]
        own = [entry for entry in entries if entry.get("algorithm") == earlier.algorithm]
        own.sort(key=lambda entry: entry.get("n_clusters") != len(earlier.ids))
        found = model.model_validate(own[0] if own else settings)
    except (yaml.YAMLError, AttributeError, ValidationError):
        return None
    return found if not found.ks else model.model_validate(settings)
