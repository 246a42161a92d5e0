"""What a sample of the rows shows about each column, and what inference then does about it."""
