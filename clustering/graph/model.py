"""The model that labels a row by its nearest neighbours among the rows that were clustered."""

from dataclasses import dataclass

import numpy as np

from clustering.jit import Array
from clustering.model import Assignment, Model
from clustering.neighbours.index import Index

VOTERS = 10
_VOTES = 1 / (2 + np.arange(VOTERS))  # as the graph weighs its edges


@dataclass(frozen=True, eq=False)
class VoteModel(Model):
    """A row that was clustered keeps its label. Any other takes the vote of its neighbours."""

    index: Index
    labels: Array

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def assign(self, x: Array) -> Assignment:
        rows, distances = self.index.search(x, VOTERS)
        choices, votes = self.labels[rows], _VOTES[: rows.shape[1]]
        support = np.zeros(choices.shape)  # for each voter's choice
        for voter, vote in enumerate(votes):
            support += vote * (choices == choices[:, voter, None])
        winners = np.arange(len(rows)), np.where(distances[:, 0] == 0, 0, support.argmax(axis=1))
        return Assignment(choices[winners], {"probability": np.minimum(support[winners] / votes.sum(), 1)})
