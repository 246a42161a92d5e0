"""How one column becomes features: scale a number, look up a category, or go round a circle or the Earth."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.kernels import take_logarithms
from clustering.features.profile.spellings import TRUTHS, folded
from clustering.features.specs import PLACE_TYPES, ColumnSpec
from clustering.features.text.encoder import TextEncoder
from clustering.jit import Array
from clustering.metrics.traits import DEGREES

UNSEEN, MISSING = -2, -1  # the last two rows of a lookup table
_LISTED = 4  # categories that a rule spells out


def range_in_words(name: str, low: str | None, high: str | None) -> str:
    if low and high:
        return f"{low} < {name} <= {high}"
    return f"{name} > {low}" if low else f"{name} <= {high}" if high else f"any {name}"


def number_in_words(value: float) -> str | None:
    """Four significant digits, or every digit before the point. None for an open end."""
    if not np.isfinite(value):
        return None
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:,.{5 if abs(value) >= 1000 else 4}g}"


@dataclass(frozen=True)
class Cleaning:
    """Sentinels become missing, and wild values are pulled in."""

    sentinels: tuple[float, ...] = ()
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, spec: ColumnSpec) -> "Cleaning | None":
        if not (spec.sentinels or spec.clip):
            return None
        low, high = spec.clip or (None, None)
        return cls(
            tuple(spec.sentinels or ()), -np.inf if low is None else low, np.inf if high is None else high
        )

    def unknown(self, values: Array) -> Array:
        """Which are sentinels, also where a float32 column has rounded one."""
        with np.errstate(over="ignore"):
            return np.isin(values, [*self.sentinels, *np.array(self.sentinels, np.float32)]) & np.isfinite(
                values
            )

    def __call__(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        values = arrow.numbers(column)
        if self.sentinels:
            values[self.unknown(values)] = np.nan
        np.clip(values, self.low, self.high, out=values, where=np.isfinite(values))  # infinity is an error
        return pa.chunked_array([values])


@dataclass(frozen=True)
class Logarithm:
    offset: float
    """Added first, where training met zeros."""
    zero: float
    """What a zero is taken for, offset included."""
    mirrored: bool = False
    """Whether the curve goes on below zero, as its own image turned about that point."""

    def __call__(self, column: pa.ChunkedArray, name: str, start: int) -> pa.ChunkedArray:
        values = arrow.numbers(column)
        if (negative := values < 0).any() and not self.mirrored:
            row = int(negative.argmax())
            raise InputError(
                f"{arrow.place(start + row, name)} is {values[row]:g}, but a ratio column can't be negative. "
                "Correct the value, give the column an offset, or make it interval."
            )
        values = np.where(values == 0, self.zero, np.abs(values) + self.offset)
        take_logarithms(values)
        if negative.any():
            take_logarithms(origin := np.array([self.offset], np.float64))
            values[negative] = 2 * origin - values[negative]
        return pa.chunked_array([values])

    def undone(self, logs: Array) -> Array:
        if not self.mirrored:
            return np.where(np.isfinite(logs), np.exp(logs) - self.offset, logs)
        steps = logs - np.log(self.offset)
        return np.sign(steps) * self.offset * np.expm1(np.abs(steps))


class Treatment(NamedTuple):
    """What is done to a scalar column before it is scaled."""

    cleaning: Cleaning | None
    logarithm: Logarithm | None

    def __call__(self, block: pa.Table, name: str, start: int) -> pa.ChunkedArray:
        column = self.cleaning(block[name]) if self.cleaning else block[name]
        return self.logarithm(column, name, start) if self.logarithm else column


@dataclass(frozen=True, eq=False)
class Scaled:
    """(value - centre) * factor, for a scalar column or each component of a vector."""

    name: str
    kind: str
    centre: Any
    factor: Any
    fill: Any
    """The value, before scaling, of a missing one. NaN leaves it missing."""
    logarithm: Logarithm | None = None
    cleaning: Cleaning | None = None

    @property
    def feature_names(self) -> list[str]:
        if self.kind == "vector":
            return [f"{self.name}[{i}]" for i in range(len(self.centre))]
        return [f"log({self.name})" if self.logarithm else self.name]

    @property
    def factors(self) -> Array:
        return np.atleast_1d(self.factor)

    @property
    def is_plain(self) -> bool:
        """Whether it leaves the values as they are."""
        return bool(not np.any(self.centre) and np.all(self.factor == 1))

    def write(self, column: pa.ChunkedArray, start: int, out: Array) -> None:
        """For vectors. Scalar columns are written many at once."""
        size, width = arrow.lengths(column), out.shape[1]
        if (wrong := (size != width) & (size > 0)).any():
            row = int(wrong.argmax())
            where = arrow.place(start + row, self.name)
            raise InputError(f"{where} has {size[row]:,} numbers, but each of its vectors needs {width:,}.")
        step, plain = max(arrow.TILE_VALUES // width, 1), self.is_plain
        for lo in range(0, len(out), step):
            values = arrow.vectors(column.slice(lo, step), width)
            if (absent := np.isnan(values)).any():
                values = np.where(absent, self.fill, values)
            out[lo : lo + step] = values if plain else (values - self.centre) * self.factor

    def describe_range(self, feature: int, low: float, high: float) -> str:
        ends = np.array([low, high]) / self.factors[feature] + np.atleast_1d(self.centre)[feature]
        if self.logarithm:
            ends = self.logarithm.undone(ends)
        words = map(_time_in_words if self.kind == "time" else number_in_words, ends)
        return range_in_words(self.feature_names[feature] if self.kind == "vector" else self.name, *words)


def _time_in_words(days: float) -> str | None:
    if not np.isfinite(days):
        return None
    text = str(np.datetime64(round(days * arrow.SECONDS_A_DAY), "s"))
    return text.removeprefix("1970-01-01T").removesuffix("T00:00:00").replace("T", " ")


@dataclass(frozen=True, eq=False)
class Lookup:
    """Each category stands for a row of a table: one-hot, a rank, 0 or 1, or a code."""

    name: str
    kind: str
    categories: list[Any]
    slots: Array
    """Each category's row of the table."""
    table: Array
    """(slots + 2, features), ending with the rows UNSEEN and MISSING."""
    feature_names: list[str]
    factor: float = 1.0
    """What the table's plain values were multiplied by."""
    pool: int | None = None
    """The row that rare categories share."""
    unlisted: int = UNSEEN
    """The row of any other value: the pool, where training met too many to list."""
    ranked: bool = False
    """Whether the categories are ascending numbers, so that any other can take the rank of the nearest."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Training values that differ from a category only in letter case or spaces, each with that category."""

    @property
    def factors(self) -> Array:
        return np.full(self.table.shape[1], self.factor)

    @cached_property
    def _slot_of(self) -> dict[Any, int]:
        slots = dict(zip(self.categories, self.slots.tolist(), strict=True))
        return slots | {spelling: slots[category] for spelling, category in self.spellings.items()}

    def look_up(self, values: list[Any]) -> Array:
        if self.kind == "bool":  # one odd cell makes a column of yes and no arrive as text
            values = [TRUTHS.get(folded(value), value) if isinstance(value, str) else value for value in values]
        return np.array([self._slot_of.get(value, self.unlisted) for value in values], np.intp)

    def write(self, column: pa.ChunkedArray, start: int, out: Array) -> None:
        places, values = arrow.codes(column)
        slots = self.look_up(listed := values.to_pylist())
        if self.ranked:
            known = np.array(self.categories, float)
            nearest = np.searchsorted((known[1:] + known[:-1]) / 2, np.array(listed, float))
            slots = np.where(slots == UNSEEN, nearest, slots)
        table, slots = self.table.astype(out.dtype), np.append(slots, MISSING)[places]
        step = max(arrow.TILE_VALUES // out.shape[1], 1)
        for lo in range(0, len(out), step):
            out[lo : lo + step] = table.take(slots[lo : lo + step], axis=0)

    def describe_range(self, feature: int, low: float, high: float) -> str:
        values = self.table[self.slots, feature]
        inside = (values > low) & (values <= high)
        if inside.all():
            return f"any {self.name}"
        negated = inside.sum() > max((~inside).sum(), 1) or not inside.any()
        listed = [str(self.categories[i]) for i in np.flatnonzero(inside != negated)]
        if len(listed) > _LISTED:
            listed[_LISTED - 1 :] = [f"{len(listed) - _LISTED + 1:,} others"]
        words = " or ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
        return f"{self.name} is {'not ' if negated else ''}{words}"


@dataclass(frozen=True, eq=False)
class Cyclic:
    """A point on a circle, so that the end of a period is next to its start."""

    name: str
    kind: str
    period: float
    factor: float
    fill: float
    """Both features of a missing value: 0, the centre, which is as far from every time; or NaN."""

    @property
    def feature_names(self) -> list[str]:
        return [f"cos({self.name})", f"sin({self.name})"]

    @property
    def factors(self) -> Array:
        return np.full(2, self.factor)

    def write(self, column: pa.ChunkedArray, start: int, out: Array) -> None:
        values = arrow.local_days(column)
        with np.errstate(invalid="ignore"):
            angle = values % self.period * (2 * np.pi / self.period)
        out[:, 0], out[:, 1] = self.factor * np.cos(angle), self.factor * np.sin(angle)
        out[np.isnan(values)] = self.fill
        out[np.isinf(values)] = np.inf  # for the caller to refuse

    def describe_range(self, feature: int, low: float, high: float) -> str:
        ends = (number_in_words(end / self.factor) for end in (low, high))
        return range_in_words(self.feature_names[feature], *ends)


@dataclass(frozen=True, eq=False)
class Globe:
    """One column of a place on the sphere. A latitude gives the polar axis, and a longitude the other two."""

    name: str
    kind: str
    centre: Array
    factor: float
    fill: float
    """The degrees of a missing value."""
    cleaning: Cleaning | None
    latitude: "Globe | None" = None
    """For a longitude, its partner."""

    @property
    def feature_names(self) -> list[str]:
        if self.latitude is None:
            return [f"sin({self.name})"]
        return [f"cos({self.latitude.name}) {turn}({self.name})" for turn in ("cos", "sin")]

    @property
    def factors(self) -> Array:
        return np.full(len(self.centre), self.factor)

    def radians(self, block: pa.Table, start: int) -> Array:
        degrees = arrow.numbers(self.cleaning(block[self.name]) if self.cleaning else block[self.name])
        require_degrees(degrees, PLACE_TYPES[self.latitude is not None], self.name, start)
        return np.radians(np.where(np.isnan(degrees), self.fill, degrees))

    def write(self, block: pa.Table, start: int, out: Array) -> None:
        angles = self.radians(block, start)
        if self.latitude is None:
            axes = [np.sin(angles)]
        else:
            ring = np.cos(self.latitude.radians(block, start))
            axes = [ring * np.cos(angles), ring * np.sin(angles)]
        out[:] = (np.column_stack(axes) - self.centre) * self.factor

    def describe_range(self, feature: int, low: float, high: float) -> str:
        ends = np.array([low, high]) / self.factor + self.centre[feature]
        if self.latitude is not None:
            return range_in_words(self.feature_names[feature], *map(number_in_words, ends))
        degrees = np.where(np.isfinite(ends), np.degrees(np.arcsin(np.clip(ends, -1, 1))), ends)
        return range_in_words(self.name, *map(number_in_words, degrees))


def require_degrees(degrees: Array, role: str, name: str, start: int) -> None:
    if (wrong := np.abs(degrees) > DEGREES[role] * (1 + 1e-12)).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{arrow.place(start + row, name)} is {degrees[row]:g}, but a {role} lies within "
            f"{DEGREES[role]} degrees of 0. A place is a latitude, then a longitude."
        )


Encoder = Scaled | Lookup | Cyclic | Globe | TextEncoder
