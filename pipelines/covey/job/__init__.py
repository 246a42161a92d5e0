"""The typed schema of a job file."""
