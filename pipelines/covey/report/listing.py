"""`covey history`: an output's runs as lines of text."""

from collections.abc import Sequence
from typing import Any

from covey.runs.history import Entry

_FIGURES = {
    "algorithm": "Algorithm",
    "n_rows": "Rows",
    "n_clusters": "k",
    "silhouette": "Silhouette",
    "stability": "Stability",
    "verdict": "Verdict",
}


def history_table(runs: Sequence[Entry]) -> str:
    """No line is folded, so that a run's id can be copied or cut out."""
    lines = [["Run", "Date", "Status", *_FIGURES.values()]]
    lines += [
        [run.run_id, run.run_date, run.status, *(_cell(run.summary[key]) for key in _FIGURES)] for run in runs
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
    return value or "-"
