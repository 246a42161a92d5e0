"""What is known of each candidate: its valleys, its fit as Gaussians, and who agrees with it."""

from collections.abc import Sequence

import numpy as np

from clustering.auto.arena import Trial
from clustering.auto.candidates import COMPACT, FAMILIES, GRAPH, MIXTURE
from clustering.auto.kernels import compare
from clustering.evaluation.valleys.terrain import Terrain
from clustering.jit import Array

_COMPARED_ROWS = 1_200
_NARROWEST = ("shortest_link", "saddle_over_inner")  # of the borders' measurements, also taken as they are
_ROUNDING = 1e-6  # of the variance


def signals_of(
    terrain: Terrain, trials: Sequence[Trial], compact: Sequence[Trial]
) -> tuple[dict[str, Array], Array]:
    """Each signal's value for each trial, and the trials' mutual ARIs. `compact` gives the SSE's curve."""
    ks, step = np.array([trial.k for trial in trials]), -(-terrain.n // _COMPARED_ROWS)
    (apart, shares, splits), agreements = np.zeros((3, len(ks), ks.max())), np.empty((len(ks), len(ks)))
    for i, trial in enumerate(trials):
        apart[i, : trial.k], shares[i, : trial.k] = trial.separations, trial.survey.sizes / terrain.n
    compare(np.array([trial.labels[::step] for trial in trials]), ks, apart**3, agreements, splits)
    signals = (
        _valleys(ks, apart, shares, splits.clip(0)) | _fits(terrain, trials, ks) | _votes(trials, agreements)
    )
    for name in _NARROWEST:
        least = np.array([trial.survey.measurements[name].min() for trial in trials])
        signals |= {f"least_{name}": least, f"shortfall_{name}": _shortfall(least, ks)}
    table = {"columns": terrain.d, "rows": terrain.n, "flatness": terrain.rows[:, -1].mean() + _ROUNDING}
    signals |= {name: np.full(len(ks), np.log(value)) for name, value in table.items()}
    return signals | {"elbow": _elbows(compact, ks), "clusters": np.log(ks)}, agreements


def _shortfall(values: Array, ks: Array) -> Array:
    """From the greatest value among trials of at least as many clusters."""
    return np.where(ks >= ks[:, None], values, -np.inf).max(axis=1) - values


def _valleys(ks: Array, apart: Array, shares: Array, splits: Array) -> dict[str, Array]:
    """From (trials, clusters) tables, padded with zeros."""
    used, sureness = shares > 0, -np.log(1.005 - apart)  # which tells 0.9 from 0.99
    information = -shares * np.log(np.where(used, shares, 1))
    return {
        "separation": (shares * apart).sum(axis=1),
        "mean_separation": apart.sum(axis=1) / ks,
        "least_separation": np.where(used, apart, 1).min(axis=1),
        "sureness": (shares * sureness).sum(axis=1),
        "least_sureness": np.where(used, sureness, np.inf).min(axis=1),
        "sure_information": (information * apart**6).sum(axis=1),
        "real_information": (information * apart).sum(axis=1),
        "false_information": (information * (1 - apart)).sum(axis=1),
        "real_clusters": np.log1p(apart.sum(axis=1)),
        "false_clusters": np.log1p(ks - apart.sum(axis=1)),
        "hidden_valleys": np.sqrt((shares * splits).sum(axis=1)),
        "mean_hidden_valleys": np.sqrt(splits.sum(axis=1) / ks),
        "smallest": np.log(np.where(used, shares, 1).min(axis=1) * ks),
    }


def _fits(terrain: Terrain, trials: Sequence[Trial], ks: Array) -> dict[str, Array]:
    surveys = {id(trial.survey): trial.survey for trial in trials}
    by_survey = {key: terrain.mixture_nats(survey) for key, survey in surveys.items()}
    mixed = np.array([by_survey[id(trial.survey)] for trial in trials])
    nats, gains, explained, crossing = np.array(
        [(t.survey.nats, t.survey.gain, t.survey.explained, t.survey.crossing) for t in trials]
    ).T
    explained = np.clip(explained, _ROUNDING, 1 - _ROUNDING)
    ratios = np.log(explained / (1 - explained) / (ks - 1))  # Calinski and Harabasz's

    def gain_of(others: Array) -> Array:
        """What the best of these mixtures saves over each one's own; 0 if there is none."""
        best = np.where(others, mixed, np.inf).min(axis=1)
        return np.arcsinh(20 * np.clip(np.where(best < np.inf, mixed - best, 0), -1, 1))

    return {
        "gaussian_shortfall": np.log(np.minimum(nats - nats.min(), 3) + 0.02),
        "gaussian_gain": np.arcsinh(3 * np.clip(gains, -2, 2)),
        "mixture_shortfall": np.log(np.minimum(mixed - mixed.min(), 3) + 0.01),
        "finer_gain": gain_of(ks > ks[:, None]),
        "coarser_gain": gain_of(ks < ks[:, None]),
        "variance_ratio": np.log(np.minimum(ratios.max() - ratios, 3) + 0.05),
        "crossing": np.log(crossing / np.sqrt(ks - 1) + 1e-3),
    }


def _elbows(compact: Sequence[Trial], ks: Array) -> Array:
    """How much more k-means gained by its last cluster than it would by the next; 0 where that is unknown."""
    left = {1: 0.0} | {trial.k: np.log(max(1 - trial.survey.explained, _ROUNDING)) for trial in compact}

    def gain(k: int) -> float:
        return max(left[k - 1] - left[k], 0) / np.log(k / (k - 1)) + 0.05

    return np.array([np.log(gain(k) / gain(k + 1)) if {k - 1, k, k + 1} <= left.keys() else 0.0 for k in ks])


def _votes(trials: Sequence[Trial], agreements: Array) -> dict[str, Array]:
    families = np.array([trial.family for trial in trials])
    nearest = np.array([(agreements * (families == family)).max(axis=1) for family in FAMILIES]).T
    nearest[families[:, None] == np.array(FAMILIES)] = 0
    return {
        "agreement": nearest.sum(axis=1) / max(len(set(families)) - 1, 1),
        "best_agreement": nearest.max(axis=1),
        **{family: (families == family) * 1.0 for family in (COMPACT, MIXTURE, GRAPH)},
    }
