"""Reading tables and writing runs, on any fsspec file system."""
