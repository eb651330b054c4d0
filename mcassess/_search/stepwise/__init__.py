"""Forward and backward search."""
