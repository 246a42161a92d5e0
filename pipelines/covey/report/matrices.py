"""Tables of clusters by anything. One that is too wide for a phone or for paper is dealt into several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from covey.report import words
from covey.report.cards import CARDS, columns_by_role, groups, has_totals
from covey.report.colours import shade
from covey.runs.history import Entry

_COLUMNS, _CLASSES = 24, 20
_CHARACTER, _PADDING = 7.7, 10  # pixels, in a wide font at the table's size


class Cell(NamedTuple):
    text: str = ""
    below: str = ""
    shade: str = ""


class Column(NamedTuple):
    title: str
    note: str
    cells: list[Cell]

    @property
    def width(self) -> int:
        """In pixels: enough for its longest word."""
        texts = " ".join([self.title, self.note, *(f"{cell.text} ({cell.below})" for cell in self.cells)])
        return round(_CHARACTER * min(max(map(len, texts.split()), default=0), words.LONGEST_WORD) + _PADDING)


@dataclass
class Matrix:
    rows: list[tuple[int | None, str]]
    """Each one's cluster, if it has one, and its name."""
    columns: list[Column]
    omitted: int = 0
    """Further columns."""

    def bands(self, pixels: int) -> list[list[Column]]:
        """The fewest runs of columns of at most this width, about as wide as each other."""

        def dealt(most: float) -> list[list[Column]]:
            bands: list[list[Column]] = []
            used = most
            for column, width in zip(self.columns, widths, strict=True):
                if used + width > most:
                    bands, used = [*bands, []], 0
                bands[-1].append(column)
                used += width
            return bands

        widths = [column.width for column in self.columns]
        count = len(dealt(pixels))
        return next(bands for most in range(pixels % 20, pixels + 1, 20) if len(bands := dealt(most)) <= count)


def _rows(clusters: Sequence[Mapping[str, Any]]) -> list[tuple[int | None, str]]:
    return [(cluster["cluster"], cluster["name"]) for cluster in clusters]


def heat_map(metrics: Mapping[str, Any]) -> Matrix | None:
    """Each cluster's median, rate or commonest category, shaded by how far it stands out."""
    profile, clusters = metrics["profile"], groups(metrics, CARDS)
    strengths = words.influences(metrics)
    names = [name for name in strengths if name in profile["columns"]]
    if not names or len(clusters) < 2:
        return None

    def cell(name: str, group: Mapping[str, Any]) -> Cell:
        how, figures = profile["columns"][name], group["figures"].get(name, {})
        numbers, contrast = group["numbers"].get(name), group.get("traits", {}).get(name, {}).get("contrast", 0)
        if (missing := (numbers or figures).get("missing") or 0) > 0.5:
            return Cell("missing", words.percent(missing))
        if (rate := figures.get("rate")) is not None:
            usual = profile["overall"]["figures"][name]["rate"]
            return Cell(words.percent(rate), "", shade((rate - usual) / (max(usual, rate * (1 - usual)) or 1)))
        if numbers:
            return Cell(
                words.number(numbers["median"], how["digits"]), "", shade(contrast, how["kind"] != "circle")
            )
        top = next(iter(group["categories"][name]), None)
        return (
            Cell(words.category(top["value"]), words.percent(top["share"]), shade(contrast, False))
            if top
            else Cell()
        )

    features = set(columns_by_role(metrics)[0])
    columns = [
        Column(
            name,
            words.percent(strengths[name]) + "*" * (name not in features),
            [cell(name, group) for group in (*clusters, profile["overall"])],
        )
        for name in names[:_COLUMNS]
    ]
    return Matrix([*_rows(clusters), (None, "All")], columns, max(len(names) - _COLUMNS, 0))


