"""Searches for the nearest centres and rows."""
