"""Choose on one summary, then fit the winner on all rows."""

from collections.abc import Sequence
from dataclasses import replace

from clustering.auto.choice import choose
from clustering.auto.specs import AutoClusteringSpec
from clustering.blocks import Rows
from clustering.model import Algorithm, Fit, Model


def fit(rows: Rows, spec: AutoClusteringSpec, seed: int) -> Fit:
    selection = choose(rows, spec, seed)
    entry, chosen = selection.winner.method
    found = entry.algorithm.fit(rows, chosen, seed)
    account = selection.account(found)
    parameters = chosen.model_dump(exclude_defaults=True) | found.resolved
    if chosen.k:
        parameters[str(chosen.count_field)] = chosen.k
    own = {
        "algorithm_": entry.name,
        "params_": parameters,
        "reason_": account["sentence"],
        "selection_": account,
    }
    return replace(found, attributes=found.attributes | own, resolved={})


def sweep(rows: Rows, spec: AutoClusteringSpec, seed: int, ks: Sequence[int]) -> list[Model]:
    """By the algorithm that wins among these ks."""
    return choose(rows, spec, seed, ks).winner.method.sweep(rows, seed, ks)


ALGORITHM = Algorithm(fit, sweep=sweep)
