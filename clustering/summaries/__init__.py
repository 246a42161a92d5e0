"""Weighted stand-ins of bounded size for any number of rows."""
