"""Tables in: every format, as blocks of one schema."""
