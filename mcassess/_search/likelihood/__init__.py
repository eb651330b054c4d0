"""Searches by deviance, in which every candidate is a fit of its own, and bounds spare most of them."""
