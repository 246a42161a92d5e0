"""Where EM on all rows begins: the likeliest of several mixtures fitted to a summary, or the one given."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clustering.blocks import Rows, generator, parallel_map
from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans.breathing import search
from clustering.kmeans.solution import Problem
from clustering.mixture.em import EM, Ascent
from clustering.mixture.floor import Floor
from clustering.mixture.merging import merged
from clustering.mixture.model import MATRIX_TYPES, MixtureModel
from clustering.mixture.specs import GaussianMixtureSpec
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

WIDE = 64  # beyond this many columns, components are merged with diagonal covariances: d times cheaper

# (tolerance for each column, most iterations). The log-likelihood is a sum over the columns.
_BETWEEN_MERGES = 3e-4, 15
_TO_COMPARE = 1e-4, 30
_TO_SETTLE = 1e-5, 100
_CLEARLY_LIKELIER = 0.02  # nats for each row that a cold start must gain to displace a warm one
_CHANCE_GAIN = 2.0  # nats for each parameter of a component: what splitting one Gaussian gains on its own rows
_PLAIN, _RICH = 1, 2  # the first turn of each kind of merge
_FEWEST_SPARES = 4  # components beyond k, or k of them if that is more, from which merging starts
_BLOCKS, _FEWEST_BLOCK_ROWS = 4, 4_096  # a summary's passes are short, so more tasks would not pay


def _score(run: Ascent) -> float:
    """Starts that reach one mixture tie, whatever the order of its components, and the earliest wins."""
    return float(coarse(np.array(run.score), 1.0))


class Search:
    """Mixtures fitted to a summary.

    Starts take turns at being covey's k-means, a merge of too many components with diagonal covariances,
    and one with full covariances. The last finds slanted clusters, but its many parameters can make half of
    a large cluster seem more distinct than a small cluster is. So it must win by more than chance would.
    """

    def __init__(self, summary: Summary, covariance_type: str, floor: Floor, seed: int) -> None:
        self.summary, self.seed, self.width = summary, seed, summary.x.shape[1]
        rows = Rows.of(summary.x, summary.w, max(-(-len(summary.x) // _BLOCKS), _FEWEST_BLOCK_ROWS))
        self.em = self.plain = self.rich = EM(rows, covariance_type, floor)
        self.handicap = 0.0
        if covariance_type in MATRIX_TYPES:
            self.plain = self.rich = replace(self.em, covariance_type="diag")
            if self.width <= WIDE:
                self.rich = replace(self.em, covariance_type="full")
            if self.width <= WIDE and covariance_type == "full":
                parameters = (self.width + 1) * (self.width + 2) / 2
                self.handicap = _CHANCE_GAIN * parameters / len(summary.x)

    def best(self, k: int, n_init: int, previous: Array | None) -> MixtureModel:
        """A start from `previous` centres is kept if it uses them all and no other is clearly likelier."""
        runs = parallel_map(self._start, range(n_init), k)
        if previous is not None:
            start = self.em.from_centres(np.array(previous, np.float64))
            runs = [*runs, self._judged(0, self._run(self.em, start, _TO_COMPARE))]
        best = max(runs[:n_init], key=_score)
        for warm in runs[n_init:]:
            all_used = len(np.unique(warm.model.label(self.summary.x))) == warm.model.n_clusters
            best = warm if all_used and warm.score + _CLEARLY_LIKELIER >= best.score else best
        return self._run(self.em, best.model, _TO_SETTLE).model

    def sweep(self, ks: Sequence[int]) -> list[MixtureModel]:
        """A mixture for each of the ascending ks, each merged from the next.

        Full mixtures of wide rows stay diagonal, as matrices for every k would not fit in memory.
        """
        target = self.plain if self.em.covariance_type == "full" and self.width > WIDE else self.em

        def descend(turn: int) -> list[Ascent]:
            run, runs = self._too_many(turn, ks[-1]), []
            ready = self._merging(turn).covariance_type == target.covariance_type
            for k in reversed(ks):
                run = self._reduced(turn, run, k)
                runs.append(self._judged(turn, run if ready else self._run(target, run.model, _BETWEEN_MERGES)))
            return runs[::-1]

        paths = parallel_map(descend, (_PLAIN, _RICH))
        return [max(runs, key=_score).model for runs in zip(*paths, strict=True)]

    def _start(self, turn: int, k: int) -> Ascent:
        if turn == 0:
            found = search(Problem.of(self.summary), k, generator(self.seed, "mixture start"))
            model = self.em.from_centres(found.centres)
        else:
            model = self._reduced(turn, self._too_many(turn, k), k).model
        return self._judged(turn, self._run(self.em, model, _TO_COMPARE))

    def _too_many(self, turn: int, k: int) -> Ascent:
        """From k-means. On even turns it sees z-scores, in case a column's large unit hides the clusters."""
        x, w, em = self.summary.x, self.summary.w, self._merging(turn)
        count, random = k + max(k, _FEWEST_SPARES), generator(self.seed, "mixture start", turn)
        if turn % 2:
            model = em.from_centres(search(Problem.of(self.summary), count, random).centres)
        else:
            variances = np.average((x - np.average(x, axis=0, weights=w)) ** 2, axis=0, weights=w)
            scales = coarse(np.sqrt(variances + em.floor.variances))
            problem = Problem.of(replace(self.summary, x=(x / scales).astype(x.dtype)))
            model = em.from_centres(search(problem, count, random).centres * scales, scales)
        return self._run(em, model, _BETWEEN_MERGES)

    def _reduced(self, turn: int, run: Ascent, k: int) -> Ascent:
        while (excess := run.model.n_clusters - k) > 0:
            run = self._run(self._merging(turn), merged(self.em.rows, run.model, excess), _BETWEEN_MERGES)
        return run

    def _merging(self, turn: int) -> EM:
        return self.plain if turn % 2 else self.rich

    def _judged(self, turn: int, run: Ascent) -> Ascent:
        """Scored as if the rows were blurred by the floor, so that fitting below it earns nothing."""
        model = run.model
        precisions = (model.factors**2).sum(axis=2) if model.has_matrices else model.factors**2
        blur = (model.weights * (precisions @ self.em.floor.variances)).sum() / 2
        return run._replace(score=run.score - blur - (self.handicap if turn and turn % 2 == 0 else 0))

    def _run(self, em: EM, model: MixtureModel, effort: tuple[float, int]) -> Ascent:
        return em.run(model, effort[0] * self.width, effort[1])


