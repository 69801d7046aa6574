"""Other people's solvers, one a file. Each solves one instance from a clean state."""
