"""Every score by its name in `metrics.json`, and whether higher is better. Imports nothing heavy."""

from clustering.errors import InputError
from clustering.spec import AlgorithmSpec

INTERNAL: dict[str, bool] = {
    "sse": False,
    "mean_squared_distance": False,
    "between": True,
    "between_weighted": True,
    "silhouette": True,
    "squared_silhouette": True,
    "davies_bouldin": False,
    "calinski_harabasz": True,
    "dunn": True,
    "dbcv": True,
}
EXTERNAL: dict[str, bool] = dict.fromkeys(
    (
        *("ari", "nmi", "ami", "purity", "v_measure", "fowlkes_mallows", "matched_accuracy"),
        *("rand", "homogeneity", "completeness"),
    ),
    True,
)

# The rules that can choose k, and the curve that each reads.
CHOICE_RULES: dict[str, str] = {
    **{name: name for name in ("silhouette", "calinski_harabasz", "gap", "stability", "bic")},
    **{f"elbow_{name}": name for name in ("sse", "max_variance", "max_diameter")},
}
_ON_MEANS = ("sse", "max_variance", "calinski_harabasz")


def unfit_for(rule: str, spec: AlgorithmSpec) -> str | None:
    """Why a rule can't choose k for these settings, if it can't."""
    if rule == "bic" and not (rule in spec.figures or (spec.chooses and spec.traits.straight)):
        return "needs a likelihood. Use gaussian_mixture, or another rule"
    if CHOICE_RULES[rule] in _ON_MEANS and not spec.traits.has_means:
        return f"needs means, and the {spec.metric_name} metric has none. Use silhouette, stability or gap"
    return None


class UndefinedScore(InputError):
    """A score has no value for these clusters. A run records null, with this message as the reason."""
