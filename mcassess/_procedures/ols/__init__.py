"""Least squares on fixed terms, with a fused kernel for each of its two commonest jobs."""
