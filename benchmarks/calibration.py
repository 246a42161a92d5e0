"""Fit the weights of the automatic choice on generated tables: `python -m benchmarks.calibration`.

The first rule says whether a border parts two true classes. The second ranks the candidates, with k free and
given. No outside data takes part. `python -m benchmarks auto` measures the result on other rounds of tables.
"""

import json

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.families import suite
from clustering.auto import ranking
from clustering.auto.arena import Arena, Method
from clustering.auto.candidates import COMPACT, TREES, run_trials
from clustering.auto.specs import AUTO_RANGE, AutoClusteringSpec
from clustering.blocks import Rows
from clustering.blocks.schedulers import single_threaded_blas
from clustering.evaluation.valleys import separation
from clustering.evaluation.valleys.scorer import Scorer
from clustering.evaluation.valleys.terrain import MEASUREMENTS
from clustering.hierarchy.basins import link_basins
from clustering.hierarchy.tree import cut_labels

BORDER_ROUNDS, RANKING_ROUNDS = 20, 30
BORDERS_PER_CLUSTERING = 3
NO_CLUSTERS = 0.6  # what it is worth, in ARI, to see that a table has none
TYPICAL_SEGMENTS = 4


def arenas(rounds, first=0):
    """Each table's family, its arena, and its witnesses' classes."""
    for name, x, truth in suite(rounds, first):
        arena = Arena(Rows.of(x), AutoClusteringSpec(), 0)
        yield name, arena, truth[arena.leaves.numbers][arena.at]


