"""The two loops of k-means with bounded sizes: one moves the centres, the other makes the prices exact."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clustering.blocks import Block, stream
from clustering.errors import InputError
from clustering.jit import Array
from clustering.kmeans.borders import Survey, survey
from clustering.kmeans.centres import moved_centres, unit_rows
from clustering.kmeans.pricing import plan
from clustering.kmeans.solution import finite_sse
from clustering.summaries.rounding import coarse
from clustering.summaries.summary import Summary

_ATTEMPTS = 24
_ROUNDING = 1e-9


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
        """Until moving the centres saves at most the share `tol` of the SSE."""
        for _ in range(max_iter):
            found = self._surveyed(state)
            moves = plan(found, state.centres, state.prices, self.lo, self.hi)
            sums = moves.sums(found, state.centres)
            centres, gains = moved_centres(state.centres, sums, self.spherical)
            sse, steps = sums.squares.sum() - gains.sum(), centres - state.centres
            # The last digits follow the blocks, and would change the next sample.
            centres = state.centres + coarse(steps, math.sqrt(found.sums.squares.sum() / self.total))
            prices = moves.clear_prices(found.sums.squares.sum() / self.total)
            state = Priced(unit_rows(centres) if self.spherical else centres, prices, sse, state.n_iter + 1)
            if gains.sum() <= max(tol, _ROUNDING) * sse:
                break
        return state

    def met(self, state: Priced, whole: bool) -> Priced:
        """With prices at which all sizes are within the bounds. Each miss aims the next try further inside."""
        mean, inside = self.total / len(state.centres), 0.0
        for attempt in range(_ATTEMPTS):
            found, state = self._surveyed(state), state._replace(n_iter=state.n_iter + 1)
            loads, heaviest = found.loads, found.border.w.max()
            miss = max(loads.max() - self.hi, self.lo - loads.min())
            # With every row at hand, the cheapest prices cost no pass.
            if miss <= (0 if whole else _ROUNDING * mean) and (attempt or found.cutoff < np.inf):
                return state
            if heaviest > self.hi * (1 + _ROUNDING):
                break
            inside = max(1.5 * inside, miss) if attempt else miss / 8 if found.cutoff < np.inf else 0
            lo, hi = min(self.lo + inside, mean), max(self.hi - inside, mean)
            moves = plan(
                found, state.centres, state.prices, *((math.floor(lo), math.ceil(hi)) if whole else (lo, hi))
            )
            state = state._replace(prices=moves.clear_prices(found.sums.squares.sum() / self.total))
        raise InputError(
            f"No clusters were found with sizes from {self.lo:,.10g} to {self.hi:,.10g}. A row can't be split, "
            f"and equal rows share a cluster: one such pile comes to {heaviest:,.10g}. Widen size_min and "
            "size_max, or change n_clusters."
        )

    def _surveyed(self, state: Priced) -> Survey:
        found = self.survey(
            state.centres, state.prices, self.border_rows, stream(self.seed, "border", state.n_iter)
        )
        finite_sse(found.sums.squares.sum())
        return found
