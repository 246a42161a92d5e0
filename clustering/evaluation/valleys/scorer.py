"""A fitted rule that turns a few measurements into log odds. `python -m benchmarks.calibration` fits them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from clustering.jit import Array
from clustering.summaries.rounding import coarse


class Scorer(NamedTuple):
    """A weighted sum of the measurements, and of a few saturating sums of them."""

    names: tuple[str, ...]
    inner: Array
    """(names + 1, 1 + sums), with the constants last. The first column is used as it is."""
    outer: Array

    @classmethod
    def load(cls, file: Path, name: str) -> Self:
        stored = json.loads(file.read_text("utf-8"))[name]
        return cls(
            tuple(stored["inner"])[:-1], np.array(list(stored["inner"].values())), np.array(stored["outer"])
        )

    def __call__(self, measurements: Mapping[str, Array]) -> Array:
        sums = np.array([measurements[name] for name in self.names]).T @ self.inner[:-1] + self.inner[-1]
        return coarse(sums[:, 0] + np.tanh(sums[:, 1:]) @ self.outer, 1e3)


def chance(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2
