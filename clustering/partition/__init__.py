"""Algorithms that split the rows around k centres."""
