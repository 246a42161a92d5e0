"""File systems and scratch space, local or remote."""
