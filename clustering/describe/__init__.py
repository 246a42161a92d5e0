"""What the clusters are, in the data's own units."""
