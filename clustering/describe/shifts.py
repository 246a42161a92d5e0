"""What has become of one numeric column, from its two profiles: nothing much, a new unit, or another fault."""

from typing import NamedTuple

import numpy as np

from clustering.features.profile.columns import ColumnProfile, Distribution
from clustering.jit import Array
from clustering.summaries.quantiles import places_at

DECILES = np.arange(1, 10) / 10
RISK = 1e-4  # that chance alone carries a share past its margin
MANY_VALUES = 64

_TAIL, _OUTSIDE = 0.005, 0.3  # the share of values beyond either tail of the training values
_STUCK = 0.9  # the rise in one value's share, in a column that had many values
# The least factor that counts as a change of unit. A column around zero, such as a delay, swings more.
_UNIT, _SIGNED_UNIT, _UNIT_DISTANCE = 1.4, 3.0, 0.05
_UNIT_SPREAD = 0.6  # how far the deciles' log factors may differ, as a share of their median
_SAME_SHAPE, _FACTOR_ERROR = 0.15, 1.1  # how near two distributions of one shape come, and at what factor
_FOREIGN, _FOREIGN_LEVELS = 0.05, 0.5  # of the rows: beyond all training values; between those of a few
_NORM_ROUNDING = 0.01  # vectors of unit length differ by rounding alone


class Fault(NamedTuple):
    kind: str
    words: str
    certain: bool = True
    """False where a selection of ordinary rows would look the same, if other columns had moved to match."""


def margin(*sizes: float, risk: float = RISK) -> float:
    """How far chance can move a share between samples of these sizes (Dvoretzky, Kiefer and Wolfowitz)."""
    return float(np.sqrt(np.log(2 / risk) / 2 * sum(1 / max(size, 1) for size in sizes)))


def shift(old: Distribution, new: Distribution) -> float:
    """Kolmogorov's distance, positive where the values have risen."""
    points = np.union1d(old.points, new.points)
    gaps = old.share_up_to(points) - new.share_up_to(points)
    return float(gaps[np.abs(gaps).argmax()])


def numeric_fault(before: ColumnProfile, after: ColumnProfile) -> Fault | None:
    old, new = before.distribution, after.distribution
    assert old is not None and new is not None
    chance, vector = margin(old.size, new.size), before.kind == "vector"
    certain = vector or _is_foreign(before, after)
    moved = abs(shift(old, new)) > _UNIT_DISTANCE + chance
    if (
        moved
        and (certain or not _shares_an_extreme(before, after))
        and (factor := _change_of_unit(old, new, certain))
    ):
        words = f"is about {factor:.3g} times its training values throughout, as if its unit had changed"
        return Fault("unit", words, certain)
    low, high = old.quantiles([_TAIL, 1 - _TAIL])
    low, high = (low * (1 - _NORM_ROUNDING), high * (1 + _NORM_ROUNDING)) if vector else (low, high)
    outside = 1 - _share_within(new, low, high)
    if outside > _OUTSIDE + chance and (certain or not _shares_an_extreme(before, after)):
        usual = f"{low:.4g} to {high:.4g}" + (" in length" if vector else "")
        kind = "wider" if _is_intact(old, new, low, high) else "range"
        return Fault(kind, f"lies outside its usual range, {usual}, in {outside:.0%} of the rows", certain)
    if vector:
        return _moved_components(before, after)
    mode = new.points[new.weights.argmax()]
    share, usual_share = _share_within(new, mode, mode), _share_within(old, mode, mode)
    if len(old.points) > MANY_VALUES and share - usual_share > max(_STUCK - usual_share / 2, chance):
        words = f"is {mode:.6g} in {share:.0%} of the rows, against {usual_share:.1%} in training"
        return Fault("stuck", words, certain)
    return None


def _share_within(sample: Distribution, low: float, high: float) -> float:
    return float(np.diff(sample.share_up_to(np.array([np.nextafter(low, -np.inf), high])))[0])


