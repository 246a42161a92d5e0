"""`report.html`: one file that needs no network and runs no script."""

import contextlib
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

from clustering.describe.projection import ClusterMap
from clustering.model import TreeModel
from clustering.pictures import Boxes, Curve, Picture, Reachability
from covey.notes import log
from covey.report import actions, changes, charts, matrices, trust, words
from covey.report.cards import cards, groups
from covey.report.charts import Chart
from covey.report.choices import options
from covey.report.colours import colour
from covey.runs.history import Entry, status_of, status_sentence
from covey.runs.models import RunModel

_LISTED_CLUSTERS, _NAMED_CHANGES = 300, 4
_LONG_WORD = re.compile(rf"\S{{{words.LONGEST_WORD + 1},}}")
_PIECE = re.compile(r"[^_/.,:=-]{1,16}[_/.,:=-]?|.")
_FAILED = Markup(
    '<!doctype html><meta charset="utf-8"><title>Report</title>'
    "<p>The report could not be drawn: {}. Its figures are in clusters.csv and metrics.json.</p>"
)


class Exhibits(NamedTuple):
    """What the report draws, beyond metrics.json and manifest.json."""

    model: RunModel
    map: ClusterMap | None
    pictures: Sequence[Picture]
    history: Sequence[Entry] = ()
    """The last few good runs before this one."""
    folder: str | None = None
    """The run's, if it is kept."""


def render_report(metrics: Mapping[str, Any], manifest: Mapping[str, Any], exhibits: Exhibits) -> str:
    """A finished run is never lost to a page that can't be drawn."""
    try:
        return _render(metrics, manifest, exhibits)
    except Exception as error:
        log.warning("The report could not be drawn: %r", error)
        log.debug("The report failed", exc_info=True)
        return str(_FAILED.format(repr(error)))


def _render(metrics: Mapping[str, Any], manifest: Mapping[str, Any], exhibits: Exhibits) -> str:
    model = exhibits.model
    return _template().render(
        metrics=metrics,
        manifest=manifest,
        status=status_of(manifest),
        status_sentence=status_sentence(manifest),
        alerts=words.alerts(metrics, manifest),
        trust=trust.run_trust(metrics),
        trust_of=functools.partial(trust.cluster_trust, metrics=metrics),
        steps=trust.next_steps(metrics, manifest["kind"] == "fitting"),
        headline=words.headline(metrics),
        reasons=words.reasons(metrics),
        since=changes.since(metrics),
        movers=changes.movers(metrics, _NAMED_CHANGES),
        compared=changes.compared(metrics),
        moves=changes.moves(metrics),
        listed=groups(metrics, _LISTED_CLUSTERS),
        cards=cards(metrics),
        heat=matrices.heat_map(metrics),
        business=matrices.business_figures(metrics),
        classes=matrices.known_classes(metrics),
        over_time=matrices.over_time(exhibits.history, manifest),
        map=exhibits.map and _chart("Map", charts.map_chart, exhibits.map, model.ids),
        pictures=_algorithm_charts(exhibits, manifest["settings"] or {}),
        boxes=_boxes(exhibits),
        options=options(metrics, exhibits.pictures),
        curves=_score_charts(metrics["choice_of_k"]),
        links=actions.links(metrics, exhibits.folder),
        edits=actions.edits(metrics, manifest, model),
    )


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Beside Python's own bytecode, where that can be written."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


@functools.cache
def _template() -> jinja2.Template:
    here = Path(__file__)  # its settings are compiled into the templates
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covey.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
        bytecode_cache=_Compiled(str(here.with_name("__pycache__")), f"%s.{here.stat().st_mtime_ns}.jinja"),
    )
    for function in (words.number, words.percent, words.score, words.settings, words.category, words.row_name):
        environment.filters[function.__name__] = function
    environment.filters |= {"t": _text, "named": words.title, "colour": colour, "thousands": "{:,}".format}
    environment.filters |= {
        "count_of": words.count,
        "in_figures": changes.in_figures,
        "in_short": changes.in_short,
    }
    return environment.get_template("report.html")


def _text(value: object, most: int = 2_000) -> Markup:
    """Users' text, escaped. A word too long for a phone may break, after punctuation if it has any."""
    text = words.shortened(value, most)
    pieces, done = [""], 0
    for word in _LONG_WORD.finditer(text):
        first, *rest = _PIECE.findall(word[0])
        pieces[-1] += text[done : word.start()] + first
        pieces, done = pieces + rest, word.end()
    pieces[-1] += text[done:]
    return Markup("<wbr>").join(pieces)


def _chart(title: str, draw: Callable[..., Chart], *args: Any) -> Chart:
    """A plot that can't be drawn is noted in its place."""
    try:
        return draw(*args)
    except Exception as error:
        return Chart(title, fault=repr(error))


def _algorithm_charts(exhibits: Exhibits, settings: Mapping[str, Any]) -> list[Chart]:
    model, ids, found = exhibits.model.clusters, exhibits.model.ids, []
    if isinstance(model, TreeModel) and len(model.linkage):
        tree = model.linkage, model.leaf_weights, np.append(ids, -1)[model.leaf_labels]
        found.append(_chart("Dendrogram", charts.dendrogram, *tree))
    for picture in exhibits.pictures:
        if isinstance(picture, Curve) and np.isfinite(picture.y).any():
            found.append(_chart(picture.title, charts.curve_chart, picture))
        elif isinstance(picture, Reachability):
            found.append(_chart("Reachability", charts.reachability_chart, picture, ids, settings.get("eps")))
    return found


def _score_charts(choice: Mapping[str, Any] | None) -> list[Chart]:
    return [
        _chart(words.title(name), charts.score_chart, words.title(name), choice["ks"], values, choice["best"])
        for name, values in (choice["curves"].items() if choice else ())
        if choice and name != "gap_error" and any(value is not None for value in values)
    ]


def _boxes(exhibits: Exhibits) -> list[tuple[int, list[str]]]:
    describe = exhibits.model.preparation.describe_range
    boxes = [
        box
        for picture in exhibits.pictures
        if isinstance(picture, Boxes)
        for box in zip(exhibits.model.ids.tolist(), picture.ranges, strict=True)
    ]
    return [(id_, [describe(*bounds) for bounds in ranges]) for id_, ranges in boxes[:_LISTED_CLUSTERS]]
