"""`report.html`: one file that needs no network and runs no script."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
import numpy as np

from clustering.describe.projection import ClusterMap
from clustering.model import TreeModel
from clustering.pictures import Boxes, Curve, Picture, Reachability
from covey.report import plots, words
from covey.report.cards import cards
from covey.runs.models import RunModel

_TABLE_IDS = 24  # the old-to-new table shows this many of each


class Exhibits(NamedTuple):
    """What the report draws, beyond metrics.json and manifest.json."""

    model: RunModel
    map: ClusterMap | None
    pictures: Sequence[Picture]


def render_report(metrics: Mapping[str, Any], manifest: Mapping[str, Any], exhibits: Exhibits) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covey.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": words.number, "percent": words.percent, "score": words.title}
    environment.filters |= {"colour": plots.colour, "settings": words.settings, "thousands": "{:,}".format}
    choice = metrics["choice_of_k"]
    return environment.get_template("report.html").render(
        metrics=metrics,
        manifest=manifest,
        verdict=words.VERDICTS[metrics["verdict"]],
        headline=words.headline(metrics),
        cards=cards(metrics),
        map=exhibits.map and _figure("Map of a sample", "", plots.draw_map, exhibits.map, exhibits.model.ids),
        pictures=_algorithm_figures(exhibits),
        boxes=_boxes(exhibits),
        choice=choice
        and _figure(
            "Each rule's score against k", "The dashed line is the chosen k.", plots.draw_choice, choice
        ),
        moves=_moves(metrics["identity"]),
    )


def _figure(title: str, caption: str, draw: Callable[..., None], *args: Any) -> dict[str, Any]:
    """A plot that can't be drawn is noted in its place."""
    try:
        return {"title": title, "caption": caption, "uri": plots.drawn(draw, *args), "fault": None}
    except Exception as error:
        return {"title": title, "caption": caption, "uri": None, "fault": repr(error)}


def _algorithm_figures(exhibits: Exhibits) -> list[dict[str, Any]]:
    model, ids, figures = exhibits.model.clusters, exhibits.model.ids, []
    if isinstance(model, TreeModel) and len(model.linkage):
        caption = (
            "The top of the tree, coloured by cluster. Under each branch is the number of training rows in it."
        )
        tree = model.linkage, model.leaf_weights, np.append(ids, -1)[model.leaf_labels]
        figures.append(_figure("Dendrogram", caption, plots.draw_dendrogram, *tree))
    for picture in exhibits.pictures:
        if isinstance(picture, Curve):
            figures.append(_figure(picture.title, picture.caption, plots.draw_curve, picture))
        elif isinstance(picture, Reachability):
            caption = "Each valley is a cluster, and the deeper it is, the denser. Grey is noise."
            figures.append(_figure("Reachability", caption, plots.draw_reachability, picture, ids))
    return figures


def _boxes(exhibits: Exhibits) -> list[tuple[int, list[str]]]:
    describe = exhibits.model.preparation.describe_range
    return [
        (id_, [describe(*bounds) for bounds in ranges])
        for picture in exhibits.pictures
        if isinstance(picture, Boxes)
        for id_, ranges in zip(exhibits.model.ids.tolist(), picture.ranges, strict=True)
    ]


def _moves(identity: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not identity or "table" not in identity:
        return None
    heaviest = sorted(identity["table"], key=lambda cell: -cell["share"])
    old, new = (
        sorted(list(dict.fromkeys(cell[side] for cell in heaviest))[:_TABLE_IDS]) for side in ("old", "new")
    )
    return {"old": old, "new": new, "shares": {(cell["old"], cell["new"]): cell["share"] for cell in heaviest}}
