"""Procedures that choose a subset of the terms, and fit it by least squares."""
