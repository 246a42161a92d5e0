"""A run in a few lines, for the terminal and for Prefect's artifacts."""

import re
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from covey.report import changes, trust, words
from covey.runs.history import status_sentence

_LISTED_CLUSTERS, _NAMED_CHANGES = 20, 3
_COLOURS = {"good": "green", "fair": "yellow", "poor": "red"}
_HEADER = ("Cluster", "Rows", "Share", "Trust", "What it is")


def for_terminal(metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str | None) -> Group:
    places = [f"Labels: {folder}/labels", f"Report: {folder}/report.html"] if folder else []
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in _HEADER:
        table.add_column(name, justify="left" if name in _HEADER[-2:] else "right", overflow="fold")
    for row in _cluster_rows(metrics):
        table.add_row(*map(Text, row))
    tone, title, answer = trust.run_trust(metrics)
    return Group(
        Text(_heading(metrics, manifest), "bold"),
        *(Text(line, "bold") for line in _standing(metrics, manifest)),
        Text.assemble((f"{title}. ", f"bold {_COLOURS[tone]}"), f"{answer} {metrics['verdict_reason']}"),
        *map(Text, _remarks(metrics, manifest)),
        table,
        *(Text(words.printable(place), no_wrap=True, overflow="ignore") for place in places),
    )


def as_markdown(metrics: Mapping[str, Any], manifest: Mapping[str, Any], folder: str | None) -> str:
    table = [_HEADER, None, *_cluster_rows(metrics)]
    lines = [
        "|---:|---:|---:|---|---|" if row is None else f"| {' | '.join(map(escape, row))} |" for row in table
    ]
    _, title, answer = trust.run_trust(metrics)
    paragraphs = [
        f"## {escape(_heading(metrics, manifest))}",
        *(f"**{escape(line)}**" for line in _standing(metrics, manifest)),
        f"**{title}.** {escape(answer)} {escape(metrics['verdict_reason'])}",
        *map(escape, _remarks(metrics, manifest)),
        "\n".join(lines),
    ]
    return "\n\n".join(paragraphs + ([escape(f"Report: {folder}/report.html")] if folder else []))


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


def _standing(metrics: Mapping[str, Any], manifest: Mapping[str, Any]) -> list[str]:
    """Why the run isn't current, if it isn't."""
    failed = [f"Check failed: {check['text']}" for check in metrics["checks"] if not check["passed"]]
    return [words.printable(line) for line in (status_sentence(manifest), *failed) if line]


def _remarks(metrics: Mapping[str, Any], manifest: Mapping[str, Any]) -> list[str]:
    figures = "  ".join(f"{name}: {value}" for name, value in words.headline(metrics))
    remarks = [figures, *words.reasons(metrics), *words.alerts(metrics, manifest)]
    remarks += filter(None, [changes.since(metrics)])
    for kind, entries, more in changes.movers(metrics, _NAMED_CHANGES):
        named = "; ".join(f"{e['cluster']} {e['name']} ({changes.in_figures(e)})" for e in entries)
        remarks.append(f"{kind}: {named}{f'; and {more:,} more' * bool(more)}.")
    if (identity := metrics["identity"]) and "moved_share" in identity:
        moved = words.percent(identity["moved_share"])
        remarks.append(
            f"Ids carry over, and {moved} of the rows have another cluster than they would have had."
        )
    for entry in metrics["comparison"] or ():
        scores = {"silhouette": entry["internal"]["silhouette"], "ari": entry["external"].get("ari")}
        found = "".join(
            f", {words.title(name)} {value:.2f}" for name, value in scores.items() if value is not None
        )
        remarks.append(
            f"{'Chosen' if entry['published'] else 'Compared'}: {entry['settings']['algorithm']}, "
            f"{entry['n_clusters']} clusters{found}"
        )
    if steps := trust.next_steps(metrics, manifest["kind"] == "fitting"):
        remarks.append(" ".join(["Next:", *steps]))
    return list(map(words.printable, remarks))


def _cluster_rows(metrics: Mapping[str, Any]) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
        (
            str(cluster["cluster"]),
            f"{cluster['rows']:,}",
            words.percent(cluster["share"]),
            trust.cluster_trust(cluster, metrics).title,
            words.printable(_named(cluster)),
        )
        for cluster in words.largest(metrics, _LISTED_CLUSTERS)
    ]
    if more := metrics["n_clusters"] - len(rows):
        rows.append(("", "", "", "", f"and {more:,} smaller ones, in clusters.csv"))
    if metrics["noise_rows"]:
        rows.append(("-1", f"{metrics['noise_rows']:,}", words.percent(metrics["noise_share"]), "", "noise"))
    return rows


def _named(cluster: Mapping[str, Any]) -> str:
    """A name that was given stands beside what the rows now are."""
    name, description = cluster["name"], cluster.get("description")
    return f"{name} ({description})" if description and description != name else name
