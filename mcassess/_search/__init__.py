"""Searches among subsets of terms: stepwise, by enumeration, and by branch and bound."""
