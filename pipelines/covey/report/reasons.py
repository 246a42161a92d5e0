"""Why rows are in their clusters: a table for programs, and a few lines for people."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from clustering.describe.explain import Explanation, explain
from clustering.describe.landmarks import landmarks
from clustering.describe.spelling import plain
from clustering.model import NOISE
from covey.report import words
from covey.runs.models import RunModel

_NAMED_COLUMNS, _LEAST_PART = 3, 0.1  # in a reason
_LISTED_COLUMNS = 15
_DROPPED = "It has a missing value, and prepare.missing is drop."


def explained_block(block: pa.Table, start: int, stored: RunModel) -> pa.Table:
    """For each row: cluster, name, runner_up, runner_up_name and reason; and for each column, its part and the
    two clusters' values."""
    found = explain(block, start, stored.preparation, stored.clusters, stored.metric)
    ids, names = (
        pa.array([*stored.ids.tolist(), NOISE], pa.int32()),
        pa.array([*stored.names, "noise"], pa.string()),
    )
    own, other = found.labels % len(ids), pa.array(found.runners_up, mask=found.runners_up == NOISE)
    columns = {"cluster": ids.take(own), "name": names.take(own)}
    columns |= {"runner_up": ids.take(other), "runner_up_name": names.take(other)}
    columns["reason"] = pa.array(_reasons(found), pa.string())
    for name, parts in found.parts.items():
        columns[f"{name}_part"] = pa.array(parts, pa.float64())
        if name in found.values:
            columns[f"{name}_cluster"], columns[f"{name}_runner_up"] = found.values[name]
    if found.kept is not None:
        places = pa.array(np.cumsum(found.kept) - 1, mask=~found.kept)
        columns = {name: column.take(places) for name, column in columns.items()}
        columns["reason"] = columns["reason"].fill_null(_DROPPED)
    return pa.table(columns)


def _reasons(found: Explanation) -> list[str]:
    names, parts = list(found.parts), np.column_stack(list(found.parts.values()))
    best = np.argsort(-parts, axis=1, kind="stable")[:, :_NAMED_COLUMNS]
    shares = np.take_along_axis(parts, best, 1).tolist()

    def reason(label: int, other: int, total: float, columns: list[int], own: list[float]) -> str:
        if other == NOISE:
            return "There is no other cluster."
        named = [
            (c, part) for c, part in zip(columns, own, strict=True) if part >= min(_LEAST_PART, own[0]) > 0
        ]
        causes = ", ".join(f"{names[c]} ({part:.0%})" for c, part in named)
        if label == NOISE:
            return f"Too few rows are near it. It differs from the nearest cluster in {causes or 'no column'}."
        if total <= 0:
            return "It is no nearer to its cluster than to the runner-up: splits, votes or sizes decided."
        return f"Decided by {causes}."

    rows = found.labels.tolist(), found.runners_up.tolist(), parts.sum(axis=1).tolist(), best.tolist(), shares
    return list(map(reason, *rows))


def for_terminal(who: str, cells: Mapping[str, Any], row: Mapping[str, Any], stored: RunModel) -> Group:
    """`row` is a row of `explained_block`, and `cells` are that row's own values."""
    own, other = row["cluster"], row["runner_up"]
    if own is None:
        return Group(Text(words.printable(f"{who} has no cluster. {row['reason']}")))
    lines = [f"{who} is noise." if own == NOISE else f"{who} is in cluster {own}: {row['name']}."]
    if other is not None:
        lines.append(
            f"The {'nearest' if own == NOISE else 'runner-up'} is cluster {other}: {row['runner_up_name']}."
        )
    heading = [Text(words.printable(line), "bold" * (i == 0)) for i, line in enumerate([*lines, row["reason"]])]
    if other is None:
        return Group(*heading)
    parts = {key.removesuffix("_part"): part for key, part in row.items() if key.endswith("_part")}
    sides = {f"Cluster {id_}": side for id_, side in ((own, "cluster"), (other, "runner_up")) if id_ != NOISE}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("Column", "This row", *sides, "Part"):
        table.add_column(title, justify="left" if title == "Column" else "right", overflow="fold")
    for name in sorted(parts, key=lambda name: -abs(parts[name]))[:_LISTED_COLUMNS]:
        values = [plain(cells.get(name, "")), *(row.get(f"{name}_{side}", "") for side in sides.values())]
        shown = (words.shortened(text, 40) for text in _told_apart(values))
        table.add_row(*map(Text, (words.printable(name), *shown, f"{parts[name]:+.0%}")))
    more = f" {len(parts) - _LISTED_COLUMNS:,} more columns have smaller parts." * (
        len(parts) > _LISTED_COLUMNS
    )
    key = (
        "A part is a column's share of the distance."
        if own == NOISE
        else "A negative part speaks for the runner-up."
    )
    return Group(
        *heading, table, Text(f"A cluster's values are its {landmarks(stored.clusters).noun}'s. {key}{more}")
    )


def _told_apart(values: list[Any]) -> list[str]:
    """With enough digits to show two of the difference between the numbers."""
    numbers = [value for value in values if isinstance(value, int | float)]
    span, size = (max(numbers) - min(numbers), max(map(abs, numbers))) if numbers else (0, 0)
    digits = int(np.log10(size / span)) + 3 if span > 1e-9 * size else 4
    return [
        "missing" if i == 0 and value is None else words.number(value, digits) for i, value in enumerate(values)
    ]
