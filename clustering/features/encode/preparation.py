"""`Preparation`: the fitted way from a table's columns to an algorithm's rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Block, Blocks, Geometry, Rows, add
from clustering.blocks.narrow import NARROW
from clustering.blocks.table import Table
from clustering.errors import InputError
from clustering.features import arrow
from clustering.features.encode.donors import Donors
from clustering.features.encode.encoders import (
    UNSEEN,
    Encoder,
    Globe,
    Lookup,
    Scaled,
    Treatment,
    number_in_words,
    range_in_words,
    require_degrees,
)
from clustering.features.encode.places import places_among
from clustering.features.encode.steps import Extraction, Selection
from clustering.features.kernels import write_scaled
from clustering.features.profile.columns import Profile, require_columns
from clustering.features.specs import PLACE_TYPES, ColumnSpec, PrepareSpec
from clustering.features.text.encoder import TextEncoder
from clustering.jit import Array
from clustering.metrics.traits import METRICS


@dataclass(frozen=True, eq=False)
class Preparation:
    metric: str
    column_settings: dict[str, dict[str, Any]]
    settings: dict[str, Any]
    encoders: list[Encoder]
    encoded_geometry: Geometry
    float32_if_narrow: list[str] | None
    """Rows are float32 if float32 holds the types of these columns. None: they are always float64."""
    selection: Selection | None = None
    extraction: Extraction | None = None
    donors: list[Donors] = field(default_factory=list)
    left_out: dict[str, str] | None = field(default_factory=dict)
    """The columns that inference left out for good, with the reasons. None where the job stated its columns."""

    @property
    def columns(self) -> dict[str, ColumnSpec]:
        """With `prepare`, the resolved settings: fitted again, they give the same matrix."""
        return {name: ColumnSpec(**settings) for name, settings in self.column_settings.items()}

    @property
    def prepare(self) -> PrepareSpec:
        return PrepareSpec(**self.settings)

    @property
    def scale(self) -> str:
        return self.settings["scale"]

    @property
    def categorical(self) -> list[str]:
        return [encoder.name for encoder in self.encoders if isinstance(encoder, Lookup)]

    @property
    def texts(self) -> list[str]:
        return [
            encoder.name
            for encoder in self.encoders
            if isinstance(encoder, TextEncoder) and encoder.kind == "text"
        ]

    @property
    def places(self) -> list[tuple[str, str]]:
        """The pairs of columns that are a latitude and a longitude."""
        names = list(self.column_settings)
        if METRICS[self.metric].geographic:
            return [(names[0], names[1])] if len(names) == 2 else []
        return places_among(self.columns)

    def cleaned(self, table: pa.Table) -> pa.Table:
        """For describing rows: sentinels are null, and each category has one spelling."""
        for encoder in self.encoders:
            cleaning, spellings = getattr(encoder, "cleaning", None), getattr(encoder, "spellings", {})
            if not (cleaning or spellings) or (at := table.schema.get_field_index(encoder.name)) < 0:
                continue
            if cleaning:
                unknown = pa.array(cleaning.unknown(arrow.numbers(table[at])))
                column = pc.if_else(unknown, pa.scalar(None), table[at])
            else:
                places, values = arrow.codes(table[at])
                column = pa.array([*(spellings.get(v, v) for v in values.to_pylist()), None], pa.string()).take(
                    places
                )
            table = table.set_column(at, encoder.name, column)
        return table

    @cached_property
    def encoded(self) -> list[tuple[Encoder, int]]:
        """Each feature before selection and extraction: its encoder, and its place among that one's."""
        return [(encoder, i) for encoder in self.encoders for i in range(len(encoder.factors))]

    @cached_property
    def feature_names(self) -> list[str]:
        if self.extraction:
            return self.extraction.feature_names
        return self._selected([name for encoder in self.encoders for name in encoder.feature_names])

    @property
    def n_features(self) -> int:
        return len(self.feature_names)

    @property
    def sources(self) -> list[str | None]:
        """Each feature's column; None for an extracted component."""
        if self.extraction:
            return [None] * self.n_features
        return self._selected([encoder.name for encoder, _ in self.encoded])

    @property
    def geometry(self) -> Geometry:
        weights = self.encoded_geometry.weights
        if self.selection is None or weights is None:
            return self.encoded_geometry
        return replace(self.encoded_geometry, weights=weights[self.selection.kept])

    def _selected(self, items: list[Any]) -> list[Any]:
        return [items[i] for i in self.selection.kept] if self.selection else items

    def describe_range(self, feature: int, low: float, high: float) -> str:
        """`low < feature <= high` in the data's own units. An open end is infinite."""
        if self.extraction:
            return range_in_words(self.feature_names[feature], number_in_words(low), number_in_words(high))
        encoder, place = self._selected(self.encoded)[feature]
        return encoder.describe_range(place, low, high)

    def check(self, schema: pa.Schema) -> None:
        """Refuse a table that lacks a column, or holds something else in it."""
        require_columns(schema, self.column_settings)
        for encoder in self.encoders:
            kind = arrow.kind_of(schema.field(encoder.name).type)
            if "empty" not in (kind, encoder.kind) and kind != encoder.kind:
                alike = {kind, encoder.kind} == {"bool", "number"} or (kind, encoder.kind) == ("text", "bool")
                if isinstance(encoder, Lookup) and alike:
                    continue  # 1, true and "yes" are one category
                raise InputError(
                    f'Column "{encoder.name}" holds {arrow.KIND_WORDS[kind]}, but the model was trained on '
                    f"{arrow.KIND_WORDS[encoder.kind]}. Convert the column, or fit a new model."
                )

    def dtype(self, schema: pa.Schema) -> np.dtype[Any]:
        names = self.float32_if_narrow
        narrow = names is not None and all(arrow.fits_float32(schema.field(name).type) for name in names)
        return np.dtype(np.float32 if narrow else np.float64)

    def kept(self, block: pa.Table) -> Array | None:
        """Which rows are not dropped for a missing value. None where all are kept."""
        return complete_rows(block, self.column_settings) if self.settings.get("missing") == "drop" else None

    def transform(self, block: pa.Table, start: int = 0) -> tuple[Array, Array | None]:
        """The matrix of a block's kept rows, and which those are (None: all). Errors count from `start`."""
        kept = self.kept(block)
        if self.settings.get("missing") == "error":
            for name in self.column_settings:
                if (absent := arrow.missing_rows(block[name])) is not None:
                    raise missing_value_error(start + int(absent.argmax()), name)
        with np.errstate(over="ignore"):
            x = self._encode(block, start)
            self._check_values(x, start)
        for donors in self.donors:
            donors.fill(block, x)
        x = x if kept is None else x[kept]
        x = self.selection(x) if self.selection else x
        return self.extraction(x) if self.extraction else x, kept

    @cached_property
    def _scalars(self) -> tuple[list[Scaled], Array, Array]:
        """The scalar columns that are scaled, their places, and their (centre, factor, fill)."""
        found = {
            place: encoder
            for place, (encoder, _) in enumerate(self.encoded)
            if isinstance(encoder, Scaled) and encoder.kind != "vector"
        }
        scaling = np.array([(e.centre, e.factor, e.fill) for e in found.values()], np.float64)
        return list(found.values()), np.array(list(found), np.int64), scaling

    def _encode(self, block: pa.Table, start: int) -> Array:
        x = np.empty((len(block), len(self.encoded)), self.dtype(block.schema))
        if len(x) == 0:
            return x
        scalars, places, scaling = self._scalars
        columns = [Treatment(e.cleaning, e.logarithm)(block, e.name, start) for e in scalars]
        for lo, hi in arrow.column_groups(len(columns)):
            group_places, group_scaling = places[lo:hi].copy(), scaling[lo:hi].copy()  # never read-only
            for rows, tile in arrow.tiles(columns[lo:hi]):
                write_scaled(tile, group_places, group_scaling, x[rows])
        for place, (encoder, first) in enumerate(self.encoded):
            if first == 0 and (not isinstance(encoder, Scaled) or encoder.kind == "vector"):
                source = block if isinstance(encoder, Globe | TextEncoder) else block[encoder.name]
                encoder.write(source, start, x[:, place : place + len(encoder.factors)])
        return x

    def _check_values(self, x: Array, start: int) -> None:
        # One BLAS call clears almost every block: the sum of squares is finite only if each value is.
        if not np.isfinite(np.dot(x.ravel(), x.ravel())) and np.isinf(x).any():
            row, feature = np.argwhere(np.isinf(x))[0]
            where = arrow.place(start + row, self.encoded[feature][0].name)
            raise InputError(f"{where} is infinite, or too large to scale. Correct the value.")
        if METRICS[self.metric].geographic:
            for feature, role in enumerate(PLACE_TYPES):
                require_degrees(np.degrees(x[:, feature]), role, self.encoded[feature][0].name, start)

    def rows(self, table: Table, weight: str | None = None, profile: Profile | None = None) -> Rows:
        """Lazy. Dropping rows costs a pass to count them, unless the table's profile shows none missing."""
        self.check(table.schema)
        require_columns(table.schema, [] if weight is None else [weight])
        sizes, names = table.sizes, list(self.column_settings)
        if self.settings.get("missing") == "drop" and (
            profile is None or any(profile.columns[name].missing for name in names)
        ):
            sizes = tuple(table.blocks.reduce(_count_kept, add, names))
        kept_starts = Blocks.of(accumulate(sizes[:-1], initial=0))
        blocks = table.blocks.map(_prepare_block, table.starts, kept_starts, self, weight)
        rows = Rows(blocks, sizes, self.n_features, self.dtype(table.schema), weight is not None, self.geometry)
        return replace(rows, narrow=self._narrow_type(table.schema))

    def _narrow_type(self, schema: pa.Schema) -> np.dtype[Any] | None:
        """That of a lone vector column of float16 or 8-bit integers, if its values are used as they are."""
        match self.encoders, self.selection or self.extraction:
            case [Scaled(kind="vector") as only], None if only.is_plain:
                stored = getattr(schema.field(only.name).type, "value_type", None)
                return next((np.dtype(own) for own in NARROW if stored == pa.from_numpy_dtype(own)), None)
        return None

    def apply_last_step(self, rows: Rows) -> Rows:
        """Lazily, the rows that this preparation gives, from those that its last step was fitted on."""
        step = self.extraction or self.selection
        if step is None:
            return rows
        blocks = rows.blocks.map(_apply_step, step)
        return Rows(blocks, rows.sizes, self.n_features, rows.dtype, rows.weighted, self.geometry)

    def counts(self, profile: Profile, rows: Rows) -> dict[str, Any]:
        """What became of a table: the rows dropped, and by column the rows that each rule touched."""
        missing = {name: profile.columns[name].missing for name in self.column_settings}
        found: dict[str, dict[str, int]] = {"missing": missing, "imputed": {}, "pooled": {}, "unseen": {}}
        if self.settings.get("missing") == "impute":
            found["imputed"] = missing
        for encoder in self.encoders:
            if isinstance(encoder, Lookup) and (categories := profile.columns[encoder.name].categories):
                slots = np.append(encoder.look_up(categories.values), encoder.unlisted)
                unlisted = profile.n_rows - missing[encoder.name] - sum(categories.rows)
                sizes = np.append(categories.rows, unlisted)
                found["pooled"][encoder.name] = int(sizes[slots == encoder.pool].sum())
                found["unseen"][encoder.name] = int(sizes[slots == UNSEEN].sum())
        touched = {rule: {name: n for name, n in counts.items() if n} for rule, counts in found.items()}
        return {"dropped": profile.n_rows - rows.n_rows, **touched}


def missing_value_error(row: int, name: str) -> InputError:
    advice = "Fill it in, or set prepare.missing to impute or drop."
    return InputError(f"{arrow.place(row, name)} is missing, and prepare.missing is error. {advice}")


def complete_rows(block: pa.Table, names: Iterable[str]) -> Array | None:
    """Which rows have a value in each of these columns. None where all do."""
    kept = None
    for name in names:
        if (absent := arrow.missing_rows(block[name])) is not None:
            kept = ~absent if kept is None else kept & ~absent
    return kept


def _count_kept(block: pa.Table, names: list[str]) -> list[int]:
    kept = complete_rows(block, names)
    return [len(block) if kept is None else int(kept.sum())]


def _prepare_block(
    block: pa.Table, start: int, kept_start: int, preparation: Preparation, weight: str | None
) -> Block:
    x, kept = preparation.transform(block, start)
    w = arrow.row_weights(block, weight, start)
    return Block(x, w if w is None or kept is None else w[kept], kept_start)


def _apply_step(block: Block, step: Selection | Extraction) -> Block:
    return block._replace(x=step(block.x))
