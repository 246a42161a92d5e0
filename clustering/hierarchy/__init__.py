"""Algorithms that build a tree of clusters."""
