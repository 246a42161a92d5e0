"""A cluster's card: the columns that say most about it, drawn against the whole."""

from collections.abc import Mapping
from typing import Any

from covey.report import words

CARDS, _COLUMNS, _CATEGORIES = 60, 8, 5


def cards(metrics: Mapping[str, Any]) -> list[dict[str, Any]]:
    if metrics["profile"] is None:
        return [cluster | {"ranges": []} for cluster in words.largest(metrics, CARDS)]
    overall, shown = metrics["profile"]["overall"]["numbers"], words.largest(metrics, CARDS)
    strengths = {driver["column"]: driver["strength"] for driver in metrics["profile"]["drivers"]}
    ranked = [name for name in strengths if name in overall]
    scales = {
        name: _scale([overall[name], *(cluster["numbers"][name] for cluster in shown)]) for name in ranked
    }

    def shift(cluster: Mapping[str, Any], name: str) -> float:
        own, whole = (
            _position(numbers[name]["median"], scales[name]) for numbers in (cluster["numbers"], overall)
        )
        return 0.0 if own is None or whole is None else abs(own - whole) * strengths[name] ** 0.5

    found = []
    for cluster in shown:
        # The columns that drive the split are on every card; the rest are this cluster's own extremes.
        own = sorted(ranked[_COLUMNS // 2 :], key=lambda name: -shift(cluster, name))[: _COLUMNS // 2]
        names = [name for i, name in enumerate(ranked) if i < _COLUMNS // 2 or name in own]
        ranges = [_range(name, cluster["numbers"][name], overall[name], scales[name]) for name in names]
        found.append(
            cluster | {"ranges": ranges, "over_represented": cluster["over_represented"][:_CATEGORIES]}
        )
    return found


def _scale(quartiles: list[Mapping[str, Any]]) -> tuple[float, float] | None:
    ends = [q[end] for q in quartiles for end in ("q1", "q3") if isinstance(q[end], int | float)]
    return (min(ends), max(ends)) if ends and min(ends) < max(ends) else None


def _position(value: Any, scale: tuple[float, float] | None) -> float | None:
    """In per cent of the bar. Dates, which come as text, get no bar."""
    return (
        None
        if scale is None or value is None
        else round(2 + 96 * (value - scale[0]) / (scale[1] - scale[0]), 1)
    )


def _range(
    name: str, own: Mapping[str, Any], whole: Mapping[str, Any], scale: tuple[float, float] | None
) -> dict[str, Any]:
    bars = [[_position(q[key], scale) for key in ("q1", "median", "q3")] for q in (own, whole)]
    return {"column": name, "own": own, "whole": whole, "bars": None if None in bars[0] + bars[1] else bars}
