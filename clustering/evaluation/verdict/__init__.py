"""Whether the clusters are real."""
