"""The chance that each cluster is a group of its own: that of its weakest border."""

import functools
from pathlib import Path

import numpy as np

from clustering.evaluation.valleys.scorer import Scorer, chance
from clustering.evaluation.valleys.terrain import Survey
from clustering.jit import Array

WEIGHTS = Path(__file__).with_name("weights.json")


@functools.cache
def _scorer() -> Scorer:
    return Scorer.load(WEIGHTS, "border")


def separations(survey: Survey) -> Array:
    return weakest(survey, chance(_scorer()(survey.measurements)))


def weakest(survey: Survey, chances: Array) -> Array:
    """For each cluster, the least of its borders' chances."""
    found = np.ones(len(survey.sizes))
    np.minimum.at(found, survey.pairs, chances[:, None])
    return found
