"""The table that is exported, read from a stored run a block at a time."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from clustering.model import NOISE
from covey.errors import InputError
from covey.runs.labels import label_files, read_labels
from covey.runs.output import read_run

MARK = "Written by covey, which replaces these rows with each published run."
"""What shows that covey made a table. Changing it would disown every table that has it."""
COPIED = "columns"
"""A run's folder for the input's columns that are exported. Its files match those of `labels`."""


def foreign(what: str) -> InputError:
    return InputError(f"{what} is there already, and covey didn't write it. Export elsewhere, or remove it.")


@dataclass(frozen=True)
class Segments:
    folder: str
    files: Sequence[str]
    columns: Sequence[str]
    names: Mapping[int, str]
    run_date: date
    n_rows: int
    confirm: Callable[[], None]
    """Raises if the run is no longer current. A writer calls it last thing before its rows become visible."""

    @classmethod
    def of(cls, folder: str, columns: Sequence[str], confirm: Callable[[], None]) -> Self:
        metrics, manifest = read_run(folder)
        copied = {name for target in manifest.get("export", ()) for name in target.get("columns", ())}
        if lacking := [name for name in columns if name not in copied]:
            raise InputError(f'This run kept no column "{lacking[0]}" of its input. Run the job again.')
        if not (files := label_files(f"{folder}/labels")):
            raise InputError(f"{folder}/labels is missing. Restore it.")
        names = {cluster["cluster"]: cluster["name"] for cluster in metrics["clusters"]} | {NOISE: "noise"}
        day = date.fromisoformat(manifest["run_date"])
        return cls(folder, files, columns, names, day, metrics["n_rows"], confirm)

    def reader(
        self, convert: Callable[[pa.ChunkedArray], pa.ChunkedArray] | None = None
    ) -> pa.RecordBatchReader:
        """With `convert` applied to each column."""

        def converted(table: pa.Table) -> pa.Table:
            return pa.table(list(map(convert, table.columns)), table.schema.names) if convert else table

        def batches() -> Iterator[pa.RecordBatch]:
            for i, url in enumerate(self.files):
                yield from (converted(self._block(url)) if i else first).to_batches()

        first = converted(self._block(self.files[0]))
        return pa.RecordBatchReader.from_batches(first.schema, batches())

    def _block(self, url: str) -> pa.Table:
        labels = read_labels(url)
        at = labels.schema.names.index("cluster")
        ids, scores = labels.schema.names[1:at] or ["row"], labels.schema.names[at + 1 :]
        further = [name for name in dict.fromkeys(self.columns) if name not in ids]
        copied = read_labels(f"{self.folder}/{COPIED}/{url.rpartition('/')[2]}") if further else labels
        given = {name.lower() for name in (*ids, *further)}
        places = pc.index_in(labels["cluster"], pa.array(self.names, pa.int32()))
        own = {
            "cluster": labels["cluster"],
            "cluster_name" if "name" in given else "name": pa.array(self.names.values(), pa.string()).take(
                places
            ),
            **{name: labels[name] for name in scores},
            "run_date": pa.repeat(self.run_date, len(labels)),
        }

        def named(table: pa.Table, names: Sequence[str]) -> dict[str, pa.ChunkedArray]:
            return {f"input_{name}" if name.lower() in own else name: table[name] for name in names}

        return pa.table(named(labels, ids) | own | named(copied, further))


def portable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that every database and format has. Lists and the like become JSON."""
    type_, types = column.type, pa.types
    if types.is_dictionary(type_):
        return portable(column.cast(type_.value_type))
    if types.is_signed_integer(type_) or type_ in (pa.uint8(), pa.uint16(), pa.uint32()):
        return column.cast(pa.int64())
    if types.is_floating(type_) or (types.is_decimal(type_) and type_.scale > 0):
        return column.cast(pa.float64())
    if types.is_timestamp(type_):
        return column.cast(pa.timestamp("us", type_.tz and "UTC"), safe=False)
    if types.is_boolean(type_) or types.is_date(type_):
        return column.cast(pa.date32()) if types.is_date(type_) else column
    if types.is_nested(type_) or isinstance(type_, pa.BaseExtensionType) or "binary" in str(type_):
        return pa.chunked_array([list(map(_as_text, column.to_pylist()))], pa.string())
    return column.cast(pa.string())


def _as_text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str, ensure_ascii=False)
    return value.hex() if isinstance(value, bytes) else None if value is None else str(value)
