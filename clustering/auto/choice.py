"""Choosing an algorithm and k on one summary: real groups where there are any, and otherwise segments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clustering.auto import segments
from clustering.auto.arena import Arena, Method, Trial
from clustering.auto.candidates import (
    COMPACT,
    DENSITY,
    GRAPH,
    MIXTURE,
    SURE,
    as_fitted,
    beyond,
    family_of,
    run_trials,
)
from clustering.auto.ranking import Field, field_of, ranked
from clustering.auto.selection import Entrant, Kind, Selection
from clustering.auto.specs import AUTO_RANGE, AutoClusteringSpec
from clustering.auto.wide import by_neighbours, may_be_wide
from clustering.blocks import Rows
from clustering.errors import InputError
from clustering.evaluation.valleys.scorer import chance
from clustering.jit import Array
from clustering.summaries.poisson import sample
from clustering.summaries.summary import Summary

_FEWEST_WITNESSES = 12  # among fewer rows no valley can be told from chance
_MOST_COMPARED = 100  # clusters: with more, a summary has too few rows of each
_RUNNERS_UP, _CHECKED = 4, 3
_CLEAR = 0.75  # a separation
_COMPACT_SHARE = 0.5  # of the variance: wide clusters that explain this much need no graph
_FEW = 10  # clusters
_SCORE_SCALE = 3  # log odds are flattened by this for display, so that good candidates don't all read 1
# A challenger displaces the previous run's choice with this lead in log odds, or the lesser if it is sure.
_LEAD, _SURE_LEAD, _ALIKE = 3.0, 1.0, 0.9
_HEAP_LEAD = 2.0  # in log odds, over segments
_SHAPES = {
    COMPACT: "round clusters describe them as well as any other shape",
    MIXTURE: "Gaussians of their own shapes and sizes describe them best",
    DENSITY: "they follow the peaks of density, whatever their shape",
    GRAPH: "they follow the links between neighbours, whatever their shape",
}


class Incumbent(NamedTuple):
    """The previous run's choice."""

    method: Method
    centres: Array | None
    """Its clusters' centres among these rows, for a warm start."""
    had_groups: bool
    firm: bool
    """Whether it stays whatever its score."""


def choose(
    rows: Rows,
    asked: AutoClusteringSpec,
    seed: int,
    ks: Sequence[int] | None = None,
    incumbent: Incumbent | None = None,
) -> Selection:
    """`ks`, if given, are the numbers of clusters allowed, in place of the spec's."""
    ks = ks or ([asked.n_clusters] if asked.n_clusters else None)
    if rows.sparse:
        return by_neighbours(asked, ks, None)
    if ks and ks[-1] == 1:
        return Selection(
            Entrant(Method.compact(asked).with_k(1)), "segments", "all methods agree on one cluster"
        )
    arena = Arena(rows, asked, seed)
    contest = _Contest(arena, ks or range(AUTO_RANGE[0], AUTO_RANGE[1] + 1), incumbent)
    if wide := may_be_wide(arena):
        if incumbent:
            return contest.kept(incumbent, "valleys can't judge rows as wide as these")
        valleys = wide.is_certain or contest.found_groups
        if (wide.is_certain or not contest.is_plain()) and (selection := wide.selection(ks, valleys)):
            return selection
    if incumbent and not contest.rejects(incumbent):
        return contest.kept(incumbent, "these rows don't clearly reject the previous run's choice")
    selection = contest.winner() if contest.found_groups or (contest.given and contest.places) else None
    selection = selection or contest.segments(rows)
    if incumbent:
        reason = (
            f"these rows clearly reject the previous run's {Entrant(incumbent.method)}, and {selection.reason}"
        )
        return replace(selection, reason=reason)
    return selection


