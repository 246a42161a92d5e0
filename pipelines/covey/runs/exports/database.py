"""Exporting to a table of PostgreSQL or SQLite, in one transaction.

The table stays and its rows are replaced, so that views, grants and indexes last, and no reader waits.
"""

import os

import pyarrow as pa

from covey.errors import InputError, StorageError
from covey.job.export import Export
from covey.runs.exports.table import MARK, Segments, foreign, portable
from covey.stores.databases import Database, connected, quoted, resolved

_TYPES = {  # as PostgreSQL names them, and SQLite takes them
    pa.int64(): "bigint",
    pa.float64(): "double precision",
    pa.bool_(): "boolean",
    pa.string(): "text",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp without time zone",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
}
_LONGEST_NAME = 63  # bytes, beyond which PostgreSQL cuts a name short
_LOCK_WAIT = "5min"


def check(target: Export) -> None:
    url = resolved(target.database or "", StorageError)
    if not url.startswith(("postgres", "sqlite:///")):
        raise InputError(
            f"export: {target.database} is neither PostgreSQL nor SQLite. Export a file, and load that."
        )
    if url.startswith("postgres") or os.path.exists(url.removeprefix("sqlite:///")):
        with connected(target.database or "", kind=StorageError) as database:
            _columns(database, target)


def write(target: Export, segments: Segments) -> None:
    check(target)
    reader = segments.reader(portable)
    wanted = {field.name: _TYPES[field.type] for field in reader.schema}
    with connected(target.database or "", writing=True, kind=StorageError) as database:
        schema, name, table = _named(database, target)
        if database.driver == "postgresql":
            if long := [own for own in (name, *wanted) if len(own.encode()) > _LONGEST_NAME]:
                raise InputError(
                    f'The name "{long[0]}" is over PostgreSQL\'s {_LONGEST_NAME} bytes. Shorten it.'
                )
            database.run(f"SET LOCAL lock_timeout = '{_LOCK_WAIT}'")
            database.run("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))", table)  # one export at a time
        if (there := _columns(database, target)) is None:
            _create(database, table, wanted)
        else:
            database.run(f"DELETE FROM {table}")
            for column in (column for column, type_ in there.items() if wanted.get(column) != type_):
                database.run(f"ALTER TABLE {table} DROP COLUMN {quoted(column)}")
            for column in (column for column, type_ in wanted.items() if there.get(column) != type_):
                database.run(f"ALTER TABLE {table} ADD COLUMN {quoted(column)} {wanted[column]}")
        with database.connection.cursor() as cursor:
            cursor.adbc_ingest(name, reader, mode="append", db_schema_name=schema)
        segments.confirm()
        database.connection.commit()


def _named(database: Database, target: Export) -> tuple[str | None, str, str]:
    """The schema, the table's name, and both as SQL. SQLite has no schemas, so there a dot is a letter."""
    given = target.table or ""
    schema, dot, name = given.partition(".")
    if dot and database.driver == "postgresql":
        return schema, name, f"{quoted(schema)}.{quoted(name)}"
    if database.driver == "postgresql" and (schema := database.run("SELECT current_schema()::text")[0][0]):
        return schema, given, f"{quoted(schema)}.{quoted(given)}"
    return None, given, quoted(given)


def _columns(database: Database, target: Export) -> dict[str, str] | None:
    """The type of each column of covey's table; None if there is no table. Another's is refused."""
    _, name, table = _named(database, target)
    if database.driver == "postgresql":
        marks = database.run(
            "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass($1)", table
        )
        columns = (
            "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute "
            "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped"
        )
    else:
        marks = database.run("SELECT sql FROM sqlite_master WHERE name = ? COLLATE NOCASE", name)
        columns = "SELECT name, lower(type) FROM pragma_table_info(?)"
    if marks and MARK not in (marks[0][0] or ""):
        raise foreign(f"The table {target.where}")
    return dict(database.run(columns, table if database.driver == "postgresql" else name)) if marks else None


def _create(database: Database, table: str, types: dict[str, str]) -> None:
    columns = ", ".join(f"{quoted(name)} {type_}" for name, type_ in types.items())
    database.run(f"CREATE TABLE {table} /* {MARK} */ ({columns})")  # SQLite keeps this text
    if database.driver == "postgresql":
        database.run(f"COMMENT ON TABLE {table} IS '{MARK}'")
