"""Kinds of response, a file for each."""