class _Contest:
    """The trials, which are run when they are first needed, and their ranking."""

    def __init__(self, arena: Arena, ks: Sequence[int], incumbent: Incumbent | None) -> None:
        self.arena, self.ks, self.given, self._incumbent = arena, ks, len(ks) == 1, incumbent
        self._field: Field | None = None
        self._places: list[int] | None = None
        self._defender: Trial | None = None
        self.scores, self.tried = np.empty(0), 0

    @property
    def places(self) -> list[int]:
        """In the field, best first, without the incumbent's."""
        if self._places is None:
            self._places, n = [], len(self.arena.at)
            fits = n >= _FEWEST_WITNESSES and self.ks[0] <= min(_MOST_COMPARED, n / 2, len(self.arena.leaves))
            trials = run_trials(self.arena, [k for k in self.ks if k > 1]) if fits else []
            if trials:
                self._defender = self._incumbent and _defender(self.arena, self._incumbent)
                self._places = self._rank(trials)
                if self.found_groups and (more := beyond(self.arena, self.trial(self._places[0]), self.ks)):
                    self._places = self._rank(trials := trials + more)
                self.tried = len(trials)
                best = self.trial(self._places[0])
                doubtful = best.family != COMPACT or best.separations.min() < SURE
                if self.given and doubtful and self.ks[0] <= AUTO_RANGE[1]:
                    self._favour_real_groups(self._places)
        return self._places

    def _rank(self, trials: list[Trial]) -> list[int]:
        """A winner is judged by what fitting it gives. If that is not its trial, all are ranked again."""
        checked: list[Method] = []
        while True:
            self._field = field_of(self.arena.terrain, trials, [self._defender] if self._defender else [])
            places, self.scores = ranked(self._field, self.given)
            best = self.trial(places[0])
            if (
                best.method in checked
                or len(checked) == _CHECKED
                or not (self.given or self.scores[places[0]] > 0)
            ):
                return places
            if (fitted := as_fitted(self.arena, best)) is best or (len(trials) == 1 and not fitted):
                return places
            trials = [own for trial in trials if (own := fitted if trial is best else trial)]
            checked.append(best.method)

    def _favour_real_groups(self, places: list[int]) -> None:
        """Beside other numbers of clusters, a candidate shows the valleys that it hides. So one of the given k
        that passes for real groups in the open contest comes first.
        """
        (k,), wider = self.ks, _Contest(self.arena, range(AUTO_RANGE[0], AUTO_RANGE[1] + 1), None)
        real = (wider.trial(i) for i in wider.places if wider.scores[i] > 0)
        if favourite := next((trial for trial in real if trial.k == k), None):
            pairs = [len(np.unique(self.trial(i).labels.astype(int) * k + favourite.labels)) for i in places]
            same = [self.trial(i).method == favourite.method for i in places]
            if min(pairs) == k or any(same):
                best = places.pop(pairs.index(k) if min(pairs) == k else same.index(True))
                self.scores[best] = self.scores[[best, *places]].max()
                places.insert(0, best)

    def trial(self, place: int) -> Trial:
        assert self._field is not None
        return self._field.trials[place]

    @property
    def found_groups(self) -> bool:
        if not self.places:
            return False
        best = self.trial(self.places[0])
        if self.given:
            return best.separation >= 0.5
        # A Gaussian fits a heap of equal values very well, with no valley beside it.
        is_a_heap = best.separation < SURE and self.arena.repeats_a_value(best)
        return bool(self.scores[self.places[0]] > _HEAP_LEAD * is_a_heap)

    def is_plain(self) -> bool:
        """Whether the groups are a few Gaussians, or so distinct that a graph could only cut them further."""
        if not self.found_groups:
            return False
        best = self.trial(self.places[0])
        distinct = best.separations.min() >= SURE and best.survey.explained >= _COMPACT_SHARE
        return bool(distinct or (best.family in (COMPACT, MIXTURE) and best.k <= _FEW and not self.given))

    def rejects(self, incumbent: Incumbent) -> bool:
        if incumbent.firm or not self.places or self._field is None:
            return False
        if self._defender is None:
            return True
        best, own = self.places[0], self.scores[-1]
        if not self.found_groups:
            return incumbent.had_groups and not self.given and own < -_LEAD
        if self.trial(best).k == self._defender.k and self._field.agreements[best, -1] >= _ALIKE:
            return False
        lead = _SURE_LEAD if self.trial(best).separations.min() >= SURE else _LEAD
        return bool(self.scores[best] > (own if self.given else max(own, 0)) + lead)

    def entrants(self, places: Sequence[int]) -> list[Entrant]:
        trials, scores = map(self.trial, places), chance(self.scores[list(places)] / _SCORE_SCALE).tolist()
        return [
            Entrant(self.arena.plainly(trial.method), trial.shares, score, f"{trial.separation:.0%} separation")
            for trial, score in zip(trials, scores, strict=True)
        ]

    def winner(self) -> Selection:
        best, (first, *others) = self.trial(self.places[0]), self.entrants(self.places[: 1 + _RUNNERS_UP])
        if not self.found_groups:
            reason = "no real gaps part that many clusters, so these are a useful cut and not natural kinds"
            return Selection(first, "segments", reason, others, self.arena.leaves, self.tried)
        apart = (
            "valleys of density part the clusters" if best.separation >= _CLEAR else "the clusters overlap, but"
        )
        reason = f"{apart}{', and' * (best.separation >= _CLEAR)} {_SHAPES[best.family]}"
        return Selection(
            first, "groups", reason, others, self.arena.leaves, self.tried, separation=best.separation
        )

    def kept(self, incumbent: Incumbent, reason: str) -> Selection:
        first, others = Entrant(incumbent.method), []
        if self._field is not None:
            differing = [i for i in self.places if not self._defender or self._field.agreements[i, -1] < 0.99]
            others = self.entrants(differing[:_RUNNERS_UP])
            if self._defender:
                first = self.entrants([-1])[0]._replace(method=incumbent.method)
        if incumbent.firm:
            reason = "the rows have hardly changed since the last run. To choose afresh, set previous to none"
        elif not incumbent.had_groups:
            reason += ", which is a useful cut and not natural kinds"
        kind: Kind = "groups" if incumbent.had_groups else "segments"
        return Selection(first, kind, reason, others, self.arena.leaves, max(self.tried, 1), kept=True)

    def segments(self, rows: Rows) -> Selection:
        arena, method = self.arena, Method.compact(self.arena.asked)
        ks = segments.segment_counts(self.ks, len(arena.leaves))
        if len(ks) == 1:
            k = ks[0] if self.given or self.ks[0] > AUTO_RANGE[0] else min(ks[0], len(arena.leaves))
            reason = "no real gaps were found, so these are a useful cut and not natural kinds"
            if not self.places:
                reason = "there are too few rows of each cluster to compare methods"
            return Selection(Entrant(method.with_k(k)), "segments", reason, summary=arena.leaves)
        summary: Summary = arena.leaves
        if not (summary.exact or arena.asked.summary_size or arena.metric.precomputed):
            summary = sample(rows, segments.ROWS, arena.seed, "segments")
        cuts = segments.cut_into_segments(summary, arena.metric, method, ks, arena.seed)
        first, *others = (
            Entrant(cut.method, cut.shares, cut.stability, "scored by stability") for cut in cuts[:_RUNNERS_UP]
        )
        reason = "the rows have no real gaps, so these segments are a useful cut and not natural kinds"
        return Selection(first, "segments", reason, others, summary, self.tried + len(cuts))


def _defender(arena: Arena, incumbent: Incumbent) -> Trial | None:
    """The incumbent's trial, with its noise as one more cluster. None if it can't part these rows."""
    try:
        labels = arena.fitted(incumbent.method, incumbent.centres)
    except InputError:
        return None
    return arena.trial(incumbent.method, family_of(incumbent.method), labels + 1)
