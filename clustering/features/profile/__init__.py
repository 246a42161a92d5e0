"""What the columns hold, and what types that suggests."""