def given_start(spec: GaussianMixtureSpec, on_summary: EM) -> MixtureModel:
    """The spec's start. Weights and covariances that it leaves out come from the rows nearest to each mean."""
    k, d, kind = spec.n_components, on_summary.rows.n_features, spec.covariance_type
    means = _shaped("means_init", spec.means_init, (k, d))
    model = replace(on_summary.from_centres(means), means=means)
    if spec.weights_init is not None:
        model = replace(model, weights=_shaped("weights_init", spec.weights_init, (k,)))
    if spec.precisions_init is None:
        return model
    precisions = _shaped("precisions_init", spec.precisions_init, model.covariances.shape)
    if model.has_matrices:
        valid = np.allclose(precisions, precisions.mT) and (np.linalg.eigvalsh(precisions) > 0).all()
    else:
        valid = (precisions > 0).all()
    if not valid:
        needed = "symmetric and positive definite" if model.has_matrices else "above 0"
        raise InputError(f"precisions_init must be {needed} for the {kind} covariance type.")
    return replace(model, covariances=np.linalg.inv(precisions) if model.has_matrices else 1 / precisions)


def _shaped(name: str, values: object, shape: tuple[int, ...]) -> Array:
    try:
        array = np.array(values, np.float64)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length. Give an array of shape {shape}.") from None
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but these components and columns need {shape}.")
    return array
