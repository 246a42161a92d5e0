"""A cluster's card: the features that say most about it, and every `describe` column, against all rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from covey.report import words

CARDS = 60
_FEATURES, _CATEGORIES, _OTHERS = 8, 3, 4
_MENTIONED_GAPS = 0.05  # the share of missing values from which a card says so
_SKEWED = 1.35  # a mean this many times the median marks an amount, such as money, whose total matters


class Fact(NamedTuple):
    column: str
    value: str
    beside: str = ""
    """In small print: the middle half, or the figure for all rows."""
    note: str = ""
    """A further line."""
    own: list[float] | None = None
    whole: list[float] | None = None
    """Where to draw the cluster's quartiles, and those of all rows, from 0 to 1."""


def groups(metrics: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """The largest clusters, and then the noise."""
    return [*words.largest(metrics, count), *filter(None, [metrics.get("noise")])]


def columns_by_role(metrics: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The features that can be shown, strongest first, and the `describe` columns in the job's order."""
    profile = metrics["profile"] or {"columns": {}, "describe": []}
    features = [name for name in words.influences(metrics, "feature") if name in profile["columns"]]
    return features, [name for name in profile["describe"] if name in profile["columns"]]


def has_totals(name: str, profile: Mapping[str, Any]) -> bool:
    """Whether a column's sums are worth showing: the job asks for it, or it is a flag or an amount."""
    figures, numbers = profile["overall"]["figures"].get(name), profile["overall"]["numbers"].get(name)
    if not figures or figures.get("rate", figures.get("mean")) is None:
        return False
    if name in profile["describe"] or "rate" in figures:
        return True
    return figures["total_share"] is not None and figures["mean"] > _SKEWED * (numbers["median"] or 0)


def cards(metrics: Mapping[str, Any]) -> list[dict[str, Any]]:
    profile, found = metrics["profile"], []
    features, described = columns_by_role(metrics)
    features = [name for name in features if name not in described]
    for cluster in groups(metrics, CARDS):
        # The columns that drive the split are on every card; the rest are this cluster's own traits.
        scores = {name: trait["score"] for name, trait in cluster.get("traits", {}).items()}
        own = sorted(features[_FEATURES // 2 :], key=lambda name: -scores.get(name, 0))[: _FEATURES // 2]
        names = [name for i, name in enumerate(features) if i < _FEATURES // 2 or name in own]
        listed = {
            (name, entry["value"])
            for name in (*names, *described)
            for entry in cluster["categories"].get(name, ())[:_CATEGORIES]
        }
        common = [e for e in cluster.get("over_represented", ()) if (e["column"], e["value"]) not in listed]
        card = {
            "features": [_fact(name, cluster, profile) for name in names],
            "described": [_fact(name, cluster, profile) for name in described],
            "over_represented": common[:_OTHERS],
            "examples": [
                _example(row, (names or described)[:2], profile) for row in cluster.get("typical", ())
            ],
        }
        found.append(cluster | card)
    return found


def _fact(name: str, cluster: Mapping[str, Any], profile: Mapping[str, Any]) -> Fact:
    figures, overall = cluster["figures"].get(name, {}), profile["overall"]["figures"].get(name, {})
    numbers, how = cluster["numbers"].get(name), profile["columns"][name]
    missing = (numbers or figures).get("missing") or 0
    gaps = f"missing in {words.percent(missing)}" * (missing >= _MENTIONED_GAPS)
    if missing > 0.5:
        sums = _sums(figures, overall, how) * (missing < 1 and has_totals(name, profile))
        return Fact(name, gaps, note=sums and f"where known: {sums}")
    if figures.get("rate") is not None:
        everywhere = f"{words.percent(overall['rate'])} of all rows"
        return Fact(name, words.percent(figures["rate"]), everywhere, _joined(_count(figures), gaps))
    about = "≈ " * (cluster["estimated"] and not how["exact"])
    if numbers is None:
        return _categories(name, cluster["categories"][name], about)
    q1, median, q3 = (words.number(numbers[key], how["digits"]) for key in ("q1", "median", "q3"))
    note = _joined(_sums(figures, overall, how) * has_totals(name, profile), gaps)
    bar = cluster.get("traits", {}).get(name, {}).get("bar")
    return Fact(name, about + median, f"{q1} to {q3}" * (q1 != q3), note, bar, how["bar"])


def _sums(figures: Mapping[str, Any], overall: Mapping[str, Any], how: Mapping[str, Any]) -> str:
    if figures.get("rate") is not None:
        return words.percent(figures["rate"])
    if figures.get("mean") is None:
        return ""
    own, whole = (words.number(entry["mean"], how["digits"]) for entry in (figures, overall))
    share = "" if figures["total_share"] is None else f", {words.percent(figures['total_share'])} of all"
    return f"mean {own} (all rows {whole}) · total {words.number(figures['total'])}{share}"


def _count(figures: Mapping[str, Any]) -> str:
    if not figures["total"]:
        return ""
    return f"{words.number(figures['total'])} here, {words.percent(figures['total_share'])} of all such rows"


def _categories(name: str, entries: list[Mapping[str, Any]], about: str) -> Fact:
    if not entries:
        return Fact(name, words.number(None))
    texts = [f"{words.category(entry['value'])} {about}{words.percent(entry['share'])}" for entry in entries]
    others = ", ".join(texts[1:_CATEGORIES])
    return Fact(
        name, texts[0], f"{words.percent(entries[0]['overall'])} of all rows", others and f"then {others}"
    )


def _example(row: Mapping[str, Any], names: list[str], profile: Mapping[str, Any] | None) -> tuple[str, str]:
    digits = {name: how.get("digits", 4) for name, how in (profile or {}).get("columns", {}).items()}
    cells = [(name, row["values"][name]) for name in names if row["values"].get(name) is not None]
    return words.row_name(row), ", ".join(f"{name} {words.number(v, digits[name])[:60]}" for name, v in cells)


def _joined(*texts: str) -> str:
    return " · ".join(filter(None, texts))
