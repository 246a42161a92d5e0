"""Fewer features: selection and extraction."""
