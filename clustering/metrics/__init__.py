"""Distances: a record for each metric, and its kernels."""
