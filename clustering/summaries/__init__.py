"""Weighted stand-ins of bounded size for any number of rows, and the statistics that merge across blocks.

`summary` has the record, and `coreset.summarise` decides how to draw one. `poisson` and `priority` are the two
ways to sample; `cf` has BIRCH's leaves; `moments` and `quantiles` have the statistics.
"""
