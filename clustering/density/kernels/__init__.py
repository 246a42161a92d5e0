"""Compiled loops of the density methods."""
