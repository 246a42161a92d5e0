"""`input.query` on files, tables and frames: DuckDB, over the rows that covey's readers give it."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pyarrow as pa

from covey.errors import InputError
from covey.sources.chunks import Request
from covey.sources.dataset import Dataset
from covey.sources.files import File
from covey.sources.results import BATCH_ROWS, SqlSource, kept, row_order
from covey.stores.extras import needing
from covey.stores.filesystem import is_local

_SETTINGS = {
    "threads": 1,  # on several, sums of floats and `first` would follow the scheduling, and no run would repeat
    "python_enable_replacements": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
_LOCK = "SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"


def columns_used(query: str) -> tuple[list[str], bool]:
    """The names that may be the input's columns, and whether it takes further ones, as with `*`."""
    duckdb = _duckdb()
    with closing(duckdb.connect(config=_SETTINGS)) as connection:
        connection.execute(_LOCK)
        tree = json.loads(connection.execute("SELECT json_serialize_sql(?)", [query]).fetchone()[0])
    if tree["error"] and tree["error_type"] == "parser":
        raise InputError(f"input.query: {tree['error_message']}.")
    if tree["error"] or len(tree["statements"]) != 1:
        raise InputError("input.query must be one SELECT, which reads from `input`.")
    nodes = list(_nodes(tree))
    if unknown := {node["identifier"] for node in nodes if node.get("class") == "PARAMETER"} - {"run_date"}:
        raise InputError(f"input.query: ${min(unknown)} has no value. The only parameter is $run_date.")
    names = [name for node in nodes for key in ("column_names", "using_columns") for name in node.get(key, ())]
    every = any(
        "STAR" in (node.get("class"), node.get("type")) or node.get("column_name_alias") for node in nodes
    )
    every |= any(
        node.get("class") == "POSITIONAL_REFERENCE" or node.get("ref_type") == "NATURAL" for node in nodes
    )
    return list({name.lower(): name for name in reversed(names)}.values()), every or not names


def run_query(rows: Dataset, columns: list[str], request: Request) -> SqlSource:
    """`columns` are all of the input's, for a message. `rows` has those that the query uses."""
    duckdb, query, scans = _duckdb(), request.input.query or "", _Scans(rows)
    parent = request.scratch if is_local(request.scratch) else None
    with tempfile.TemporaryDirectory(dir=parent) as spills:
        settings = _SETTINGS | {"memory_limit": f"{request.memory}B", "temp_directory": spills}
        with closing(duckdb.connect(config=settings)) as connection:
            try:
                connection.register("input", scans)
                connection.execute(_LOCK)
                dated = connection.extract_statements(query)[0].named_parameters
                bound = {"run_date": request.run_date} if dated else {}
                # Without its closing semicolon, as it becomes a subquery.
                query = query.encode()[: _end(duckdb, query)].decode()
                described = connection.execute(f"DESCRIBE {query}", bound).fetchall()
                names = [name for name, *_ in described]
                order = ", ".join(str(i + 1) for i in row_order(names, request))
                ordered = connection.sql(f"SELECT * FROM ({query}\n) ORDER BY {order}", params=bound)
                chunks = kept(ordered.to_arrow_reader(BATCH_ROWS), request, {})
            except (duckdb.Error, OSError) as error:
                raise scans.failure or _explained(error, columns) from None
    return SqlSource(File("input.query", 0, "", "query"), names, chunks, rows.files)


class _Scans:
    """Gives the rows anew each time that the query names `input`."""

    def __init__(self, rows: Dataset) -> None:
        self.rows, self.failure = rows, None

    def __arrow_c_schema__(self) -> Any:
        return self.rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return pa.RecordBatchReader.from_batches(self.rows.schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            for table in self.rows.stream():
                yield from table.to_batches()
        except Exception as error:  # DuckDB would pass it on as text
            self.failure = error  # type: ignore[assignment]
            raise


def _duckdb() -> Any:
    with needing("query", "input.query"):
        import duckdb

    return duckdb


def _end(duckdb: Any, query: str) -> int | None:
    text = query.encode()
    return next((start for start, _ in duckdb.tokenize(query) if text[start : start + 1] == b";"), None)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(branch)


def _explained(error: Exception, columns: list[str]) -> InputError:
    said = " ".join(str(error).partition("\n\nLINE")[0].partition("\nCandidate bindings")[0].split())[:400]
    if "Out of Memory" in said:
        return InputError("input.query ran out of memory. Raise compute.memory_limit, or run it in a database.")
    if "Permission Error" in said or "Catalog Error: Table" in said:
        return InputError(f"input.query can read only `input`, the rows of input.path. {said}")
    return InputError(
        f"input.query: {said}" + f" The columns are {', '.join(columns[:30])}." * ("olumn" in said)
    )
