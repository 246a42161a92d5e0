"""Runs out: an output, its labels and its model."""
