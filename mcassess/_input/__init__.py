"""From users' arrays, frames and formulas to a checked design."""
