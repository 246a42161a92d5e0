"""Compiled loops of the hierarchies."""