def _is_foreign(before: ColumnProfile, after: ColumnProfile) -> bool:
    """Whether it holds values that no selection of the training rows would."""
    old, new, known = before.distribution, after.distribution, before.statistics
    assert old is not None and new is not None and known is not None
    if 1 - _share_within(new, known.low, known.high) > max(_FOREIGN, 2.5 / new.size):
        return True
    if old.whole and np.average(new.points != np.rint(new.points), weights=new.weights) > _FOREIGN_LEVELS:
        return True
    if not (before.categories and before.categories.complete):
        return False
    # Values met just once foretell how often a new one turns up (Good, 1953).
    usual = before.categories.rows.count(1) / sum(before.categories.rows)
    return bool(np.average(~np.isin(new.points, old.points), weights=new.weights) > _FOREIGN_LEVELS + 2 * usual)


def _shares_an_extreme(before: ColumnProfile, after: ColumnProfile) -> bool:
    """The very same largest or least value is in the very same unit, unless a column is stuck at it."""
    old, new = before.statistics, after.statistics
    assert old is not None and new is not None
    return bool(new.low < new.high and (old.high == new.high != 0 or old.low == new.low != 0))


def _is_intact(old: Distribution, new: Distribution, low: float, high: float) -> bool:
    """Whether rows like the training rows are still there, beside the new ones."""
    if (inside := _share_within(new, low, high)) < _OUTSIDE / 2:
        return False
    points = old.quantiles(DECILES)
    within = (new.share_up_to(points) - new.share_up_to(np.array([np.nextafter(low, -np.inf)]))) / inside
    return bool(np.abs(within - old.share_up_to(points)).max() < _SAME_SHAPE)


def _magnitudes(sample: Distribution) -> tuple[Array, Array]:
    order = np.argsort(np.abs(sample.points))
    return np.abs(sample.points[order]), sample.weights[order]


def _change_of_unit(old: Distribution, new: Distribution, foreign: bool) -> float | None:
    """The factor by which all magnitudes moved alike, if it is large. Zeros have no unit.

    Deciles jump where they fall between groups, and the shape changes in a selection. So for `foreign` values
    either test will do.
    """
    deciles = []
    for sizes, weights in map(_magnitudes, (old, new)):
        if not sizes.any():
            return None
        deciles.append(sizes[sizes > 0][places_at(weights[sizes > 0], DECILES)])
    low, middle, high = np.quantile(np.log(deciles[1] / deciles[0]), [0.125, 0.5, 0.875])
    signed = old.quantiles([0.1])[0] < 0 < old.quantiles([0.9])[0]
    if abs(middle) < np.log(_SIGNED_UNIT if signed else _UNIT) or len(new.points) == 1 < len(old.points):
        return None
    factor, tolerance = float(np.exp(middle)), max(_SAME_SHAPE, margin(old.size, new.size, risk=0.01))
    even, distance = high - low < min(_UNIT_SPREAD * abs(middle), 1), _rescaled_distance(old, new, factor)
    alike = (even and (foreign or distance < tolerance)) or distance < _SAME_SHAPE / (1 if foreign else 2)
    return factor if alike else None


def _rescaled_distance(old: Distribution, new: Distribution, factor: float) -> float:
    """Kolmogorov's distance between the magnitudes with the factor undone, allowing for an error in it."""
    (a, a_weights), (b, b_weights) = _magnitudes(old), _magnitudes(new)
    sides = Distribution(a, a_weights, 1, 1), Distribution(b / factor, b_weights, 1, 1)
    return max(
        float((one.share_up_to(one.points) - other.share_up_to(one.points * _FACTOR_ERROR)).max())
        for one, other in (sides, sides[::-1])
    )


def _moved_components(before: ColumnProfile, after: ColumnProfile) -> Fault | None:
    old, new = before.statistics, after.statistics
    if old is None or new is None or len(old.mean) != len(new.mean):
        return None  # preparing the rows refuses these, by row
    moved = np.mean((new.mean < old.low) | (new.mean > old.high))
    words = f"has moved out of its training range in {moved:.0%} of its components"
    return Fault("range", words) if moved > _OUTSIDE else None
