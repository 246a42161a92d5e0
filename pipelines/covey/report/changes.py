"""What has changed since an earlier run, in words."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from covey.report import words

_KINDS = {"new": "New", "gone": "Gone", "grew": "Grew", "shrank": "Shrank"}
_LEAST_MOVE = 0.02  # of an old cluster's rows, for a destination to be listed


def compared(metrics: Mapping[str, Any]) -> dict[int, Mapping[str, Any]]:
    """Each id's change. Ids that start afresh can't be compared."""
    if not metrics.get("changes") or (metrics["identity"] or {}).get("afresh"):
        return {}
    return {entry["cluster"]: entry for entry in metrics["changes"]["clusters"]}


def since(metrics: Mapping[str, Any]) -> str | None:
    if not (changes := metrics.get("changes")):
        return None
    before, now = changes["n_rows_before"], metrics["n_rows"]
    rows = f"{now:,} rows, as before" if before == now else f"{before:,} rows became {now:,}"
    if (metrics["identity"] or {}).get("afresh"):
        rows += ". Cluster ids start afresh, so sizes can't be compared"
    elif not any(entry["change"] in _KINDS for entry in changes["clusters"]):
        rows += ", and no cluster has changed much in size"
    return f"Since the run for {changes['run_date']}: {rows}."


def movers(metrics: Mapping[str, Any], most: int) -> list[tuple[str, list[Mapping[str, Any]], int]]:
    """Each kind of change, with its greatest few cases and the number of others."""
    entries = sorted(compared(metrics).values(), key=lambda entry: -abs(entry["rows"] - entry["rows_before"]))
    kinds = ((title, [entry for entry in entries if entry["change"] == kind]) for kind, title in _KINDS.items())
    return [(title, own[:most], max(len(own) - most, 0)) for title, own in kinds if own]


def in_figures(entry: Mapping[str, Any]) -> str:
    before, now = (f"{entry[key]:,}" for key in ("rows_before", "rows"))
    was, share = (words.percent(entry[key]) for key in ("share_before", "share"))
    if entry["change"] == "gone":
        return f"had {before} rows, {was}"
    if entry["change"] == "new":
        return f"{now} rows, {share}"
    return f"{before} → {now} rows, {was} → {share}"


def in_short(entry: Mapping[str, Any] | None) -> str:
    if entry is None or entry["change"] in ("new", "gone"):
        return entry["change"] if entry else ""
    step = entry["rows"] - entry["rows_before"]
    return f"{step:+,}" if step else "same"


def moves(metrics: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each earlier cluster: the shares of its rows that each cluster now has, its own first."""
    cells = defaultdict(list)
    for cell in (metrics["identity"] or {}).get("table", ()):
        cells[cell["old"]].append(cell)
    names = {id_: entry["name"] for id_, entry in compared(metrics).items()}
    names |= {cluster["cluster"]: cluster["name"] for cluster in metrics["clusters"]}
    found = []
    for old in sorted(cells, key=lambda id_: (id_ < 0, id_)):
        total = sum(cell["share"] for cell in cells[old]) or 1
        shares = {cell["new"]: cell["share"] / total for cell in sorted(cells[old], key=lambda c: -c["share"])}
        others = [(new, share) for new, share in shares.items() if new != old and share >= _LEAST_MOVE]
        found.append({"cluster": old, "name": names.get(old, ""), "kept": shares.get(old, 0), "others": others})
    return found
