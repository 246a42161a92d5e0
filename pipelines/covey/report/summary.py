"""A run in a few lines, for the terminal and for Prefect's artifacts."""

import re
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from covey.report import words

_LISTED_CLUSTERS = 20
_COLOURS = {"clear": "green", "weak": "yellow", "none": "red"}
_HEADER = ("Cluster", "Rows", "Share", "What it is")


def for_terminal(metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str | None) -> Group:
    places = [f"Labels: {folder}/labels", f"Report: {folder}/report.html"] if folder else []
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in _HEADER:
        table.add_column(name, justify="left" if name == _HEADER[-1] else "right", overflow="fold")
    for row in _cluster_rows(metrics):
        table.add_row(*map(Text, row))
    verdict = Text(f"{words.VERDICTS[metrics['verdict']]}. ", f"bold {_COLOURS[metrics['verdict']]}")
    return Group(
        Text(_heading(metrics, manifest), "bold"),
        Text.assemble(verdict, metrics["verdict_reason"]),
        *map(Text, _remarks(metrics)),
        table,
        *(Text(words.printable(place), no_wrap=True, overflow="ignore") for place in places),
    )


def as_markdown(metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str | None) -> str:
    table = [_HEADER, None, *_cluster_rows(metrics)]
    lines = ["|---:|---:|---:|---|" if row is None else f"| {' | '.join(map(escape, row))} |" for row in table]
    verdict = f"**{words.VERDICTS[metrics['verdict']]}.** {escape(metrics['verdict_reason'])}"
    remarks = map(escape, _remarks(metrics))
    report = escape(f"Report: {folder}/report.html")
    return "\n\n".join(
        [f"## {escape(_heading(metrics, manifest))}", verdict, *remarks, "\n".join(lines), report]
    )


def escape(text: str) -> str:
    """As character references, which no Markdown dialect reads as markup or as a link."""
    return re.sub(
        r"[\\`*_{}\[\]<>()#+!|~&$@:]|(?<=www)\.", lambda found: f"&#{ord(found[0])};", words.printable(text)
    )


def _heading(metrics: Mapping[str, Any], manifest: Mapping[str, Any]) -> str:
    algorithm, how = metrics["algorithm"], {True: " (exact)", False: " (on a summary)", None: " (stored model)"}
    return words.printable(
        f"{manifest['job']}, {manifest['run_date']}: {algorithm['name']}{how[algorithm.get('exact')]}"
    )


def _remarks(metrics: Mapping[str, Any]) -> list[str]:
    remarks = ["  ".join(f"{name}: {value}" for name, value in words.headline(metrics))]
    if metrics["choice_of_k"]:
        remarks.append(metrics["choice_of_k"]["sentence"])
    if (identity := metrics["identity"]) and "moved_share" in identity:
        remarks.append(
            f"Ids carry over from the previous run; {words.percent(identity['moved_share'])} of rows moved."
        )
    for entry in metrics["comparison"] or ():
        scores = {"silhouette": entry["internal"]["silhouette"], "ari": entry["external"].get("ari")}
        found = "".join(
            f", {words.title(name)} {value:.2f}" for name, value in scores.items() if value is not None
        )
        remarks.append(
            f"{'Published' if entry['published'] else 'Compared'}: {entry['settings']['algorithm']}, "
            f"{entry['n_clusters']} clusters{found}"
        )
    failed = (f"Check failed: {check['text']}" for check in metrics["checks"] if not check["passed"])
    return [words.printable(remark) for remark in (*remarks, *failed)]


def _cluster_rows(metrics: Mapping[str, Any]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        (
            str(cluster["cluster"]),
            f"{cluster['rows']:,}",
            words.percent(cluster["share"]),
            words.printable(cluster["name"]),
        )
        for cluster in words.largest(metrics, _LISTED_CLUSTERS)
    ]
    if more := metrics["n_clusters"] - len(rows):
        rows.append(("", "", "", f"and {more:,} smaller ones, in clusters.csv"))
    if metrics["noise_rows"]:
        rows.append(("-1", f"{metrics['noise_rows']:,}", words.percent(metrics["noise_share"]), "noise"))
    return rows
