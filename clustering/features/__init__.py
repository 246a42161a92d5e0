"""From typed columns to a numeric matrix: profile, infer, encode, scale, select, extract."""
