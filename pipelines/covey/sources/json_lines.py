"""Parsing one piece of JSON Lines."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from covey.sources.cells import Want, tidy
from covey.sources.chunks import Request
from covey.sources.spellings import spelling_of

_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+")|NaN')  # Python writes NaN, which JSON lacks


def parse(data: bytes, request: Request) -> tuple[pa.Table, Mapping[str, Want]]:
    """The wanted columns, and what is wanted of those that are text, which may hold dates or numbers."""
    if b"NaN" in data:
        data = _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", data)
    table = _read(data, {}) if data.strip() else pa.table({})
    named = {
        spelt: request.wanted[name] for name, spelt in spelling_of(request.wanted, table.schema.names).items()
    }
    # Arrow guesses dates, dropping their zones, and rounds whole numbers from 2**63 on.
    exact = {field.name: pa.string() for field in table.schema if pa.types.is_timestamp(field.type)}
    for name in named:
        if (
            named[name] in ("id", "category")
            and table[name].type == pa.float64()
            and (pc.max(table[name]).as_py() or 0) >= 2**63
        ):
            exact[name] = pa.uint64()
    table = _read(data, exact).select(table.schema.names) if exact else table
    texts: dict[str, Want] = {}
    for i, field in enumerate(table.schema):
        if field.type == pa.string() and (want := named.get(field.name, request.others)) and want != "id":
            texts[field.name] = want
            table = table.set_column(i, field, tidy(table.column(i), request.source.null_values))
    return table, texts


def _read(data: bytes, types: Mapping[str, pa.DataType]) -> pa.Table:
    options = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pa.json.read_json(
        pa.py_buffer(data), options, pa.json.ParseOptions(explicit_schema=pa.schema(types))
    )
