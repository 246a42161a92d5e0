"""The metric for wide rows, where a job names none."""

DIRECTIONS = "cosine"
"""A wide row's length says more of its ink or wordiness than of its kind."""
FEWEST_DIRECTED = 32
"""Features from which rows can be wide."""
