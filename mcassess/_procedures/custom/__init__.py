"""A user's own model, as two JAX functions."""
