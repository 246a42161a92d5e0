"""Parsing one piece of JSON Lines."""

import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from covey.sources.cells import Want
from covey.sources.chunks import Request

_TEXT_OR_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+")|NaN')  # Python writes NaN, which JSON lacks


def parse(data: bytes, request: Request) -> tuple[pa.Table, Mapping[str, Want]]:
    """The wanted columns, and what is wanted of those whose text may spell dates or numbers."""
    if b"NaN" in data:
        data = _TEXT_OR_NAN.sub(lambda found: found[1] or b"null", data)
    table = _read(data, {}) if data.strip() else pa.table({})
    wants = request.of(table.schema.names)
    # Arrow guesses dates, dropping their zones, and rounds whole numbers from 2**63 on.
    exact = {field.name: pa.string() for field in table.schema if pa.types.is_timestamp(field.type)}
    for name, want in wants.items():
        rounded = want in ("id", "category") and table[name].type == pa.float64()
        if rounded and (pc.max(table[name]).as_py() or 0) >= 2**63:
            exact[name] = pa.uint64()
    table = (_read(data, exact) if exact else table).select(list(wants) or table.schema.names[:1])
    return table, {name: want for name, want in wants.items() if want != "id"}


def _read(data: bytes, types: Mapping[str, pa.DataType]) -> pa.Table:
    options = pa.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pa.json.read_json(
        pa.py_buffer(data), options, pa.json.ParseOptions(explicit_schema=pa.schema(types))
    )
