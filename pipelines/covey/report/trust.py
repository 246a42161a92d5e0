"""One plain answer on trust, for a run and for each of its clusters, and what to do next.

It joins two findings. The verdict says whether gaps lie between the clusters, and stability whether the same
clusters come back from other rows. Segments of an even crowd can be steady and useful without any gap.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from covey.report import words

_UNSTABLE, _STEADY = 0.6, 0.75  # Hennig's (2007) bounds for the mean Jaccard similarity
_FEW_ROWS, _SMALL_SHARE = 10, 0.1
_IDLE, _FAINT = 0.02, 0.15  # a feature's share of variance between clusters, and its greatest contrast
_APART = 0.7  # the silhouette of a strong structure (Kaufman and Rousseeuw, 1990)
_MUCH_NOISE, _MUCH_DOUBT = 0.3, 0.4  # as shares of the rows
_LISTED = 8


class Trust(NamedTuple):
    tone: str
    """good, fair or poor."""
    title: str
    text: str


def run_trust(metrics: Mapping[str, Any]) -> Trust:
    verdict, steady = metrics["verdict"], (metrics["stability"] or {}).get("mean")
    title = words.VERDICTS[verdict]
    if metrics["n_clusters"] < 2:
        return Trust("poor", title, "There are no groups to compare.")
    if steady is not None and steady < _UNSTABLE:
        text = "Other samples of these rows often give other clusters. Build on none that is marked unstable."
        return Trust("poor", title if verdict == "none" else f"{title}, but unstable", text)
    if metrics["noise_share"] >= 0.5:
        text = f"They hold only {words.percent(1 - metrics['noise_share'])} of the rows: the rest is noise."
        return Trust("poor" if verdict == "none" else "fair", title, text)
    doubted = [cluster["share"] for cluster in metrics["clusters"] if _doubted(cluster)]
    if sum(doubted) >= _MUCH_DOUBT:
        text = (
            f"Those that hold {words.percent(sum(doubted))} of the rows are unstable or too small to build on."
        )
        return Trust("poor", f"{title}, and many are unsteady", text)
    again = "" if steady is None else f", and {'most' if doubted else 'they'} come back in other samples"
    if verdict == "clear":
        doubts = ", but for those marked below" * bool(doubted)
        return Trust("good", title, f"These are real groups{again}. You can rely on them{doubts}.")
    if verdict == "weak":
        return Trust("fair", title, f"The groups overlap{again}. Use them as segments with soft borders.")
    if steady is None and (metrics.get("choice_of_algorithm") or {}).get("kind") != "segments":
        return Trust(
            "fair",
            title,
            "No clear gaps lie between them: they are one way to cut the rows, not natural kinds.",
        )
    text = (
        f"No clear gaps lie between them{again.replace('and', 'but')}. Use them as segments with soft borders."
    )
    return Trust("fair", f"{title}: a useful cut, not natural kinds", text)


def cluster_trust(cluster: Mapping[str, Any], metrics: Mapping[str, Any]) -> Trust:
    steady, verdict = cluster["stability"], metrics["verdict"]
    if cluster["cluster"] < 0:
        return Trust("", "", "These rows lie too far from the others to join a cluster.")
    if not cluster["rows"]:
        return Trust("fair", "empty", "None of these rows falls in it.")
    if _too_small(cluster):
        return Trust("poor", "too small", "Too few rows to tell a group from chance.")
    found = "" if steady is None else f" Stability {steady:.2f}."
    if steady is not None and steady < _UNSTABLE:
        return Trust("poor", "unstable", f"It often dissolves in other samples.{found}")
    if (cluster["silhouette"] or 0) >= _APART and (steady or 0) >= _STEADY:
        return Trust("good", "solid", f"It lies well apart from the others, and it comes back.{found}")
    if verdict == "none":
        title = "untested" if steady is None or metrics["n_clusters"] < 2 else "useful cut"
        return Trust("fair", title, f"Its borders are a cut{', but it comes back' * bool(found)}.{found}")
    if steady is not None and steady < _STEADY:
        return Trust("fair", "shifting", f"It comes back, with other borders.{found}")
    if verdict == "weak":
        return Trust(
            "fair", "soft borders", f"The run's clusters overlap{'; this one comes back' * bool(found)}.{found}"
        )
    return Trust("good", "solid", f"One of a clear set{', and it comes back' * bool(found)}.{found}")


def _too_small(cluster: Mapping[str, Any]) -> bool:
    return 0 < max(cluster["rows"], cluster["weight"]) < _FEW_ROWS and cluster["share"] < _SMALL_SHARE


def _doubted(cluster: Mapping[str, Any]) -> bool:
    return _too_small(cluster) or (cluster["stability"] is not None and cluster["stability"] < _UNSTABLE)


def next_steps(metrics: Mapping[str, Any], fitted: bool) -> list[str]:
    """What would make the result better. A stored model is changed only by another fit."""
    steps, clusters = [], metrics["clusters"]
    if metrics["noise_share"] >= _MUCH_NOISE:
        steps.append(
            f"{words.percent(metrics['noise_share'])} of the rows are noise. {_less_noise(metrics, fitted)}"
        )
    if not fitted:
        return steps
    if doubted := [cluster["cluster"] for cluster in clusters if _doubted(cluster)]:
        which = f"cluster{'s' * (len(doubted) > 1)} {words.listed(doubted, _LISTED)}"
        steps.append(
            f"Don't act on {which} alone: too small or unstable." + " Try fewer clusters." * (len(clusters) > 2)
        )
    if len(clusters) < 2:
        steps.append("Set cluster.n_clusters to cut the rows into segments, or cluster on other columns.")
    elif metrics["verdict"] != "clear":
        if idle := _idle_features(metrics):
            steps.append(f"The clusters hardly differ in {words.listed(idle, 4)}, which you could drop.")
        if not doubted:
            steps.append(
                "Keep as many clusters as you can act on, and judge them by an outcome, such as churn or "
                "revenue, listed under describe in the job."
            )
    return steps


def _idle_features(metrics: Mapping[str, Any]) -> list[str]:
    """The strongest is never idle, and nor is one in which any cluster stands out."""
    traits = [cluster["traits"] for cluster in metrics["clusters"] if "traits" in cluster]
    others = list(words.influences(metrics, "feature").items())[1:]
    return [
        name
        for name, influence in others
        if traits
        and influence < _IDLE
        and all(name in own and abs(own[name]["contrast"]) < _FAINT for own in traits)
    ]


def _less_noise(metrics: Mapping[str, Any], fitted: bool) -> str:
    if not fitted:
        return "If that is more than in training, fit a new model."
    trials = (metrics.get("other_settings") or {}).get("trials", ())
    better = [t for t in trials if t["noise_share"] < metrics["noise_share"] - 0.1 and t["n_clusters"] > 1]
    way_out = "cluster.assign_noise gives each the nearest cluster."
    if not better:
        return f"A larger eps or a smaller min_samples leaves less, and {way_out}"
    best = min(better, key=lambda trial: max(trial["noise_share"], trial["largest_share"]))
    found = f"{best['n_clusters']:,} clusters and {words.percent(best['noise_share'])} noise"
    return f"With {words.settings(best['settings'])} there would be {found}; or {way_out}"
