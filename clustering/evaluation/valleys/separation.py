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
    found = np.ones(len(survey.sizes))
    np.minimum.at(found, survey.pairs, chance(_scorer()(survey.measurements))[:, None])
    return found
