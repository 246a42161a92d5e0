"""Values as people read them."""

import math
from typing import Any

import numpy as np

from clustering.jit import Array

_FEWEST_DIGITS, _MOST_DIGITS = 3, 12
_STEPS = 50  # a column's figures resolve this many steps between its lowest and highest quartile
_FINER = 2  # further digits that are spent on telling two medians apart


def plain(value: Any) -> Any:
    """A cell as a JSON value."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, bool | int | float | str) else str(value)


def spell(value: Any) -> str:
    """A category."""
    if isinstance(value, bool):
        return str(value).lower()
    return "missing" if value is None else str(value)


def figure(value: float, digits: int = 4) -> str:
    """That many significant digits, but every digit before the point. Years get no comma."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:{',' if abs(value) >= 9_999.5 else ''}.0f}"
    return f"{value + 0.0:{',' if abs(value) >= 10_000 else ''}.{digits}g}"


def digits_needed(quartiles: Array) -> int:
    """The significant digits that tell the groups of these (groups, 3) quartiles apart."""
    known = quartiles[np.isfinite(quartiles).all(axis=1)]
    if not len(known) or not (span := np.ptp(known / 2)):
        return _FEWEST_DIGITS
    medians, before_point = np.unique(known[:, 1]), math.floor(math.log10(np.abs(known).max())) + 1
    digits = before_point - math.floor(math.log10(span) + math.log10(2 / _STEPS))
    if len(medians) > 1:
        apart = before_point - math.floor(math.log10(np.diff(medians / 2).min() or span) + math.log10(2))
        digits = apart if digits < apart <= digits + _FINER and digits > _FEWEST_DIGITS else digits
    return min(max(digits, _FEWEST_DIGITS), _MOST_DIGITS)
