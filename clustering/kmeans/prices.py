"""Centres with prices: a row goes to the least sum of squared distance and price (a power diagram).

Every cheapest way to give clusters bounded sizes has this form (Aurenhammer, Hoffmann and Aronov, 1998), so a
row's label stays its own. A price is the squared height of a centre above the rows' space, which lets the
search for the nearest centre do the work.
"""

from dataclasses import dataclass

import numpy as np

from clustering.jit import Array
from clustering.kmeans.centres import CentreModel
from clustering.model import Assignment, margin
from clustering.neighbours.nearest import squared_distances
from clustering.neighbours.wide import lifted, nearest, nearest_two


@dataclass(frozen=True, eq=False, kw_only=True)
class PricedModel(CentreModel):
    prices: Array
    """(k,): above 0 for a cluster held to its greatest size, and below for one held to its least."""

    def label(self, x: Array) -> Array:
        return nearest(*lifted(self.embed(x), self.centres, self.prices))

    def assign(self, x: Array) -> Assignment:
        """The margin allows for the prices, so it is 0 on a border."""
        points = self.embed(x)
        labels, first, second = nearest_two(*lifted(points, self.centres, self.prices))
        distances = self._distances(x, np.sqrt(squared_distances(points, self.centres, labels)))
        return Assignment(labels, {"distance": distances, "margin": margin(first, second)})
