"""Handing out cluster ids, so that no two clusters in an output ever share one."""

from covey.runs.history import entries
from covey.runs.output import json_bytes, read_json
from covey.stores.swap import swap

_REMEMBERED = 2_000  # fits, which get the same ids if they are repeated


def reserve_ids(output: str, count: int, least: int, fit: str) -> int:
    """The first of `count` unused ids, from `least` up. `fit` is a digest of the clusters that they are for."""
    url = f"{output}/_ids.json"
    # A first run, and one with `previous: none`, take their ids without asking.
    least = max([least, *(entry.summary["next_id"] for entry in entries(output))])

    def decide() -> tuple[int, bytes | None]:
        ledger = read_json(url) or {}
        given = ledger.get("given", {})
        if fit in given:
            return given[fit], None
        first = max(least, ledger.get("next_id", 0))
        remembered = dict([*given.items(), (fit, first)][-_REMEMBERED:])
        return first, json_bytes({"next_id": first + count, "given": remembered})

    return swap(url, decide)
