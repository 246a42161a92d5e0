"""A query that a database runs, streamed as Arrow."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from covey.errors import InputError
from covey.sources.chunks import Request
from covey.sources.files import File
from covey.sources.results import SqlSource, kept, row_order
from covey.stores.databases import Database, connected, quoted

# Strings, quoted names and comments come first, so that what stands inside them is left alone.
_TOKEN = re.compile(
    r"""\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|(\$(?:[A-Za-z_]\w*)?\$).*?\1"""
    r"|(?P<comment>--[^\n]*|/\*.*?\*/)|(?P<date>\$run_date\b)|(?P<end>;)",
    re.DOTALL,
)
_SELECT = re.compile(r"[\s(]*(select|with|values|table)\b", re.IGNORECASE)


class _Plan(NamedTuple):
    names: list[str]
    sql: str
    parameters: list[Any]
    untyped: list[str]
    """Columns whose text may spell anything."""
    skip: int = 0


def open_database(file: File, request: Request) -> SqlSource:
    """Only the driver connects, so no secret travels to a worker."""
    if not request.input.query:
        raise InputError("input.query is required with a database, such as SELECT * FROM customers.")
    digest = hashlib.sha256()

    def hashed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for i, batch in enumerate(batches):
            digest.update(batch.serialize())
            yield batch if i else batch.slice(plan.skip)

    with connected(file.url, request.input.driver) as database, database.connection.cursor() as cursor:
        plan = {"postgresql": _postgresql, "sqlite": _sqlite}.get(database.driver, _any)(database, request)
        wanted = request.of(plan.names)
        cursor.execute(plan.sql, plan.parameters or None)
        untyped = {name: wanted[name] for name in plan.untyped if name in wanted}
        chunks = kept(hashed(cursor.fetch_record_batch()), request, untyped)
    file = replace(file, stamp=digest.hexdigest()[:32])
    return SqlSource(file, plan.names, chunks, [file])


def _postgresql(database: Database, request: Request) -> _Plan:
    # The driver streams only a query without parameters, so the date is bound to a setting that it reads.
    database.run("SELECT set_config('covey.run_date', $1, true)", request.run_date.isoformat())
    query, _ = _subquery(request, "(current_setting('covey.run_date')::date)")
    schema = _schema(database, query, [])
    wanted, columns, untyped = request.of(schema.names), [], []
    for field in schema:  # types that Arrow lacks would arrive as bytes
        own, column = (field.metadata or {}).get(b"ADBC:postgresql:typname"), f"q.{quoted(field.name)}"
        if own == b"numeric" and wanted.get(field.name) not in ("id", "category"):
            column += "::float8"
        elif own or isinstance(field.type, pa.BaseExtensionType):
            column += "::text"
            untyped += [field.name] * (own in (b"numeric", b"vector", b"halfvec", b"money"))
        elif pa.types.is_list(field.type) and not pa.types.is_primitive(field.type.value_type):
            column += "::text"
            untyped.append(field.name)
        columns.append(column)
    selected = [f"{own} AS {quoted(n)}" for n, own in zip(schema.names, columns, strict=True) if n in wanted]
    order = ", ".join(columns[i] for i in row_order(schema.names, request))
    return _Plan(
        schema.names, f"SELECT {', '.join(selected or '1')} FROM {query} ORDER BY {order}", [], untyped
    )


def _sqlite(database: Database, request: Request) -> _Plan:
    """A column may hold any type, and the driver goes by the first rows. So a row of the widest types leads."""
    query, uses = _subquery(request, "?1")
    parameters = [request.run_date.isoformat()] * bool(uses)
    names = _schema(database, query, parameters).names
    wanted = list(request.of(names)) or names[:1]
    rank = "max(CASE typeof({}) WHEN 'real' THEN 1 WHEN 'text' THEN 2 WHEN 'blob' THEN 3 ELSE 0 END)"
    widest = database.run(
        f"SELECT {', '.join(rank.format(quoted(n)) for n in wanted)} FROM {query}", *parameters
    )
    lead = (
        f"{('0', '0.5', 'char(32)', 'zeroblob(1)')[k or 0]} AS {quoted(n)}"
        for n, k in zip(wanted, widest[0], strict=True)
    )
    order = ", ".join(quoted(names[i]) for i in row_order(names, request))
    rows = f"SELECT {', '.join(map(quoted, wanted))} FROM {query} ORDER BY {order} LIMIT -1"
    return _Plan(
        names, f"SELECT {', '.join(lead)} UNION ALL SELECT * FROM ({rows})", parameters, wanted, skip=1
    )


def _any(database: Database, request: Request) -> _Plan:
    query, uses = _subquery(request, "?")
    parameters = [request.run_date] * uses
    schema = _schema(database, query, parameters)
    order = [str(i + 1) for i in row_order(schema.names, request) if not pa.types.is_nested(schema.types[i])]
    return _Plan(schema.names, f"SELECT * FROM {query} ORDER BY {', '.join(order or '1')}", parameters, [])


def _subquery(request: Request, placeholder: str) -> tuple[str, int]:
    """The job's query, and how often it uses the run's date."""
    query = request.input.query or ""
    bare = _TOKEN.sub(lambda token: " " if token["comment"] else token[0], query).rstrip("; \t\r\n")
    tokens = list(_TOKEN.finditer(bare))
    if not _SELECT.match(bare) or any(token["end"] for token in tokens):
        raise InputError("input.query must be one SELECT.")
    dated = _TOKEN.sub(lambda token: placeholder if token["date"] else token[0], bare)
    return f"({dated}\n) q", sum(bool(token["date"]) for token in tokens)


def _schema(database: Database, query: str, parameters: list[Any]) -> pa.Schema:
    with database.connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {query} WHERE 1 = 0", parameters or None)
        schema = cursor.fetch_arrow_table().schema
    if twice := [name for name in schema.names if schema.names.count(name) > 1]:
        raise InputError(f'input.query gives two columns named "{twice[0]}". Rename one with AS.')
    return schema