def business_figures(metrics: Mapping[str, Any]) -> Matrix | None:
    profile, clusters = metrics["profile"], groups(metrics, CARDS)
    features, described = columns_by_role(metrics)
    if not (names := [name for name in dict.fromkeys([*described, *features]) if has_totals(name, profile)]):
        return None
    columns = [Column("Rows", "share", [*(Cell(words.percent(c["share"])) for c in clusters), Cell("100%")])]
    for name in names[:_COLUMNS]:
        entries = [group["figures"][name] for group in (*clusters, profile["overall"])]
        if "rate" in entries[-1]:
            columns.append(Column(name, "rate", [Cell(words.percent(entry["rate"])) for entry in entries]))
            continue
        digits = profile["columns"][name]["digits"]
        columns.append(Column(name, "mean", [Cell(words.number(entry["mean"], digits)) for entry in entries]))
        shares = [
            "" if entry["total_share"] is None else words.percent(entry["total_share"]) for entry in entries
        ]
        shares[-1] = ""
        totals = [
            Cell(words.number(entry["total"]), share) for entry, share in zip(entries, shares, strict=True)
        ]
        columns.append(Column(name, "total", totals))
    return Matrix([*_rows(clusters), (None, "All")], columns, max(len(names) - _COLUMNS, 0))


def known_classes(metrics: Mapping[str, Any]) -> Matrix | None:
    """The rows of each class in each cluster; of many classes, each cluster's commonest."""
    clusters = [cluster for cluster in groups(metrics, CARDS) if cluster.get("classes")]
    if not clusters:
        return None
    found = [{entry["value"]: entry for entry in cluster["classes"]} for cluster in clusters]
    values = list(
        dict.fromkeys([*(next(iter(own)) for own in found), *(value for own in found for value in own)])
    )
    whole = all(sum(entry["share"] for entry in own.values()) > 1 - 1e-9 for own in found)

    def cell(entry: Mapping[str, Any] | None, named: bool = False) -> Cell:
        if entry is None:
            return Cell()
        text = words.category(entry["value"]) if named else words.number(entry["weight"])
        return Cell(text, words.percent(entry["share"]), shade(entry["share"], False))

    if whole and len(values) <= _CLASSES:
        columns = [
            Column(words.category(value), "", [cell(own.get(value)) for own in found]) for value in values
        ]
    else:
        ranked = [[*own.values(), None, None] for own in found]
        titles = enumerate(("Commonest", "Second", "Third"))
        columns = [Column(title, "", [cell(own[i], named=True) for own in ranked]) for i, title in titles]
    return Matrix(_rows(clusters), columns)


def over_time(history: Sequence[Entry], manifest: Mapping[str, Any]) -> Matrix | None:
    """Scores and sizes, from the oldest of these runs to this one."""
    runs = [(entry.run_date, entry.summary) for entry in sorted(history, key=lambda entry: entry.run_id)]
    if not runs:
        return None
    runs.append((manifest["run_date"], manifest["summary"]))
    names = {cluster["cluster"]: cluster["name"] for _, run in runs for cluster in run["clusters"]}
    ids = sorted(list(dict.fromkeys(c["cluster"] for _, run in runs[::-1] for c in run["clusters"]))[:CARDS])
    figures = {"Rows": "n_rows", "Clusters": "n_clusters", "Silhouette": "silhouette", "Stability": "stability"}
    figures |= {"Noise": "noise_share"} if any(run["noise_share"] for _, run in runs) else {}

    def column(i: int, day: str, run: Mapping[str, Any]) -> Column:
        sizes = {c["cluster"]: Cell(f"{c['rows']:,}", words.percent(c["share"])) for c in run["clusters"]}
        scores = [
            Cell((words.percent if "share" in key else words.score)(run[key])) for key in figures.values()
        ]
        return Column(day, "this run" * (i == len(runs)), [*scores, *(sizes.get(id_, Cell()) for id_ in ids)])

    rows: list[tuple[int | None, str]] = [
        *((None, title) for title in figures),
        *((id_, names[id_]) for id_ in ids),
    ]
    return Matrix(rows, [column(i, *run) for i, run in enumerate(runs, 1)])
