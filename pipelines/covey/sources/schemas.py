"""One schema for files that differ, and each chunk's columns in it."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from covey.errors import InputError
from covey.sources.cells import Reading, Want
from covey.sources.chunks import Piece
from covey.sources.files import File


def unify(
    pieces: Sequence[Piece], names: Sequence[str], readings: Mapping[str, Reading], wants: Mapping[str, Want]
) -> pa.Schema:
    """Each column's widest type over all files. A category is text, whatever it looks like on one night."""
    fields = []
    for name in names:
        seen: dict[pa.DataType, str] = {}
        for chunk, file, spelling in pieces:
            if (spelt := spelling.get(name)) is not None:
                own = readings[name].type if spelt in chunk.evidence else chunk.schema.field(spelt).type
                seen.setdefault(own, file.url)
        if wants.get(name) == "category":
            fields.append((name, pa.string()))
        elif wants.get(name) == "id" and len(seen) == 1:
            fields.append((name, _without_views(*seen)))
        else:
            fields.append(
                (name, _widest(name, seen) if seen else _partition_type(name, pieces, wants.get(name)))
            )
    return pa.schema(fields)


def widen(column: pa.ChunkedArray, field: pa.Field, file: File) -> pa.ChunkedArray:
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    try:
        if field.type == pa.string() and pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            if pc.all(
                pc.equal(column, pc.round(column))
            ).as_py():  # whole numbers with gaps, as pandas keeps them
                column = column.cast(pa.int64())
        return column.cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(
            f'{file.url}: column "{field.name}" is {column.type}, not {field.type} ({error}).'
        ) from None


def _without_views(type_: pa.DataType) -> pa.DataType:
    return pa.string() if type_ == pa.string_view() else type_


def _widest(name: str, seen: Mapping[pa.DataType, str]) -> pa.DataType:
    types = [_without_views(type_.value_type if pa.types.is_dictionary(type_) else type_) for type_ in seen]
    if any(map(pa.types.is_integer, types)) and any(map(pa.types.is_floating, types)):
        types.append(pa.float64())  # float32 would round the integers
    if len({getattr(type_, "tz", None) for type_ in types} - {None}) > 1:
        types = [pa.timestamp(type_.unit, "UTC") if getattr(type_, "tz", None) else type_ for type_ in types]
    try:
        return (
            pa.unify_schemas([pa.schema([(name, t)]) for t in types], promote_options="permissive")
            .field(0)
            .type
        )
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        found = " but ".join(f"{type_} in {url}" for type_, url in seen.items())
        raise InputError(f'Column "{name}" is {found}. Give it one type.') from None


def _partition_type(name: str, pieces: Sequence[Piece], want: Want | None) -> pa.DataType:
    values = [piece.file.partitions.get(name) or "0" for piece in pieces]
    if (
        want == "queried"
        and all(re.fullmatch(r"0|\d{4}-\d\d-\d\d", value) for value in values)
        and {*values} != {"0"}
    ):
        return pa.date32()
    return pa.int64() if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", value) for value in values) else pa.string()
