"""Moved to `scores.evaluate`."""

from clustering.evaluation.scores.evaluate import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
