"""Compiled loops of the k-means family."""
