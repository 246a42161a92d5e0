"""What each cluster is, in the data's own units: the numbers behind the report's cards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clustering.blocks import parallel_map
from clustering.describe.columns import CategoryColumn, NumberColumn, VectorColumn, plain, read_column
from clustering.describe.naming import Distinction, category_distinctions, distinct_names, number_distinctions
from clustering.describe.rules import find_rule
from clustering.evaluation.coordinates import coordinates
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import Tally
from clustering.jit import Array
from clustering.summaries.moments import cluster_moments

_TYPICAL_ROWS, _CATEGORIES_LISTED = 3, 5
# Over-represented: half as common again as overall, or 20 points more, and three standard errors above it.
_LIFT, _EXCESS, _LEAST_SHARE, _STANDARD_ERRORS = 1.5, 0.2, 0.05, 3
# Rules are for the clusters that a reader will reach, from the columns most telling for each.
_RULED_CLUSTERS, _RULE_COLUMNS, _RULE_ROWS, _RULE_ROWS_PER_CLUSTER = 100, 10, 3_000, 40


@dataclass
class Description:
    clusters: list[dict[str, Any]]
    """By label: cluster, name, rule, numbers, categories, over_represented and typical."""
    overall: dict[str, Any]
    """numbers and categories of all rows, noise included."""
    drivers: list[dict[str, Any]]
    """column, role (feature or describe) and strength: the share of its variance between clusters."""
    estimated: bool
    """Whether these figures come from a sample."""


def describe_clusters(
    tally: Tally,
    features: Sequence[str],
    describe: Sequence[str] = (),
    ids: Sequence[str] = (),
    categorical: Collection[str] = (),
) -> Description:
    """Columns are named in the tally's table. `categorical` names those to count although they hold numbers."""
    rows, k = tally.sample, tally.n_clusters
    names = list(dict.fromkeys([*features, *describe]))
    cards: list[dict[str, Any]] = [
        {"cluster": j, "name": "", "rule": None, "numbers": {}, "categories": {}, "over_represented": []}
        for j in range(k)
    ]
    overall: dict[str, Any] = {"numbers": {}, "categories": {}}
    columns = [read_column(rows.table, name, name in categorical) for name in names]
    listed = [column for column in columns if not isinstance(column, VectorColumn)]
    distinctions: dict[str, list[Distinction]] = {}
    ranks: dict[str, Array] = {}
    for column in listed:
        if isinstance(column, NumberColumn):
            _add_numbers(column, rows, cards, overall)
            ranks[column.name] = column.ranks(rows.w)
            distinctions[column.name] = number_distinctions(column, ranks[column.name], rows)
        else:
            _add_categories(column, rows, cards, overall)
            distinctions[column.name] = category_distinctions(
                column, [card["categories"][column.name] for card in cards]
            )
    # Features say why rows are together. Other columns stand in only where no feature can be put into words.
    telling = [column for column in listed if column.name in features] or listed
    ranked = [sorted((distinctions[c.name][j] for c in telling), reverse=True) for j in range(k)]
    typical = _typical_rows(tally, ids, [column.name for column in listed])
    for card, name, examples in zip(cards, distinct_names(ranked, ranks), typical, strict=True):
        card.update(name=name, typical=examples)
        card["over_represented"].sort(key=lambda entry: entry["overall"] - entry["share"])
    _add_rules(rows, telling, ranked, cards)
    return Description(cards, overall, _drivers(columns, rows, features), not tally.complete)


def _add_numbers(
    column: NumberColumn, rows: Sample, cards: list[dict[str, Any]], overall: dict[str, Any]
) -> None:
    def entries(groups: Array, count: int) -> list[dict[str, Any]]:
        absent, totals = (np.bincount(groups, w, count) for w in (rows.w * np.isnan(column.values), rows.w))
        quartiles = column.quartiles(groups, rows.w, count).tolist()
        return [
            dict(zip(("q1", "median", "q3"), map(column.shown, values), strict=True), missing=missing)
            for values, missing in zip(
                quartiles, (absent / np.where(totals > 0, totals, 1)).tolist(), strict=True
            )
        ]

    overall["numbers"][column.name] = entries(np.zeros(len(rows), np.int16), 1)[0]
    for card, entry in zip(cards, entries(rows.strata, len(cards) + 1), strict=False):
        card["numbers"][column.name] = entry


