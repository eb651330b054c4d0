"""Procedures: ways to get a model from rows, each applied to a whole block at once."""