def borders(arena, truth, random):
    """Measurements of some borders, right and wrong, each with how far its sides' classes differ."""
    k, most = truth.max() + 1, len(arena.leaves) // 6

    def counts():
        tried = random.integers(2, k + 2), k + random.integers(2), k + 1 + random.integers(k // 2 + 4)
        return sorted({int(np.clip(count, 2, max(most, 2))) for count in tried})

    labelings = arena.swept(Method.compact(arena.asked), sorted({*counts(), *counts()}), 1_500)
    for linkage, neighbours in TREES:
        tree = link_basins(arena.lists, arena.leaves.w, arena.tree(linkage, n_neighbors=neighbours).spec)
        labelings += [cut_labels(tree, count) for count in counts()]
    for labels in labelings:
        labels = np.unique(labels[arena.at], return_inverse=True)[1].astype(np.int32)
        survey = arena.terrain.survey(labels)
        table = np.bincount(labels * (k + 1) + truth + 1, minlength=len(survey.sizes) * (k + 1))
        table = table.reshape(-1, k + 1)[:, 1:]
        mixes = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        solid = np.clip(2.5 * table.sum(axis=1) / survey.sizes - 0.5, 0, 1)  # a patch of noise is no cluster
        a, b = survey.pairs.T
        differences = (abs(mixes[a] - mixes[b]).sum(axis=1) / 2) ** 2 * np.minimum(solid[a], solid[b])
        yield random.permutation(np.column_stack([survey.measurements, differences]))[:BORDERS_PER_CLUSTERING]


def ari(ours, theirs):
    """Of labels from 0, without the checks that would cost more than the trials."""
    cells = ours * (theirs.max() + 1) + theirs
    both, first, second = (n @ (n - 1.0) for n in map(np.bincount, (cells, ours, theirs)))
    expected = first * second / (len(ours) * (len(ours) - 1))
    return (both - expected) / ((first + second) / 2 - expected)


def contests(trials, truth):
    """With k free and with k given: the signals, each candidate's ARI, and the worth of choosing none."""
    k, known = truth.max() + 1, truth >= 0

    def worth(trial):
        return ari(truth[known], trial.labels[known]) if k > 1 else 0.0

    def contest(entrants, otherwise):
        field = ranking.field_of(entrants)
        return field.signals, np.array([worth(trial) for trial in field.trials]), otherwise

    cuts = [worth(trial) for trial in trials if (trial.family, trial.k) == (COMPACT, TYPICAL_SEGMENTS)]
    given = [trial for trial in trials if trial.k == k]
    return trials and contest(trials, max(cuts, default=0) if k > 1 else NO_CLUSTERS), given and contest(
        given, 0
    )


def fit(x, loss, sums, decay, seed=0, steps=300):
    """The scorer of least loss. `loss(scores)` gives its value and its gradient."""
    centre, scale = x.mean(axis=0), np.maximum(x.std(axis=0), 1e-6)
    z = np.column_stack([(x - centre) / scale, np.ones(len(x))]).astype(np.float32)

    def parts(flat):
        return flat[sums:].reshape(-1, sums + 1), flat[:sums]

    def objective(flat):
        inner, outer = parts(flat.astype(np.float32))
        linear = z @ inner
        bent = np.tanh(linear[:, 1:])
        value, slopes = loss((linear[:, 0] + bent @ outer).astype(np.float64))
        back = np.column_stack([slopes, slopes[:, None] * outer * (1 - bent**2)]).astype(np.float32)
        return value + decay * flat @ flat / 2, np.append(slopes @ bent, z.T @ back) + decay * flat

    start = np.random.default_rng(seed).normal(0, 0.15, sums + z.shape[1] * (sums + 1))
    inner, outer = parts(minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": steps}).x)
    weights = inner[:-1] / scale[:, None]
    return Scorer(np.vstack([weights, inner[-1] - centre @ weights]), outer)


def fit_border(table):
    def loss(scores):
        truth = table[:, -1]
        return np.mean(np.logaddexp(0, scores) - truth * scores), (expit(scores) - truth) / len(scores)

    return fit(table[:, :-1], loss, 10, 1e-4, steps=400)


def fit_ranking(found, sums, decay, sharpness=25, seed=0):
    """A softmax over each table's candidates, and over choosing none at score 0, should follow their worth."""
    x, worths = (np.concatenate([contest[i] for contest in found]) for i in range(2))
    sizes, otherwise = np.array([(len(contest[1]), contest[2]) for contest in found]).T
    table = np.repeat(np.arange(len(found)), sizes.astype(int))

    def softmax(scores, rest):
        top = np.maximum(np.maximum.reduceat(scores, np.searchsorted(table, np.arange(len(found)))), rest)
        odds = np.exp(scores - top[table])
        totals = np.bincount(table, odds) + np.exp(rest - top)
        return odds / totals[table], top + np.log(totals)

    best = softmax(sharpness * worths, sharpness * otherwise)[1]

    def loss(scores):
        # Less the log of the chance of picking a candidate nearly as good as the best.
        chances, normal = softmax(scores, 0.0)
        good, reached = softmax(scores + sharpness * worths, sharpness * otherwise)
        return np.mean(normal - reached + best), (chances - good) / len(found)

    return fit(x, loss, sums, decay, seed)


def save(file, names, **scorers):
    stored = {
        key: {
            "inner": dict(zip((*names, "constant"), scorer.inner.round(4).tolist(), strict=True)),
            "outer": scorer.outer.round(4).tolist(),
        }
        for key, scorer in scorers.items()
    }
    lines = json.dumps(stored).replace('{"', '{\n"').replace('], "', '],\n"').replace('}, "', '},\n"')
    file.write_text(lines + "\n", "utf-8")


def main():
    random, ks = np.random.default_rng(0), range(AUTO_RANGE[0], AUTO_RANGE[1] + 1)
    table = [part for _, arena, truth in arenas(BORDER_ROUNDS) for part in borders(arena, truth, random)]
    save(separation.WEIGHTS, MEASUREMENTS, border=fit_border(np.concatenate(table)))
    found = [
        contests(run_trials(arena, ks), truth) for _, arena, truth in arenas(RANKING_ROUNDS, BORDER_ROUNDS)
    ]
    free, given = ([contest for contest in kind if contest] for kind in zip(*found, strict=True))
    save(ranking.WEIGHTS, ranking.SIGNALS, free=fit_ranking(free, 4, 3e-3), given=fit_ranking(given, 0, 3e-3))


if __name__ == "__main__":
    with single_threaded_blas():
        main()
