"""What each cluster is, in the data's own units: the numbers behind the report's cards."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clustering.blocks import parallel_map
from clustering.describe.columns import (
    CategoryColumn,
    CircleColumn,
    NumberColumn,
    VectorColumn,
    coordinate,
    explained_share,
    read_column,
)
from clustering.describe.examples import typical_rows
from clustering.describe.naming import distinct_names, trait_scores
from clustering.describe.rules import find_rule
from clustering.describe.spelling import digits_needed
from clustering.describe.totals import Cells, Totals, exact_cells, figures
from clustering.describe.traits import Traits, category_traits, number_traits
from clustering.evaluation.strata import Sample
from clustering.evaluation.tally import Tally
from clustering.jit import Array

_CATEGORIES_LISTED = 5
# Over-represented: half as common again as overall, or 20 points more, and three standard errors above it.
_LIFT, _EXCESS, _LEAST_SHARE, _STANDARD_ERRORS = 1.5, 0.2, 0.05, 3
# Rules, bars and contrasts are for the largest clusters, which a reader will reach.
_DRAWN_CLUSTERS = 100
_MOST_CELLS, _FEWEST_COLUMNS = 2**18, 4  # beyond this many clusters x features, the strongest are described
_RULE_COLUMNS, _RULE_ROWS, _RULE_ROWS_PER_CLUSTER = 10, 3_000, 40


@dataclass
class Description:
    clusters: list[dict[str, Any]]
    """By label: cluster, name, rule, numbers, categories, over_represented, figures, typical and estimated.
    The largest also have `traits`: by column, a score, a contrast, and where to draw the quartiles."""
    noise: dict[str, Any]
    """The same for the rows in no cluster, without a name or typical rows."""
    overall: dict[str, Any]
    """numbers, categories and figures of all rows, noise included."""
    drivers: list[dict[str, Any]]
    """column, role (feature or describe) and strength: the share of its variance between clusters.
    Its influence is the greater of that and the same for its ranks, which no long tail hides."""
    columns: dict[str, dict[str, Any]]
    """How to show each: its kind (number, time, circle or category), digits, bar, and whether it is exact."""
    estimated: bool
    """Whether quartiles and rules come from a sample. Figures never do."""


def describe_clusters(
    tally: Tally,
    features: Sequence[str],
    describe: Sequence[str] = (),
    ids: Sequence[str] = (),
    categorical: Collection[str] = (),
    *,
    periods: Mapping[str, float] = {},
    positives: Mapping[str, Any] = {},
    totals: Totals | None = None,
    published: Sequence[int] | None = None,
) -> Description:
    """Columns are named in the tally's table. `categorical` names those to count although they hold numbers.

    `periods` are the cyclic columns', `positives` the values that mean yes, and `published` the clusters' ids.
    """
    rows, k, table = tally.sample, tally.n_clusters, tally.sample.table
    assert table is not None
    partial = (tally.drawn.sums() < tally.by_label(tally.moments.members)).tolist()
    cards: list[dict[str, Any]] = [
        {"cluster": j, "name": "", "rule": None, "numbers": {}, "categories": {}, "over_represented": []}
        | {"figures": {}, "typical": [], "estimated": partial[j]}
        for j in range(k + 1)
    ]
    overall: dict[str, Any] = {"numbers": {}, "categories": {}, "figures": {}}
    names = dict.fromkeys([*features, *describe])
    columns = [read_column(table, name, name in categorical, periods.get(name)) for name in names]
    listed = [column for column in columns if not isinstance(column, VectorColumn)]
    drivers, weights = _drivers(columns, rows, features), rows.sums(rows.w)
    strongest = {driver["column"] for driver in drivers[: max(_MOST_CELLS // (k + 1), _FEWEST_COLUMNS)]}
    listed = [column for column in listed if column.name in strongest or column.name in describe]
    drawn = [*np.argsort(-weights[:-1], kind="stable")[:_DRAWN_CLUSTERS].tolist(), *[k] * bool(weights[k])]
    traits: list[Traits] = []
    shown: dict[str, dict[str, Any]] = {}
    bars: dict[str, list[list[float] | None]] = {}
    for column in listed:
        name = column.name
        if isinstance(column, NumberColumn):
            quartiles = _add_numbers(column, rows, cards, overall)
            digits = digits_needed(quartiles[[*drawn, -1]])
            traits.append(number_traits(column, rows, quartiles, digits))
            bars[name] = _bars(column, quartiles[[*drawn, -1]], [cards[j]["numbers"][name] for j in drawn])
            kind = "circle" if isinstance(column, CircleColumn) else "time" if column.temporal else "number"
            shown[name] = {"kind": kind, "digits": digits, "bar": bars[name][-1], "exact": tally.complete}
        else:
            exact = exact_cells(totals, name, table.schema.field(name).type) if totals else None
            cells = exact or column.cells(rows.strata, rows.w)
            _add_categories(name, cells, rows, cards, overall)
            traits.append(category_traits(name, cells, k + 1, positives.get(name)))
            shown[name] = {"kind": "category", "exact": bool(exact) or tally.complete}
    for name, entries in figures(totals, table.schema, positives).items() if totals else ():
        if name in shown and name not in periods and not coordinate(name):  # these have no sums
            for card, entry in zip([*cards, overall], entries, strict=True):
                card["figures"][name] = entry
                if name in card["numbers"] and entry["missing"] is not None:
                    card["numbers"][name]["missing"] = entry["missing"]

    strengths = {d["column"]: d["influence"] for d in sorted(drivers, key=lambda d: -d["influence"])}
    scores = trait_scores(traits, strengths) if traits else np.empty((0, k + 1))
    for i, j in enumerate(drawn):
        cards[j]["traits"] = {
            t.column: {"score": round(float(scores[c, j]), 3), "contrast": round(float(t.contrasts[j]), 3)}
            | ({"bar": bars[t.column][i]} if t.column in bars else {})
            for c, t in enumerate(traits)
        }
    # Features say why rows are together. Other columns stand in only where no feature can be put into words.
    telling = [c for c, column in enumerate(listed) if column.name in features] or list(range(len(listed)))
    named = distinct_names([traits[c] for c in telling], scores[telling], published or range(k))
    typical = typical_rows(tally, ids, [name for name in strengths if name in shown])
    for card, name, examples in zip(cards, named, typical, strict=False):
        card.update(name=name, typical=examples)
    for card in cards:
        card["over_represented"].sort(key=lambda entry: entry["overall"] - entry["share"])
    _add_rules(rows, [listed[c] for c in telling], scores[telling], cards, drawn)
    return Description(cards[:k], cards[k], overall, drivers, shown, not tally.complete)


def _add_numbers(
    column: NumberColumn, rows: Sample, cards: list[dict[str, Any]], overall: dict[str, Any]
) -> Array:
    """Returns the quartiles of each card, and last those of all rows."""
    everyone = np.zeros(len(rows), np.int16)
    quartiles = np.vstack(
        [column.quartiles(rows.strata, rows.w, len(cards)), column.quartiles(everyone, rows.w, 1)]
    )
    absent, totals = (np.append(rows.sums(w), w.sum()) for w in (rows.w * np.isnan(column.values), rows.w))
    missing, shown = (absent / np.where(totals > 0, totals, 1)).tolist(), column.shown
    for card, (q1, median, q3), share in zip([*cards, overall], quartiles.tolist(), missing, strict=True):
        card["numbers"][column.name] = {
            "q1": shown(q1),
            "median": shown(median),
            "q3": shown(q3),
            "missing": share,
        }
    return quartiles


def _bars(column: NumberColumn, quartiles: Array, entries: list[dict[str, Any]]) -> list[list[float] | None]:
    """A cluster that mostly lacks the column gets no bar, and doesn't stretch the others'."""
    quartiles[[i for i, entry in enumerate(entries) if entry["missing"] > 0.5]] = np.nan
    return [bar if np.isfinite(bar).all() else None for bar in column.positions(quartiles).round(3).tolist()]


def _add_categories(
    name: str, cells: Cells, rows: Sample, cards: list[dict[str, Any]], overall: dict[str, Any]
) -> None:
    groups, codes, weights, values = cells
    whole = np.bincount(codes, weights) / weights.sum()
    commonest = np.argsort(-whole, kind="stable")[: min(_CATEGORIES_LISTED, np.count_nonzero(whole))]
    overall["categories"][name] = [{"value": values[c], "share": float(whole[c])} for c in commonest]
    shares, usual = weights / np.bincount(groups, weights)[groups], whole[codes]
    error = np.sqrt(
        usual * np.maximum(1 - usual, 0) / np.maximum(rows.sums(np.maximum(rows.own, 1)), 1)[groups]
    )
    marked = (shares >= _LEAST_SHARE) & (shares - usual >= np.minimum((_LIFT - 1) * usual, _EXCESS))
    marked &= (shares - usual > _STANDARD_ERRORS * error) | (shares - usual >= 0.5)
    for card in cards:
        card["categories"][name] = []
    order = np.lexsort((-shares, groups))
    listed = np.arange(len(order)) - np.searchsorted(groups[order], groups[order]) < _CATEGORIES_LISTED
    for cell, is_listed in zip(
        order[listed | marked[order]].tolist(), listed[listed | marked[order]], strict=True
    ):
        card = cards[groups[cell]]
        entry = {"value": values[codes[cell]], "share": float(shares[cell]), "overall": float(usual[cell])}
        if is_listed:
            card["categories"][name].append(entry)
        if marked[cell]:
            card["over_represented"].append({"column": name, **entry})


def _drivers(
    columns: list[NumberColumn | CategoryColumn | VectorColumn], rows: Sample, features: Sequence[str]
) -> list[dict[str, Any]]:
    """Noise is one more group here: a column that sets it apart matters too."""
    drivers: list[dict[str, Any]] = []
    for column in columns:
        strength = influence = column.strength(rows.strata, rows.w)
        if type(column) is NumberColumn:
            known = column.order
            influence = explained_share(column.ranks(rows.w)[known, None], rows.strata[known], rows.w[known])
        role = "feature" if column.name in features else "describe"
        drivers.append(
            {"column": column.name, "role": role, "strength": strength, "influence": max(strength, influence)}
        )
    return sorted(drivers, key=lambda driver: -driver["strength"])


def _add_rules(
    rows: Sample,
    columns: list[NumberColumn | CategoryColumn],
    scores: Array,
    cards: list[dict[str, Any]],
    groups: list[int],
) -> None:
    few = rows.without_table().thin(_RULE_ROWS, min(_RULE_ROWS // len(cards) + 2, _RULE_ROWS_PER_CLUSTER))
    searched, strata = np.zeros(len(rows)), rows.strata
    searched[np.searchsorted(rows.numbers, few.numbers)] = few.w

    def add(j: int) -> None:
        candidates = [columns[c] for c in np.argsort(-scores[:, j], kind="stable")[:_RULE_COLUMNS]]
        cards[j]["rule"] = find_rule(strata == j, rows.w, candidates, searched)

    parallel_map(add, groups)