def _add_categories(
    column: CategoryColumn, rows: Sample, cards: list[dict[str, Any]], overall: dict[str, Any]
) -> None:
    whole = np.bincount(column.codes, rows.w) / rows.w.sum()
    commonest = np.argsort(-whole, kind="stable")[: min(_CATEGORIES_LISTED, np.count_nonzero(whole))]
    overall["categories"][column.name] = [
        {"value": column.values[c], "share": float(whole[c])} for c in commonest
    ]
    groups, codes, weights = column.cells(rows.strata, rows.w)
    shares, usual = weights / rows.sums(rows.w)[groups], whole[codes]
    error = np.sqrt(usual * np.maximum(1 - usual, 0) / rows.sums(np.maximum(rows.own, 1))[groups])
    marked = (shares >= _LEAST_SHARE) & (shares - usual >= np.minimum((_LIFT - 1) * usual, _EXCESS))
    marked &= (shares - usual > _STANDARD_ERRORS * error) | (shares - usual >= 0.5)
    for card in cards:
        card["categories"][column.name] = []
    for cell in np.lexsort((-shares, groups))[: np.count_nonzero(groups < len(cards))].tolist():
        card = cards[groups[cell]]
        entry = {
            "value": column.values[codes[cell]],
            "share": float(shares[cell]),
            "overall": float(usual[cell]),
        }
        if len(card["categories"][column.name]) < _CATEGORIES_LISTED:
            card["categories"][column.name].append(entry)
        if marked[cell]:
            card["over_represented"].append({"column": column.name, **entry})


def _drivers(
    columns: list[NumberColumn | CategoryColumn | VectorColumn], rows: Sample, features: Sequence[str]
) -> list[dict[str, Any]]:
    """Noise is one more group here: a column that sets it apart matters too."""
    drivers: list[dict[str, Any]] = [
        {
            "column": c.name,
            "role": "feature" if c.name in features else "describe",
            "strength": c.strength(rows.strata, rows.w),
        }
        for c in columns
    ]
    return sorted(drivers, key=lambda driver: -driver["strength"])


def _typical_rows(tally: Tally, ids: Sequence[str], names: list[str]) -> list[list[dict[str, Any]]]:
    """The sampled rows nearest to each cluster's mean."""
    rows, k = tally.sample, tally.n_clusters
    points = coordinates(rows.x, rows.numbers, tally.metric)
    moments = cluster_moments(points, rows.w, rows.labels)
    squares = np.square(points - moments.spread(moments.means, k)[rows.labels]).sum(axis=1)
    order = np.lexsort((squares, rows.strata))
    strata = rows.strata[order]
    chosen = order[(np.arange(len(order)) - np.searchsorted(strata, strata) < _TYPICAL_ROWS) & (strata < k)]
    picked = rows.take(np.sort(chosen))
    cells = {name: [plain(cell) for cell in picked.table[name].to_pylist()] for name in {*ids, *names}}  # type: ignore[index]
    typical: list[list[dict[str, Any]]] = [[] for _ in range(k)]
    for i in np.searchsorted(picked.numbers, rows.numbers[chosen]):
        id_, values = ({name: cells[name][i] for name in some} for some in (ids, names))
        typical[picked.labels[i]].append({"row": int(picked.numbers[i]), "id": id_, "values": values})
    return typical


def _add_rules(
    rows: Sample,
    columns: list[NumberColumn | CategoryColumn],
    ranked: list[list[Distinction]],
    cards: list[dict[str, Any]],
) -> None:
    few = rows.without_table().thin(_RULE_ROWS, min(_RULE_ROWS // (len(cards) + 1) + 2, _RULE_ROWS_PER_CLUSTER))
    searched = np.zeros(len(rows))
    searched[np.searchsorted(rows.numbers, few.numbers)] = few.w
    by_name = {column.name: column for column in columns}

    def add(j: int) -> None:
        candidates = [by_name[distinction.column] for distinction in ranked[j][:_RULE_COLUMNS]]
        cards[j]["rule"] = find_rule(rows.labels == j, rows.w, candidates, searched)

    parallel_map(add, np.argsort(-rows.sums(rows.w)[:-1], kind="stable")[:_RULED_CLUSTERS])
