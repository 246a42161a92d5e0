"""What else the run might have chosen: other values of k, other algorithms, other settings."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from clustering.pictures import Curve, Picture
from covey.report import words

_LISTED_SHARES = 8
_CORE_SHARES = (0.5, 0.75, 0.9, 0.95)


class Options(NamedTuple):
    """A table whose first column says what was tried."""

    title: str
    header: list[str]
    rows: list[list[str]]
    chosen: int | None = None
    caption: str = ""


def options(metrics: Mapping[str, Any], pictures: Sequence[Picture]) -> list[Options]:
    tables = _algorithms(metrics), _ks(metrics), _compared(metrics), _settings(metrics, pictures)
    return [table for table in tables if table]


def _sizes(shares: Sequence[float]) -> str:
    return words.listed([words.percent(share) for share in shares], _LISTED_SHARES)


def _described(settings: Mapping[str, Any]) -> str:
    rest = words.settings({name: value for name, value in settings.items() if name != "n_clusters"})
    return f"{settings['algorithm']} ({rest})" if rest else settings["algorithm"]


def _algorithms(metrics: Mapping[str, Any]) -> Options | None:
    if not (candidates := (metrics.get("choice_of_algorithm") or {}).get("candidates")):
        return None
    rows = [
        [
            entry.get("name") or _described(entry["settings"]),
            f"{entry['n_clusters']:,}",
            words.score(entry["score"]),
            _sizes(entry["shares"])
            + (f"; noise {words.percent(share)}" if (share := entry.get("noise_share")) else ""),
            entry.get("why") or "",
        ]
        for entry in candidates
    ]
    header = ["Algorithm", "Clusters", "Score", "Sizes", "Why"][: 4 + any(row[-1] for row in rows)]
    chosen = next((i for i, entry in enumerate(candidates) if entry["chosen"]), None)
    return Options("The runners-up", header, [row[: len(header)] for row in rows], chosen)


def _ks(metrics: Mapping[str, Any]) -> Options | None:
    if not (choice := metrics["choice_of_k"]):
        return None
    ks = list(dict.fromkeys([choice["best"], *choice["runners_up"], *choice["picks"].values()]))
    names = [
        name for name in dict.fromkeys([choice["by"], "silhouette", "stability"]) if name in choice["curves"]
    ]
    rows = [
        [
            f"k = {k}",
            *(words.score(choice["curves"][name][choice["ks"].index(k)]) for name in names),
            _sizes(choice.get("shares", {}).get(str(k), ())),
            ", ".join(words.title(rule) for rule, pick in choice["picks"].items() if pick == k),
        ]
        for k in ks
    ]
    summary = f"The sweep used a summary of {choice['summary_rows']:,} rows. " * (not choice["exact"])
    caption = f"{summary}The rule of thumb, √(n/2), gives {choice['rule_of_thumb']:,}."
    return Options(
        "Other values of k", ["Clusters", *map(words.title, names), "Sizes", "Preferred by"], rows, 0, caption
    )


def _compared(metrics: Mapping[str, Any]) -> Options | None:
    if not (entries := metrics["comparison"]):
        return None
    scores = [entry["internal"] | entry["external"] for entry in entries]
    names = [
        name for name in ("silhouette", "davies_bouldin", "dbcv", "sse", "ari", "nmi") if name in scores[0]
    ]
    rows = [
        [_described(entry["settings"]), f"{entry['n_clusters']:,}", words.percent(entry["noise_share"])]
        + [words.score(own.get(name)) for name in names]
        for entry, own in zip(entries, scores, strict=True)
    ]
    chosen = next(i for i, entry in enumerate(entries) if entry["published"])
    caption = "Silhouette, Davies-Bouldin and SSE favour round clusters, so they can't judge between families."
    return Options(
        "Side by side", ["Settings", "Clusters", "Noise", *map(words.title, names)], rows, chosen, caption
    )


def _settings(metrics: Mapping[str, Any], pictures: Sequence[Picture]) -> Options | None:
    """From refits, from the fit's own cuts, or failing both from the curve of distances."""
    title, others = "What other settings would give", metrics.get("other_settings") or {}
    cuts = [cut | {"settings": {"eps": cut["eps"]}} for cut in metrics["algorithm"].get("cuts", ())]
    if trials := [*others.get("trials", ()), *cuts]:
        own = {**metrics, "settings": {}, "largest_share": metrics["cluster_share"]["max"]}
        rows = [
            [words.settings(trial["settings"]) or "As run", f"{trial['n_clusters']:,}"]
            + [words.percent(trial.get(key)) for key in ("noise_share", "largest_share")]
            for trial in (own, *trials)
        ]
        caption = f"Estimated from {others['rows']:,} rows." if others and not others["exact"] else ""
        return Options(title, ["Setting", "Clusters", "Noise", "Largest cluster"], rows, 0, caption)
    for curve in (picture for picture in pictures if isinstance(picture, Curve) and picture.level is not None):
        levels = zip(_CORE_SHARES, np.interp(_CORE_SHARES, curve.x, curve.y).tolist(), strict=True)
        rows = [[f"{curve.level_label} {words.number(y, 3)}", words.percent(1 - x)] for x, y in levels if y > 0]
        return Options(title, ["Setting", "Noise, at most"], rows, None, f"Read from the {curve.title}.")
    return None
