"""Truths, the data sets drawn from them, and what is measured in each."""
