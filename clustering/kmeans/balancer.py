"""The two loops of k-means with bounded sizes: one moves the centres, the other makes the prices exact."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, generator, stream
from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans.borders import Survey, survey
from clustering.kmeans.centres import moved_centres, unit_rows
from clustering.kmeans.pricing import plan
from clustering.kmeans.solution import finite_sse
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

_STEADY_ATTEMPTS, _ATTEMPTS = 8, 40  # before the centres are shaken; and in all, unless attempts are cheap
_MOST_ATTEMPTS, _MOST_WORK = 600, 2**25  # rows x centres, over all attempts
_MOST_SHAKE = 0.5  # of a cluster's radius
_MOST_BORDER_VALUES = 2**23  # from which a sample grows no more
_ROUNDING = 1e-9
_PATIENCE = 4  # iterations without a lower SSE


class Priced(NamedTuple):
    centres: Array
    prices: Array
    sse: float = math.inf
    n_iter: int = 0

    @staticmethod
    def at(centres: Array) -> "Priced":
        return Priced(centres, np.zeros(len(centres)))


@dataclass(frozen=True)
class Balancer:
    """Rows, and the bounds on their clusters."""

    survey: Callable[[Array, Array, int, int], Survey]
    border_rows: int
    total: float
    lo: float
    hi: float
    spherical: bool
    seed: int

    def on(self, summary: Summary, border_rows: int) -> "Balancer":
        """The same bounds, on rows in memory that stand for these."""
        stretch = float(coarse(np.array(self.total / summary.w.sum())))
        block = Block(summary.x, summary.w * stretch, 0)
        return replace(self, survey=functools.partial(survey, block), border_rows=border_rows)

    def iterated(self, state: Priced, max_iter: int, tol: float) -> Priced:
        """Until moving the centres saves at most the share `tol` of the SSE, or only follows noise."""
        least, waited = math.inf, 0
        for _ in range(max_iter):
            found = self._surveyed(state, self.border_rows)
            moves, scale = plan(found, state.centres, state.prices, self.lo, self.hi), self._scale(found)
            sums = moves.sums(found, state.centres)
            centres, gains = moved_centres(state.centres, sums, self.spherical)
            # The last digits follow the blocks, and would change the next sample.
            centres = state.centres + coarse(centres - state.centres, math.sqrt(scale))
            centres, sse = unit_rows(centres) if self.spherical else centres, sums.squares.sum() - gains.sum()
            state = Priced(centres, moves.clear_prices(scale), sse, state.n_iter + 1)
            least, waited = min(least, sse), 0 if sse < least * (1 - _ROUNDING) else waited + 1
            if gains.sum() <= max(tol, _ROUNDING) * sse or waited == _PATIENCE:
                break
        return state

    def met(self, state: Priced, whole: bool) -> Priced:
        """With prices at which all sizes are within the bounds.

        After a miss, the next try sees more rows and aims further inside. No price helps where a heavy row lies
        on a border, so the centres are then shaken, a little more each time, until the borders pass elsewhere.
        """
        mean, inside, size, settled = self.total / len(state.centres), 0.0, self.border_rows, state.centres
        random, attempt, attempts = generator(self.seed, "shake"), 0, _ATTEMPTS
        while attempt < attempts:
            found, state = self._surveyed(state, size), state._replace(n_iter=state.n_iter + 1)
            loads, heaviest, at_hand = found.loads, found.border.w.max(), found.cutoff == np.inf
            miss, scale = max(loads.max() - self.hi, self.lo - loads.min()), self._scale(found)
            # With every row at hand, the cheapest prices cost no pass.
            if miss <= (0 if whole else _ROUNDING * mean) and (attempt or not at_hand):
                return state
            if heaviest > self.hi * (1 + _ROUNDING):
                break
            attempts = max(
                _ATTEMPTS, min(_MOST_ATTEMPTS, _MOST_WORK // (len(found.border.w) * len(settled)) * at_hand)
            )
            inside = max(1.5 * inside, miss) if attempt else 0 if at_hand else miss / 8
            lo, hi = min(self.lo + inside, mean), max(self.hi - inside, mean)
            lo, hi = (math.floor(lo), math.ceil(hi)) if whole else (lo, hi)
            state = state._replace(prices=plan(found, state.centres, state.prices, lo, hi).clear_prices(scale))
            attempt += 1
            if attempt > 1 and size * (settled.shape[1] + 64) <= _MOST_BORDER_VALUES:
                size *= 2
            if attempt >= _STEADY_ATTEMPTS and attempt % (2 if at_hand else 4) == 0 and heaviest > whole:
                reach = _MOST_SHAKE * attempt / attempts * math.sqrt(scale / settled.shape[1])
                shaken = settled + reach * random.standard_normal(settled.shape)
                state = state._replace(centres=unit_rows(shaken) if self.spherical else shaken)
        raise InputError(
            f"No clusters were found with sizes from {self.lo:,.10g} to {self.hi:,.10g}. A row can't be split, "
            f"and equal rows share a cluster: one such pile comes to {heaviest:,.10g}. Widen size_min and "
            "size_max, or change n_clusters."
        )

    def _surveyed(self, state: Priced, size: int) -> Survey:
        found = self.survey(state.centres, state.prices, size, stream(self.seed, "border", state.n_iter))
        finite_sse(found.sums.squares.sum())
        return found

    def _scale(self, found: Survey) -> float:
        """The mean squared distance."""
        return float(coarse(found.sums.squares.sum() / self.total))
