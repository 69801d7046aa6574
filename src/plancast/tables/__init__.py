"""Reading, writing and matching tables."""
