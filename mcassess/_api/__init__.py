"""The public functions: each checks its input, runs, and wraps the result."""
