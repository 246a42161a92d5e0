"""Internal and external scores."""
