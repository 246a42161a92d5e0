"""Moved to `verdict.stability`."""

from clustering.evaluation.verdict.stability import stability

__all__ = ["stability"]
