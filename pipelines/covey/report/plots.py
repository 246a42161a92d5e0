"""The report's drawings. Each function fills a figure; `drawn` turns it into a data URI."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from clustering.describe.projection import ClusterMap
from clustering.jit import Array
from clustering.pictures import Curve, Reachability
from covey.report import words

PALETTE = (
    *(
        "#2f6fb2",
        "#e8802a",
        "#3a9a5c",
        "#d1413f",
        "#8a63bf",
        "#1aa3b0",
        "#d668ae",
        "#96603f",
        "#a8a518",
        "#33406e",
    ),
    *(
        "#7fb2e5",
        "#f2b661",
        "#8fce8a",
        "#f0928c",
        "#bda3e0",
        "#0d6b62",
        "#8c2457",
        "#c9a089",
        "#5c6b12",
        "#66717f",
    ),
)
NOISE_COLOUR, _INK, _ACCENT = "#c3c8cf", "#48515c", "#d1413f"
_STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "covey",
    "text.parse_math": False,  # a column named $x$ is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.formatter.useoffset": False,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "text.color"), _INK),
}
_NUMBERED_CLUSTERS, _DENDROGRAM_LEAVES, _LABEL_CHARACTERS = 40, 60, 70


def colour(cluster: int) -> str:
    return NOISE_COLOUR if cluster < 0 else PALETTE[cluster % len(PALETTE)]


def drawn(draw: Callable[..., None], *args: Any, png: bool = False) -> str:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure, image = Figure((11, 3.4)), io.BytesIO()
        figure.subplots_adjust(0.06, 0.14, 0.99, 0.96)  # fixed margins: fitting them costs a second drawing
        draw(figure, *args)
        figure.savefig(image, format="png" if png else "svg", dpi=110 if png else 170)
    return f"data:image/{'png' if png else 'svg+xml'};base64,{base64.b64encode(image.getvalue()).decode()}"


def draw_map(figure: Any, points: ClusterMap, ids: Array) -> None:
    figure.set_size_inches(7.2, 5.2)
    figure.subplots_adjust(left=0.1, bottom=0.1, top=0.98)
    axes, x, y = figure.subplots(), np.array(points.x), np.array(points.y)
    labels = np.append(ids, -1)[np.array(points.labels, int)]
    order = np.lexsort((np.arange(len(x)) * 0.618 % 1, labels >= 0))  # noise below, and no cluster on top
    colours = [colour(label) for label in labels[order].tolist()]
    axes.scatter(
        x[order], y[order], 22 if len(x) < 600 else 8, colours, linewidths=0, alpha=0.8, rasterized=True
    )
    for id_ in ids.tolist() if len(ids) <= _NUMBERED_CLUSTERS else ():
        if (own := np.flatnonzero(labels == id_)).size:
            offsets = [(v[own] - np.median(v[own])) / (np.ptp(v) or 1) for v in (x, y)]
            at = own[np.hypot(*offsets).argmin()]  # a real row: a ring's middle is outside it
            badge = {"boxstyle": "round,pad=0.22", "fc": "white", "ec": colour(id_), "lw": 1.3}
            axes.text(x[at], y[at], str(id_), ha="center", va="center", weight="bold", size=8, bbox=badge)
    _name_axes(axes, points.x_label, points.y_label)


def draw_choice(figure: Any, choice: Mapping[str, Any]) -> None:
    names = [
        name
        for name, values in choice["curves"].items()
        if name != "gap_error" and any(v is not None for v in values)
    ]
    rows = -(-len(names) // 4)
    figure.set_size_inches(10.5, 2.1 * rows)
    figure.subplots_adjust(0.06, 0.22 / rows, 0.99, 1 - 0.13 / rows, wspace=0.36, hspace=0.55)
    for i, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, 4, i)
        axes.plot(choice["ks"], np.array(choice["curves"][name], float), ".-", color=PALETTE[0], ms=4, lw=1.2)
        axes.axvline(choice["best"], color=_ACCENT, lw=1, ls="--")
        axes.set_title(words.title(name), y=1)
        axes.locator_params(nbins=4)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.ticklabel_format(axis="y", style="plain")
        axes.yaxis.set_major_formatter(lambda value, _: _compact(value))


def draw_dendrogram(figure: Any, linkage: Array, leaf_weights: Array, leaf_ids: Array) -> None:
    """The top of the tree. A branch that is all one cluster has that cluster's colour."""
    n = len(linkage) + 1
    children, mixed = linkage[:, :2].astype(int).tolist(), -2
    weights, owners = leaf_weights.tolist(), leaf_ids.tolist()
    for a, b in children:
        weights.append(weights[a] + weights[b])
        owners.append(
            owners[a] if owners[a] == owners[b] or owners[b] == -1 else owners[b] if owners[a] == -1 else mixed
        )
    first_shown, axes, tips = max(n, 2 * n - _DENDROGRAM_LEAVES), figure.subplots(), []
    segments, colours = [], []

    def place(node: int) -> tuple[float, float]:
        if node < first_shown:
            tips.append(node)
            return len(tips) - 1, 0.0
        (left, low), (right, high), height = *map(place, children[node - n]), linkage[node - n, 2]
        for x, y, child in zip((left, right), (low, high), children[node - n], strict=True):
            segments.append([(x, y), (x, height), ((left + right) / 2, height)])
            colours.append(_INK if owners[child] == mixed else colour(owners[child]))
        return (left + right) / 2, height

    from matplotlib.collections import LineCollection

    place(2 * n - 2)
    axes.add_collection(LineCollection(segments, colors=colours, linewidths=1.3))
    for x, tip in enumerate(tips):
        style = {
            "rotation": 90,
            "ha": "center",
            "va": "top",
            "size": 7.5,
            "transform": axes.get_xaxis_transform(),
        }
        axes.text(x, -0.02, _compact(weights[tip]), **style)
    axes.set(
        xticks=[],
        xlim=(-1, len(tips)),
        ylim=(0, 1.04 * linkage[:, 2].max(initial=0) or 1),
        ylabel="merge height",
    )


def draw_curve(figure: Any, curve: Curve) -> None:
    axes = figure.subplots()
    axes.plot(curve.x, curve.y, color=PALETTE[0])
    if curve.level is not None:
        axes.axhline(curve.level, color=_ACCENT, lw=1, ls="--", label=curve.level_label)
        axes.legend(frameon=False, loc="upper center")
    _name_axes(axes, curve.x_label, curve.y_label)


def draw_reachability(figure: Any, plot: Reachability, ids: Array) -> None:
    axes, finite = figure.subplots(), plot.distances[np.isfinite(plot.distances)]
    top = 1.1 * np.quantile(finite, 0.995) if len(finite) else 0
    colours = [colour(id_) for id_ in np.append(ids, -1)[plot.labels].tolist()]
    heights, width = np.minimum(plot.distances, top or 1), max(0.5, 740 / len(colours))
    axes.vlines(np.arange(len(colours)), 0, heights, colours, lw=width, rasterized=True)
    axes.set(xticks=[], xlim=(-1, len(colours)), ylim=(0, top or 1))
    _name_axes(axes, "rows in cluster order", "reachability distance")


def _name_axes(axes: Any, x: str, y: str) -> None:
    axes.set(xlabel=words.printable(x)[:_LABEL_CHARACTERS], ylabel=words.printable(y)[:_LABEL_CHARACTERS])


def _compact(value: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"
