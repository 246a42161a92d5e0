"""What `input.id` tells: which rows repeat an id, and which rows the previous run had too."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clustering.blocks import Blocks, add, concatenate
from clustering.blocks.keys import below, key_hashes
from clustering.describe.overlap import Overlap
from clustering.features.encode.preparation import Preparation
from clustering.jit import Array
from clustering.model import Model
from covey.runs.labels import label_files, read_labels
from covey.stages.values import Ingested, Prepared

_COUNTED_IDS = 2**21  # in one pass, at 8 bytes each
_EXAMPLES = 3
_MATCHED_IDS, _MATCHED_PER_CLUSTER = 200_000, 50
_FEWEST_SHARED = 10
_TEXTS = (pa.string(), pa.large_string())  # Arrow and Python put them in the same order


class _Ids(NamedTuple):
    rows: int
    hashes: Array
    """Distinct and sorted. Once every row is in, they are dropped, and never reach the driver."""
    repeats: int
    examples: Array


def ascent(ids: pa.Table) -> list[Any] | None:
    """The first and last value of the first column, if each is above the one before."""
    values = ids.column(0) if ids.num_columns else pa.nulls(0)
    if values.null_count or not (pa.types.is_integer(values.type) or values.type in _TEXTS):
        return None
    if not pc.all(pc.less(values[:-1], values[1:]), min_count=0).as_py():
        return None
    return [values[0].as_py(), values[-1].as_py()] if len(values) else []


def joint_ascent(parts: list[list[Any] | None]) -> list[Any] | None:
    """Of consecutive blocks."""
    ends = [part for part in parts if part]
    if None in parts or any(before[1] >= after[0] for before, after in pairwise(ends)):
        return None
    return [ends[0][0], ends[-1][1]] if ends else []


def repeated_ids(ingested: Ingested, exact: bool, ascending: bool) -> dict[str, Any] | None:
    """The rows whose id an earlier row has. Blank ids don't count.

    A pass counts one part of the ids, cut by their hash. Unless it must be `exact`, the first stands for all.
    """
    if not (names := ingested.job.input.id):
        return None
    if ascending:
        return {"rows": 0, "exact": True, "examples": []}
    table = ingested.table(*names)
    parts = -(-table.n_rows // _COUNTED_IDS)
    merge = partial(_merge, n_rows=table.n_rows)
    counted = range(parts if exact else 1)
    found = [table.blocks.reduce(_ids_of, merge, names, part, parts, table.n_rows) for part in counted]
    count, examples = sum(ids.repeats for ids in found) * parts // len(found), []
    if count:
        hashes = np.concatenate([ids.examples for ids in found])[:_EXAMPLES]
        examples = sorted(set(table.blocks.reduce(_spell, add, names, hashes)))
    return {"rows": min(count, table.n_rows - 1), "exact": len(found) == parts, "examples": examples}


def _merge(parts: list[_Ids], n_rows: int) -> _Ids:
    rows, hashes = sum(part.rows for part in parts), np.sort(np.concatenate([part.hashes for part in parts]))
    again = np.flatnonzero(hashes[1:] == hashes[:-1])
    examples = np.unique(np.concatenate([hashes[again], *(part.examples for part in parts)]))[:_EXAMPLES]
    distinct = np.delete(hashes, again) if rows < n_rows else hashes[:0].copy()
    return _Ids(rows, distinct, len(again) + sum(part.repeats for part in parts), examples.copy())


def _ids_of(block: pa.Table, names: list[str], part: int, parts: int, n_rows: int) -> _Ids:
    hashes, whole = key_hashes(block.select(names))
    own = hashes[whole & (hashes % np.uint64(parts) == part)]
    return _merge([_Ids(len(block), own, 0, own[:0])], n_rows)


def _spell(block: pa.Table, names: list[str], wanted: Array) -> list[str]:
    hashes, whole = key_hashes(keys := block.select(names))
    places = [place for one in wanted for place in np.flatnonzero(whole & (hashes == one))[:1]]
    return [", ".join(map(str, row.values()))[:80] for row in keys.take(np.array(places, int)).to_pylist()]


def shared_overlap(prepared: Prepared, model: Model) -> Overlap | None:
    """The ids that the previous run published against the model's labels, on rows that both runs have."""
    names, ingested = prepared.job.input.id, prepared.ingested
    if not names or not (files := label_files(f"{ingested.earlier_run}/labels")):
        return None
    table, stored = ingested.table(*names, *prepared.preparation.columns), read_labels(files[0])
    if not set(names) <= set(stored.schema.names):
        return None
    as_text = any(stored.schema.field(name).type != table.schema.field(name).type for name in names)
    size = max(_MATCHED_IDS, _MATCHED_PER_CLUSTER * model.n_clusters)
    sampling = names, as_text, size / max(table.n_rows, len(stored) * len(files))
    # A local folder is out of a remote cluster's reach.
    before = Blocks.of(files, local="://" not in files[0]).reduce(_published, concatenate, *sampling)
    now = table.blocks.reduce(_labelled, concatenate, prepared.preparation, model, *sampling)
    (old_keys, old), (new_keys, new) = _unrepeated(*before), _unrepeated(*now)
    _, i, j = np.intersect1d(old_keys, new_keys, assume_unique=True, return_indices=True)
    return Overlap.of(old[i], new[j], np.ones(len(i))) if len(i) >= _FEWEST_SHARED else None


def _sampled(table: pa.Table, names: list[str], as_text: bool, share: float) -> tuple[Array, pa.Table]:
    hashes, whole = key_hashes(table.select(names), as_text)
    chosen = whole & below(hashes, share)
    return hashes[chosen], table.filter(chosen)


def _published(url: str, *sampling: Any) -> tuple[Array, Array]:
    labels = read_labels(url)
    hashes, rows = _sampled(labels.filter(labels["cluster"].is_valid()), *sampling)
    return hashes, rows["cluster"].to_numpy()


def _labelled(block: pa.Table, preparation: Preparation, model: Model, *sampling: Any) -> tuple[Array, Array]:
    hashes, rows = _sampled(block, *sampling)
    x, kept = preparation.transform(rows)
    return hashes if kept is None else hashes[kept], model.label(x)


def _unrepeated(hashes: Array, labels: Array) -> tuple[Array, Array]:
    distinct, first, counts = np.unique(hashes, return_index=True, return_counts=True)
    return distinct[counts == 1], labels[first[counts == 1]]
