"""The application: one YAML job, run from the command line or by Prefect."""
