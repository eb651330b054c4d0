"""Estimates of prediction error, each written against any procedure and any block."""
