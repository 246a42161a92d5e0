"""Choosing the algorithm and the number of clusters."""
