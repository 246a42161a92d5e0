"""From typed columns to scaled features."""
