"""Least squares on a block, and the criteria that follow from it."""
