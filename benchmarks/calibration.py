"""Fit the weights of the automatic choice on generated tables: `python -m benchmarks.calibration`.

The first rule says whether a border parts two true classes. The second ranks the candidates, with k free and
given. No outside data takes part. `python -m benchmarks auto` measures the result on other rounds of tables.
"""

import json
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.families import SHAPES, suite
from clustering.auto import ranking
from clustering.auto.arena import Arena
from clustering.auto.candidates import COMPACT, run_trials
from clustering.auto.specs import AUTO_RANGE, AutoClusteringSpec
from clustering.blocks import Rows
from clustering.blocks.schedulers import single_threaded_blas
from clustering.evaluation.valleys import separation
from clustering.evaluation.valleys.scorer import Scorer, chance

ROUNDS = 30
BORDERS_PER_TABLE = 80
NO_CLUSTERS = 0.6  # what it is worth, in ARI, to see that a table has none
FOLLOWED = 0.9  # the ARI of a candidate that follows a table's shapes
TYPICAL_SEGMENTS = 4
PLAINNESS = 0.08  # what round clusters are worth, for a given k, on a table that has none


def tables(rounds, first=0):
    """Each table's family, its trials, its witnesses' classes and its terrain."""
    for name, x, truth in suite(rounds, first):
        arena = Arena(Rows.of(x), AutoClusteringSpec(), 0)
        trials = run_trials(arena, range(AUTO_RANGE[0], AUTO_RANGE[1] + 1))
        truth = truth[arena.leaves.numbers][arena.at]
        if trials and is_fair(name, trials, truth):
            yield name, trials, truth, arena.terrain


def is_fair(name, trials, truth):
    """Shapes so thinned or crowded that no candidate can follow them would teach that gaps don't matter."""
    known = truth >= 0
    return name not in SHAPES or any(
        ari(truth[known], trial.labels[known].astype(int)) >= FOLLOWED for trial in trials
    )


def borders(trials, truth, random):
    """Measurements of some borders, and how far each one's sides differ in their classes.

    Borders of few clusters are rare among all, and decide most, so each clustering gets an equal chance.
    """
    k, found, chances = truth.max() + 1, [], []
    for trial in {id(trial.survey): trial for trial in trials}.values():
        cells = trial.labels.astype(int) * (k + 1) + truth + 1
        table = np.bincount(cells, minlength=trial.k * (k + 1)).reshape(-1, k + 1)[:, 1:]
        mixes = table / np.maximum(table.sum(axis=1, keepdims=True), 1)
        solid = np.clip(2.5 * table.sum(axis=1) / trial.survey.sizes - 0.5, 0, 1)  # noise is no cluster
        a, b = trial.survey.pairs.T
        differences = (abs(mixes[a] - mixes[b]).sum(axis=1) / 2) ** 2 * np.minimum(solid[a], solid[b])
        found.append(np.column_stack([*trial.survey.measurements.values(), differences]))
        chances.append(np.full(len(a), 1 / len(a)))
    chances = np.concatenate(chances)
    return random.choice(np.concatenate(found), BORDERS_PER_TABLE, p=chances / chances.sum())


def rescored(trials, scorer):
    """With the separations of a new rule."""
    surveys = {id(trial.survey): trial.survey for trial in trials}
    found = {
        key: separation.weakest(survey, chance(scorer(survey.measurements))) for key, survey in surveys.items()
    }
    return [replace(trial, separations=found[id(trial.survey)]) for trial in trials]


def ari(ours, theirs):
    """Of labels from 0, without the checks that would cost more than the trials."""
    cells = ours * (theirs.max() + 1) + theirs
    both, first, second = (n @ (n - 1.0) for n in map(np.bincount, (cells, ours, theirs)))
    expected = first * second / (len(ours) * (len(ours) - 1))
    return (both - expected) / ((first + second) / 2 - expected)


def contests(trials, truth, terrain):
    """With k free and with k given: the signals, each candidate's worth, and that of choosing none."""
    k, known = truth.max() + 1, truth >= 0

    def worth(trial):
        return ari(truth[known], trial.labels[known].astype(int)) if k > 1 else 0.0

    def contest(entrants, worth, otherwise):
        field = ranking.field_of(terrain, entrants)
        return field.signals, np.array([worth(trial) for trial in field.trials]), otherwise

    cuts = [trial for trial in trials if trial.k == TYPICAL_SEGMENTS]
    if k == 1:
        given = cuts and contest(cuts, lambda trial: PLAINNESS * (trial.family == COMPACT), -1)
        return contest(trials, worth, NO_CLUSTERS), given
    plain = max((worth(trial) for trial in cuts if trial.family == COMPACT), default=0)
    given = [trial for trial in trials if trial.k == k]
    return contest(trials, worth, plain), given and contest(given, worth, -1)


def fit(names, x, loss, sums, decay, seed=0, steps=300):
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
    return Scorer(tuple(names), np.vstack([weights, inner[-1] - centre @ weights]), outer)


def fit_border(names, table):
    def loss(scores):
        truth = table[:, -1]
        return np.mean(np.logaddexp(0, scores) - truth * scores), (expit(scores) - truth) / len(scores)

    return fit(names, table[:, :-1], loss, 10, 1e-4, steps=400)


def fit_ranking(found, sums=8, decay=3e-3, sharpness=12, starts=4):
    """A softmax over each table's candidates, and over choosing none at score 0, should follow their worth."""
    names, worths = list(found[0][0]), np.concatenate([contest[1] for contest in found])
    x = np.concatenate([np.column_stack(list(contest[0].values())) for contest in found])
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

    # The mean of a few fits is steadier than any one, and is itself a scorer.
    fits = [fit(names, x, loss, sums, decay, seed) for seed in range(starts)]
    inner = [np.mean([found.inner[:, :1] for found in fits], axis=0), *(found.inner[:, 1:] for found in fits)]
    outer = np.concatenate([found.outer for found in fits]) / starts
    return Scorer(fits[0].names, np.hstack(inner), outer)


def save(file, **scorers):
    stored = {
        key: {
            "inner": dict(zip((*scorer.names, "constant"), scorer.inner.round(4).tolist(), strict=True)),
            "outer": scorer.outer.round(4).tolist(),
        }
        for key, scorer in scorers.items()
    }
    lines = json.dumps(stored).replace('{"', '{\n"').replace('], "', '],\n"').replace('}, "', '},\n"')
    file.write_text(lines + "\n", "utf-8")


def main():
    random, tried = np.random.default_rng(0), [table[1:] for table in tables(ROUNDS)]
    measured = np.concatenate([borders(trials, truth, random) for trials, truth, _ in tried])
    border = fit_border(tried[0][0][0].survey.measurements, measured)
    found = [contests(rescored(trials, border), *rest) for trials, *rest in tried]
    free, given = ([contest for contest in kind if contest] for kind in zip(*found, strict=True))
    save(separation.WEIGHTS, border=border)
    save(ranking.WEIGHTS, free=fit_ranking(free), given=fit_ranking(given))


if __name__ == "__main__":
    with single_threaded_blas():
        main()
